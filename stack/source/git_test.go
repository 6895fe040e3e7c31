package source

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack/internal/enginetest"
)

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	out, err := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %q: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func commit(t *testing.T, dir string, changed files) string {
	t.Helper()
	enginetest.WriteIn(t, dir, changed)
	git(t, dir, "init", "--quiet", "--initial-branch=main")
	git(t, dir, "add", ".")
	git(t, dir, "commit", "--quiet", "--message=change")
	return git(t, dir, "rev-parse", "HEAD")
}

func TestGitRefs(t *testing.T) {
	f, repository := newFetcher(t), filepath.Join(t.TempDir(), "my modulés")
	first := commit(t, repository, files{"m/v": "1"})
	git(t, repository, "tag", "--annotate", "--message=one", "v1")
	commit(t, repository, files{"m/v": "2"})
	git(t, repository, "branch", "feature/x")
	commit(t, repository, files{"m/v": "3"})
	// As in a git hook, which must not turn the fetch on its own checkout.
	t.Setenv("GIT_DIR", filepath.Join(repository, ".git"))
	for query, want := range map[string]string{
		"": "3", "?ref=main": "3", "?ref=v1": "1", "?depth=1&ref=v1": "1", "?ref=refs/tags/v1": "1",
		"?ref=feature/x": "2", "?ref=" + first: "1", "?ref=" + first[:8]: "1",
	} {
		wantFiles(t, f, "git::file://"+repository+query, files{"m/v": want})
	}
	wantFiles(t, f, "git::"+repository+"?ref=v1", files{"m/v": "1"})
	wantRefusal(t, f, "git::file://"+repository+"?ref=v9", `no tag, branch or commit "v9"`)
	wantRefusal(t, f, "git::file://"+repository+"/gone", "does not appear to be a git repository")
	if branch := git(t, repository, "branch", "--show-current"); branch != "main" {
		t.Errorf("the hook's checkout is now on %q", branch)
	}
}

func TestGitShorthandsFollowTheUsersRewrites(t *testing.T) {
	f, forge := newFetcher(t), t.TempDir()
	commit(t, filepath.Join(forge, "org/r.git"), files{"v": "1"})
	t.Setenv("GIT_ALLOW_PROTOCOL", "file")
	t.Setenv("GIT_CONFIG_COUNT", "2")
	for i, prefix := range []string{"https://github.com/", "ssh://git@github.com/"} {
		t.Setenv(fmt.Sprint("GIT_CONFIG_KEY_", i), "url.file://"+forge+"/.insteadOf")
		t.Setenv(fmt.Sprint("GIT_CONFIG_VALUE_", i), prefix)
	}
	for _, remote := range []string{"github.com/org/r", "git@github.com:org/r.git?ref=main"} {
		wantFiles(t, f, remote, files{"v": "1"})
	}
}

func TestGitSettingsForAUserNameHold(t *testing.T) {
	f, forge := newFetcher(t), t.TempDir()
	commit(t, filepath.Join(forge, "r"), files{"v": "1"})
	t.Setenv("GIT_ALLOW_PROTOCOL", "file")
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "url.file://"+forge+"/.insteadOf")
	t.Setenv("GIT_CONFIG_VALUE_0", "https://acme@127.0.0.1:1/acme/")
	wantFiles(t, f, "git::https://acme@127.0.0.1:1/acme/r", files{"v": "1"})
}

func TestGitSubmodules(t *testing.T) {
	f, forge := newFetcher(t), t.TempDir()
	commit(t, filepath.Join(forge, "inner"), files{"v": "inner"})
	outer := filepath.Join(forge, "outer")
	commit(t, outer, files{"v": "outer"})
	git(t, outer, "submodule", "add", "--quiet", "../inner", "sub")
	commit(t, outer, nil)
	wantFiles(t, f, "git::file://"+outer, files{"v": "outer", "sub/v": "inner", ".gitmodules": readText(t, filepath.Join(outer, ".gitmodules"))})
}

func TestGitCredentialsStayOutOfArgumentsAndErrors(t *testing.T) {
	f, forge := newFetcher(t), t.TempDir()
	commit(t, filepath.Join(forge, "r"), files{"v": "1"})
	backend := &cgi.Handler{
		Path: filepath.Join(git(t, forge, "--exec-path"), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + forge, "GIT_HTTP_EXPORT_ALL=1"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+":"+password == "ci:/"+secret || user+":"+password == secret+":" {
			backend.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	as := func(user string) string { return "git::http://" + user + "@" + server.Listener.Addr().String() + "/r" }
	// The trace has the arguments of git and of every program that it starts.
	trace := filepath.Join(t.TempDir(), "trace")
	t.Setenv("GIT_TRACE", trace)

	wantFiles(t, f, as("ci:%2F"+secret), files{"v": "1"})
	wantFiles(t, f, as(secret), files{"v": "1"})
	wantRefusal(t, f, as("ci:wrong-"+secret), "refused the credentials")
	wantRefusal(t, f, as("wrong-"+secret), "refused the credentials")
	if text := readText(t, trace); strings.Contains(text, secret) || !strings.Contains(text, "remote-http") {
		t.Errorf("git's arguments:\n%s", text)
	}

	home := os.Getenv("HOME")
	enginetest.WriteIn(t, home, files{
		"config":           "[credential]\nhelper = store",
		".git-credentials": "http://ci:%2F" + secret + "@" + server.Listener.Addr().String() + "\n",
	})
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home, "config"))
	wantRefusal(t, f, as("ci:expired"), "refused the credentials")
	wantFiles(t, f, as("ci"), files{"v": "1"})
}

func TestGitGivesSSHTheKey(t *testing.T) {
	f, repository, copied := newFetcher(t), t.TempDir(), filepath.Join(t.TempDir(), "key")
	commit(t, repository, files{"v": "1"})
	// In place of a server, this runs git's last argument here.
	putOnPath(t, "ssh", `cp "$2" '`+copied+`'; for last; do :; done; exec sh -c "$last"`)
	t.Setenv("GIT_ALLOW_PROTOCOL", "ssh")
	t.Setenv("GIT_SSH_COMMAND", "")
	const key = "key>>>"
	wantFiles(t, f, "git::ssh://git@127.0.0.1"+repository+"?sshkey="+base64.StdEncoding.EncodeToString([]byte(key)), files{"v": "1"})
	if got := readText(t, copied); got != key {
		t.Errorf("ssh got the key %q", got)
	}
}

func TestGitRemoteHelpers(t *testing.T) {
	f, repository := newFetcher(t), t.TempDir()
	commit(t, repository, files{"v": "1"})
	t.Setenv("GIT_ALLOW_PROTOCOL", "vault")
	putOnPath(t, "git-remote-vault", fmt.Sprintf(`[ "$2" = eu-west-1://ci@modules ] && exec git remote-ext "$1" "%%S %s"`, repository))
	wantFiles(t, f, "git::vault::eu-west-1://ci@modules?ref=main", files{"v": "1"})
}
