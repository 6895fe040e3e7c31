package differential

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A store holds the states of one copy of a tree.
type store interface {
	// settings are the lines of a backend block for a state. A tenant, if not "", chooses the bucket in S3.
	settings(name, tenant string) string
	// makeWorkspace adds an empty workspace beside a state.
	makeWorkspace(name, workspace string) error
	// states gives the text of each, under a name that is the same in every store of the kind.
	states() (map[string]string, error)
}

// newStore is given a folder of its own, and the checkout, which has the states if there is no backend.
func newStore(t *testing.T, kind storage, dir, checkout string) store {
	switch kind {
	case inWorkingDir:
		return folderStore(checkout)
	case inFolder:
		check(t, os.MkdirAll(dir, 0o755))
		return folderStore(dir)
	case overHTTP:
		s := &httpStore{texts: map[string]string{}}
		s.Server = httptest.NewServer(s)
		t.Cleanup(s.Close)
		return s
	}
	s := s3Store(fmt.Sprint("states", buckets.Add(1)))
	for _, tenant := range s3Tenants {
		check(t, box.S3.MakeBucket(s.bucket(tenant)))
	}
	return s
}

type folderStore string

func (s folderStore) settings(name, _ string) string {
	return fmt.Sprintf("    path          = \"%s/%s.tfstate\"\n    workspace_dir = \"%[1]s/%[2]s.d\"\n", s, name)
}

func (s folderStore) makeWorkspace(name, workspace string) error {
	return os.MkdirAll(filepath.Join(string(s), name+".d", workspace), 0o755)
}

// workingDir is what the path of a working directory adds to its unit's.
var workingDir = regexp.MustCompile(`\.terragrunt-cache/[^/]+/[^/]+/`)

func (s folderStore) states() (map[string]string, error) {
	texts := map[string]string{}
	return texts, fs.WalkDir(os.DirFS(string(s)), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".terraform" || strings.HasPrefix(entry.Name(), ".stackrun")):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".tfstate"):
			return nil
		}
		text, err := os.ReadFile(filepath.Join(string(s), name))
		name = workingDir.ReplaceAllString(name, "")
		if _, taken := texts[name]; taken {
			return fmt.Errorf("there are two states for %s", name)
		}
		texts[name] = string(text)
		return err
	})
}

type httpStore struct {
	*httptest.Server
	mu    sync.Mutex
	texts map[string]string
}

func (s *httpStore) settings(name, _ string) string {
	return fmt.Sprintf("    address = \"%s/%s\"\n", s.URL, name)
}

func (*httpStore) makeWorkspace(_, _ string) error { return errors.ErrUnsupported }

func (s *httpStore) states() (map[string]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.texts), nil
}

func (s *httpStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := r.URL.Path
	text, found := s.texts[name]
	switch {
	case r.Method == http.MethodPost:
		body, _ := io.ReadAll(r.Body) // a part of a state fails the comparison
		s.texts[name] = string(body)
	case found:
		_, _ = io.WriteString(w, text)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

// An s3Store has a bucket for each tenant.
type s3Store string

var (
	buckets   atomic.Int32
	s3Tenants = []string{"", "dev", "prod"}
)

func (s s3Store) bucket(tenant string) string { return string(s) + "x" + tenant }

func (s s3Store) settings(name, tenant string) string {
	return fmt.Sprintf("%s    key = \"%s.tfstate\"\n", box.S3.Settings(s.bucket(tenant)), name)
}

func (s s3Store) makeWorkspace(name, workspace string) error {
	_, err := box.S3.Do(http.MethodPut, s.bucket("")+"/env:/"+workspace+"/"+name+".tfstate", "")
	return err
}

func (s s3Store) states() (map[string]string, error) {
	texts := map[string]string{}
	for _, tenant := range s3Tenants {
		keys, err := box.S3.Keys(s.bucket(tenant))
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			if strings.HasSuffix(key, ".tflock") {
				return nil, fmt.Errorf("a lock is held: %s", key)
			}
			if texts[tenant+"/"+key], err = box.S3.Do(http.MethodGet, s.bucket(tenant)+"/"+key, ""); err != nil {
				return nil, err
			}
		}
	}
	return texts, nil
}
