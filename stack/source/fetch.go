package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	maxBytes      = 2 << 30 // of one download, and of one archive once unpacked
	maxEntries    = 200_000 // files in one archive
	maxReferrals  = 5       // servers that name another address, in a row
	serverTimeout = time.Minute
)

// Fetcher downloads sources into a private temporary folder. It is safe for concurrent use.
type Fetcher struct {
	// Engine is the name or the path of the engine that was asked for, if one was. It
	// chooses the registry for tfr:///. Set it before the first fetch.
	Engine string

	client     *http.Client
	maxBytes   int64
	maxEntries int

	mu         sync.Mutex
	root       string // made on first use
	downloads  map[string]*download
	remembered sync.Map // an address without its credentials -> the whole
}

type download struct {
	done      chan struct{}
	dir       string
	err       error
	abandoned bool // the caller that ran it was cancelled
}

// NewFetcher returns a Fetcher that has downloaded nothing yet.
func NewFetcher() *Fetcher {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true,
		TLSHandshakeTimeout: serverTimeout, ResponseHeaderTimeout: serverTimeout, DisableCompression: true}
	return &Fetcher{client: &http.Client{Transport: transport}, maxBytes: maxBytes, maxEntries: maxEntries,
		downloads: map[string]*download{}}
}

// Fetch returns a folder that holds the files at remote, an address without a
// subfolder. Each address is downloaded once, and a failure is remembered too.
// Callers share the folder and must not change it.
func (f *Fetcher) Fetch(ctx context.Context, remote string) (string, error) {
	dir, _, err := f.once(ctx, f.whole(remote), nil)
	return dir, err
}

// FetchAs is [Fetcher.Fetch] with a unit's credentials. Another caller's
// failure does not count for it: each call makes its own attempt.
func (f *Fetcher) FetchAs(ctx context.Context, remote string, credentials Credentials) (string, error) {
	remote = f.whole(remote)
	dir, tried, err := f.once(ctx, remote, credentials)
	if err == nil || tried || ctx.Err() != nil {
		return dir, err
	}
	if dir, err = f.getAs(ctx, remote, credentials); err != nil {
		return "", err
	}
	succeeded := &download{done: make(chan struct{}), dir: dir}
	close(succeeded.done)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.downloads[remote] = succeeded
	return dir, nil
}

func (f *Fetcher) whole(remote string) string {
	if whole, ok := f.remembered.Load(remote); ok {
		return whole.(string)
	}
	return remote
}

// once returns the outcome of the address's first download, and says whether this call made it.
func (f *Fetcher) once(ctx context.Context, remote string, credentials Credentials) (dir string, tried bool, err error) {
	for ctx.Err() == nil {
		f.mu.Lock()
		d, started := f.downloads[remote]
		if !started {
			d = &download{done: make(chan struct{})}
			f.downloads[remote] = d
		}
		f.mu.Unlock()
		if !started {
			f.run(ctx, remote, credentials, d)
		}
		select {
		case <-d.done:
			if !d.abandoned {
				return d.dir, !started, d.err
			}
		case <-ctx.Done():
		}
	}
	return "", false, ctx.Err()
}

// Remember lets the form of remote that [WithoutCredentials] gives stand for it from now on.
func (f *Fetcher) Remember(remote string) {
	f.remembered.LoadOrStore(WithoutCredentials(remote), remote)
}

func (f *Fetcher) run(ctx context.Context, remote string, credentials Credentials, d *download) {
	defer close(d.done)
	d.dir, d.err = f.getAs(ctx, remote, credentials)
	if d.err != nil && ctx.Err() != nil {
		d.abandoned = true
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.downloads, remote)
	}
}

// Close removes everything that was downloaded.
func (f *Fetcher) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.client.CloseIdleConnections()
	root := f.root
	f.root, f.downloads = "", map[string]*download{}
	return os.RemoveAll(root)
}

func (f *Fetcher) tempDir() (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.root == "" {
		root, err := os.MkdirTemp("", "stackrun-sources-")
		if err != nil {
			return "", err
		}
		f.root = root
	}
	return os.MkdirTemp(f.root, "")
}

// get downloads remote, which that many servers in a row have referred to.
func (f *Fetcher) get(ctx context.Context, remote string, env environment, referrals int) (dir string, err error) {
	a, err := parse(remote)
	if err != nil {
		return "", err
	}
	a.env = env
	switch {
	case a.kind == "git":
		dir, err = f.getGit(ctx, a)
	case a.kind == "tfr":
		dir, err = f.getModule(ctx, a, referrals)
	case a.kind == "http" || a.kind == "https":
		dir, err = f.getHTTP(ctx, a, referrals)
	case a.kind == "s3":
		dir, err = f.getS3(ctx, a)
	case a.kind == "file" && referrals > 0:
		err = errors.New("a server may not refer to files on this machine")
	case a.kind == "file":
		dir, err = f.getFile(a)
	default:
		err = fmt.Errorf("%q sources are not supported: use a path, git, tfr://, s3:: or an archive over https", a.kind)
	}
	if err != nil {
		return "", fmt.Errorf("source %s: %w", a, err)
	}
	return dir, nil
}

// follow downloads the address that a server named. Its subfolder may be a
// pattern, because archives of repositories wrap their files in one folder.
func (f *Fetcher) follow(ctx context.Context, location string, env environment, referrals int) (string, error) {
	if referrals >= maxReferrals {
		return "", fmt.Errorf("more than %d servers in a row refer to another address", maxReferrals)
	}
	root, subdir := Split(location)
	dir, err := f.get(ctx, root, env, referrals+1)
	if err != nil || subdir == "" {
		return dir, err
	}
	files, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer files.Close()
	matches, _ := fs.Glob(files.FS(), path.Clean(subdir))
	if len(matches) == 1 {
		if info, err := files.Stat(matches[0]); err == nil && info.IsDir() {
			return filepath.Join(dir, matches[0]), nil
		}
	}
	return "", fmt.Errorf("the server names the folder %q, which is not exactly one folder of the download", subdir)
}

func (f *Fetcher) getFile(a address) (string, error) {
	info, err := os.Stat(a.url.Path)
	if err != nil {
		return "", err
	}
	if info.IsDir() {
		return a.url.Path, nil
	}
	if !info.Mode().IsRegular() {
		return "", errors.New("it is neither a folder nor a regular file")
	}
	return f.unpack(a, a.url.Path)
}

// runProgram runs a program in a session of its own, where it has no terminal to prompt on.
func runProgram(ctx context.Context, a address, dir string, env []string, argv ...string) error {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // an ssh control master outlives git and keeps its output open
	output, err := cmd.CombinedOutput()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("it needs the %s program, which is not on PATH", argv[0])
	}
	return fmt.Errorf("%s %s: %w\n%s", argv[0], argv[1], err, a.scrub(strings.TrimSpace(string(output))))
}
