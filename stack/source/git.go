package source

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// notRef matches what git would read as an option or a refspec.
	notRef = regexp.MustCompile(`^[-+^]|[\x00-\x20:*]`)
	// loginPrompt matches what git says when it would have had to ask for a login.
	loginPrompt = regexp.MustCompile(`could not read (Username|Password)`)
	// repositoryVariable matches what a git hook sets, and would turn our commands on the user's checkout.
	repositoryVariable = regexp.MustCompile(`^GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR|NAMESPACE|PREFIX)=`)
)

// getGit checks out one revision. History is not kept, so "depth" has nothing to change.
func (f *Fetcher) getGit(ctx context.Context, a address) (dir string, err error) {
	if err := checkGitAddress(a); err != nil {
		return "", err
	}
	env, err := f.gitEnv(a)
	if err != nil {
		return "", err
	}
	remote, attempts := origin(a), logins(a.url)
	if configuredWithName(ctx, a, env) {
		remote, attempts = a.helper+a.bare().String(), [][]gitSetting{nil}
	}
	for _, login := range attempts {
		if dir, err = f.clone(ctx, a, remote, withGitConfig(env, a.env, login)); err == nil {
			return dir, nil
		}
	}
	if loginPrompt.MatchString(err.Error()) {
		err = fmt.Errorf("the server wants credentials, or refused the credentials given: check the address and git's credential helper: %w", err)
	}
	return "", err
}

func (f *Fetcher) clone(ctx context.Context, a address, remote string, env []string) (string, error) {
	dir, err := f.tempDir()
	if err != nil {
		return "", err
	}
	git := func(args ...string) error {
		return runProgram(ctx, a, dir, env, append([]string{"git"}, args...)...)
	}
	if err := git("init", "--quiet", "--template="); err != nil {
		return "", err
	}
	if err := git("remote", "add", "origin", remote); err != nil {
		return "", err
	}
	if err := checkOut(git, cmp.Or(a.query.Get("ref"), "HEAD")); err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(dir, ".gitmodules")); err == nil {
		if err := git("submodule", "update", "--quiet", "--init", "--recursive"); err != nil {
			return "", err
		}
	}
	return dir, removeGitData(dir)
}

// removeGitData also removes the .git files of submodules, which would point at nothing.
func removeGitData(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != ".git" {
			return err
		}
		if err := os.RemoveAll(path); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}

func checkGitAddress(a address) error {
	if a.helper == "ext::" || a.helper == "fd::" {
		return fmt.Errorf("git's remote helper %s is not supported: it takes a command or a descriptor, not a repository", a.helper)
	}
	for _, name := range slices.Sorted(maps.Keys(a.query)) {
		if name != "ref" && name != "depth" && name != "sshkey" {
			return fmt.Errorf("the parameter %q is not supported: git sources take ref, depth and sshkey", name)
		}
	}
	if _, err := strconv.ParseUint(a.query.Get("depth"), 10, 31); err != nil && a.query.Has("depth") {
		return errors.New("depth must be a whole number")
	}
	if ref := a.query.Get("ref"); notRef.MatchString(ref) {
		return fmt.Errorf("ref %q is not the name of a tag, a branch or a commit", ref)
	}
	if strings.HasPrefix(a.url.Host, "-") || strings.HasPrefix(a.url.User.Username(), "-") {
		return errors.New(`a host or user name cannot start with "-"`)
	}
	return nil
}

func checkOut(git func(...string) error, ref string) error {
	if git("fetch", "--quiet", "--no-tags", "--depth=1", "origin", ref) == nil {
		return git("checkout", "--quiet", "--detach", "FETCH_HEAD")
	}
	// A shortened commit cannot be asked for by name, and not every server sends shallow history.
	fetch := []string{"fetch", "--quiet", "--tags", "origin", "+refs/heads/*:refs/remotes/origin/*"}
	if ref == "HEAD" {
		fetch = append(fetch, "HEAD:refs/remotes/origin/HEAD")
	}
	if err := git(fetch...); err != nil {
		return err
	}
	for _, name := range []string{ref, "origin/" + ref} {
		if git("rev-parse", "--quiet", "--verify", name+"^{commit}") == nil {
			return git("checkout", "--quiet", "--detach", name+"^{commit}")
		}
	}
	return fmt.Errorf("the repository has no tag, branch or commit %q", ref)
}

// origin is the repository's URL without credentials: git puts it in the
// arguments of its helpers, where other users of the machine can read it.
func origin(a address) string {
	u := a.bare()
	if u.User != nil && !isHTTP(u) {
		u.User = url.User(u.User.Username())
	} else {
		u.User = nil
	}
	return a.helper + u.String()
}

// configuredWithName says whether git has settings for the address with its user name, such
// as an insteadOf or a header. They hold only if the name stays, and it is then no secret token.
func configuredWithName(ctx context.Context, a address, env []string) bool {
	if _, hasPassword := a.url.User.Password(); a.url.User == nil || hasPassword || !isHTTP(a.url) {
		return false
	}
	cmd := exec.CommandContext(ctx, "git", "config", "--list")
	cmd.Dir, cmd.Env = "/", env // outside any repository, whose settings a clone would not have
	settings, _ := cmd.Output() // the clone reports a git that fails
	return strings.Contains(strings.ToLower(string(settings)), strings.ToLower("://"+a.url.User.String()+"@"+a.url.Hostname()))
}

func isHTTP(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }

type gitSetting struct{ key, value string }

// logins lists the settings to try in place of the credentials in u. A name without
// a password is either a token, or a user whose password a credential helper knows.
func logins(u *url.URL) [][]gitSetting {
	if u.User == nil || !isHTTP(u) {
		return [][]gitSetting{nil}
	}
	server := u.Scheme + "://" + u.Host
	password, hasPassword := u.User.Password()
	basic := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
	all := [][]gitSetting{{
		{"http." + server + "/.extraHeader", "Authorization: Basic " + basic},
		// If the header is refused, git would blame the helpers' password and erase it.
		{"credential." + server + ".helper", ""},
	}}
	if !hasPassword {
		all = append(all, []gitSetting{{"credential." + server + ".username", u.User.Username()}})
	}
	return all
}

// withGitConfig adds settings after those that the user's environment holds.
func withGitConfig(env []string, own environment, settings []gitSetting) []string {
	env = slices.Clone(env)
	count, _ := strconv.Atoi(own.get("GIT_CONFIG_COUNT"))
	for _, s := range append(settings, gitSetting{"maintenance.auto", "false"}) {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, s.value))
		count++
	}
	return append(env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", count))
}

// gitEnv keeps git from prompting, and gives it the address's SSH key.
func (f *Fetcher) gitEnv(a address) ([]string, error) {
	env := slices.DeleteFunc(a.env.list(), repositoryVariable.MatchString)
	env = append(env, "GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "SSH_ASKPASS_REQUIRE=never")
	if !a.query.Has("sshkey") {
		return env, nil
	}
	// An unescaped "+" of the key arrives as a space.
	key, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(a.query.Get("sshkey"), " ", "+"))
	if err != nil {
		return nil, errors.New("sshkey is not base64")
	}
	dir, err := f.tempDir()
	if err != nil {
		return nil, err
	}
	file := filepath.Join(dir, "key")
	ssh := cmp.Or(a.env.get("GIT_SSH_COMMAND"), "ssh") + ` -i "$STACKRUN_SSH_KEY"`
	return append(env, "STACKRUN_SSH_KEY="+file, "GIT_SSH_COMMAND="+ssh), os.WriteFile(file, key, 0o600)
}
