package source

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stackrun/stackrun/stack/internal/enginetest"
)

type routes = map[string]http.HandlerFunc

// serve starts a TLS server on loopback that f trusts, and gives its host and port.
func serve(t *testing.T, f *Fetcher, handlers routes) string {
	mux := http.NewServeMux()
	for pattern, handler := range handlers {
		mux.Handle(pattern, handler)
	}
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	f.client.Transport.(*http.Transport).TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	return server.Listener.Addr().String()
}

func answer(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func refer(location string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Terraform-Get", location)
		w.WriteHeader(http.StatusNoContent)
	}
}

func only(allowed func(*http.Request) bool, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if allowed(r) {
			handler(w, r)
		} else {
			w.WriteHeader(http.StatusForbidden)
		}
	}
}

func TestHTTP(t *testing.T) {
	f := newFetcher(t)
	f.maxBytes = 10_000
	archive := answer(tarGz(t, file("wrapper/m/v", "1")))
	host := serve(t, f, routes{
		"/m.tgz":      archive,
		"/signed":     only(func(r *http.Request) bool { return r.URL.RawQuery == "z=%2f&a="+secret }, archive),
		"/basic.tgz":  only(func(r *http.Request) bool { _, password, _ := r.BasicAuth(); return password == secret }, archive),
		"/header":     refer("./m.tgz//*/m"),
		"/page":       answer(`<html><meta name="terraform-get" content="/m.tgz//wrapper/m"></html>`),
		"/plain":      answer("<html></html>"),
		"/circle":     refer("/circle"),
		"/outside":    refer("/m.tgz//../.."),
		"/local":      refer("file://" + t.TempDir()),
		"/large.zip":  answer(strings.Repeat("x", 20_000)),
		"/broken.zip": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	})
	base, whole := "https://"+host, files{"wrapper/m/v": "1"}
	wantFiles(t, f, base+"/m.tgz", whole)
	wantFiles(t, f, base+"/signed?z=%2f&archive=tgz&a="+secret, whole)
	wantFiles(t, f, "https://u:"+secret+"@"+host+"/basic.tgz", whole)
	wantFiles(t, f, base+"/header", files{"v": "1"})
	wantFiles(t, f, base+"/page", files{"v": "1"})
	for path, want := range map[string]string{
		"/gone.zip": "404 Not Found", "/plain": "git:: before a repository", "/circle": "more than 5 servers", "/broken.zip": "EOF",
		"/outside": "not exactly one folder", "/local": "files on this machine", "/large.zip": "past the limit",
	} {
		wantRefusal(t, f, "https://u:"+secret+"@"+host+path+"?token="+secret, want)
	}
}

func TestRegistry(t *testing.T) {
	f, repository := newFetcher(t), t.TempDir()
	commit(t, repository, files{"m/v": "git"})
	withToken := func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer "+secret }
	host := serve(t, f, routes{
		"/.well-known/terraform.json":       answer(`{"modules.v1": "/api/"}`),
		"/api/org/m/aws/1.0.0/download":     refer("git::file://" + repository + "//m?ref=main"),
		"/api/org/m/aws/2.0.0/download":     answer(`{"location": "/m.zip"}`),
		"/api/org/m/aws/versions":           answer(`{"modules": [{"versions": [{"version": "1.0.0"}, {"version": "2.0.0"}, {"version": "3.0.0-rc1"}, {"version": "0.10.0"}]}]}`),
		"/api/org/early/aws/versions":       answer(`{"modules": [{"versions": [{"version": "1.0.0-rc1"}]}]}`),
		"/api/org/m/aws/3.0.0/download":     answer(`{}`),
		"/api/org/private/aws/{v}/download": only(withToken, refer("../../../../../m.zip")),
		"/m.zip":                            only(func(r *http.Request) bool { return !withToken(r) }, answer(zipped(t, file("v", "zip")))),
	})
	module, private := "tfr://"+host+"/org/m/aws?version=", "tfr://"+host+"/org/private/aws?version="
	wantFiles(t, f, module+"1.0.0", files{"v": "git"})
	wantFiles(t, f, module+"2.0.0", files{"v": "zip"})
	wantFiles(t, f, "tfr://"+host+"/org/m/aws", files{"v": "zip"})
	wantFiles(t, f, module+"~%3E+1.0", files{"v": "git"})
	wantFiles(t, f, module+"%3E%3D+0.10", files{"v": "zip"})
	wantRefusal(t, f, module+"%3E+2.0", `no version of the module matches "> 2.0"`)
	wantRefusal(t, f, "tfr://"+host+"/org/early/aws", "no version but prereleases")
	wantRefusal(t, f, module+"3.0.0", "did not say where")
	wantRefusal(t, f, module+"4.0.0", "check the module's name and version")
	wantRefusal(t, f, private+"1.0.0", "TG_TF_REGISTRY_TOKEN")

	t.Setenv("TG_TF_DEFAULT_REGISTRY_HOST", host)
	wantFiles(t, f, "tfr:///org/m/aws?version=2.0.0", files{"v": "zip"})
	t.Setenv("TG_TF_REGISTRY_TOKEN", secret)
	wantFiles(t, f, private+"2.0.0", files{"v": "zip"})
}

func TestRegistryTokensAreFoundWhereTheEnginesKeepThem(t *testing.T) {
	newFetcher(t)
	enginetest.WriteIn(t, os.Getenv("HOME"), files{
		".terraformrc":                       "plugin_cache_dir = \"x\"\ncredentials \"rc.example\" { token = \"rc\" }",
		".terraform.d/credentials.tfrc.json": `{"credentials": {"login.example": {"token": "login"}}}`,
	})
	t.Setenv("TF_TOKEN_my__env_example", "env")
	for host, want := range map[string]string{"rc.example": "rc", "login.example": "login", "my-env.example": "env", "other.example": ""} {
		if got := registryToken(host, nil); got != want {
			t.Errorf("%s: got %q, want %q", host, got, want)
		}
	}
}

func TestEachAddressIsFetchedOnce(t *testing.T) {
	f := newFetcher(t)
	var requests atomic.Int32
	count := func(*http.Request) bool { requests.Add(1); return true }
	host := serve(t, f, routes{"/m.zip": only(count, answer(zipped(t, file("v", "1")))), "/": only(count, http.NotFound)})
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			wantFiles(t, f, "https://"+host+"/m.zip", files{"v": "1"})
			wantRefusal(t, f, "https://"+host+"/gone.zip", "404")
		})
	}
	callers.Wait()
	if n := requests.Load(); n != 2 {
		t.Errorf("%d requests, want 2", n)
	}
	dir, _ := f.Fetch(t.Context(), "https://"+host+"/m.zip")
	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Dir(dir)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("Close left the downloads: %v", err)
	}
}

func TestOneCallersCancellationIsNotRemembered(t *testing.T) {
	f := newFetcher(t)
	ctx, cancel := context.WithCancel(t.Context())
	archive := answer(zipped(t, file("v", "1")))
	remote := "https://" + serve(t, f, routes{"/": func(w http.ResponseWriter, r *http.Request) {
		if ctx.Err() == nil {
			cancel()
			<-r.Context().Done()
		}
		archive(w, r)
	}}) + "/m.zip"
	if _, err := f.Fetch(ctx, remote); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	wantFiles(t, f, remote, files{"v": "1"})
}

func TestTheEngineChoosesTheDefaultRegistry(t *testing.T) {
	t.Setenv("TG_TF_DEFAULT_REGISTRY_HOST", "")
	putOnPath(t, "tofu", "")
	for engine, isTofu := range map[string]bool{"": true, "tofu": true, "/opt/terraform/tofu-1.9": true, "terraform": false, "/opt/tofu/terraform_1.5": false} {
		if got := defaultRegistry(engine); strings.Contains(got, "opentofu") != isTofu {
			t.Errorf("%q: got %s", engine, got)
		}
	}
}

func TestLoginsComeFromNetrc(t *testing.T) {
	f := newFetcher(t)
	loggedIn := func(r *http.Request) bool {
		name, password, _ := r.BasicAuth()
		return name == "ci" && password == secret+` "x`
	}
	host := serve(t, f, routes{"/": only(loggedIn, answer(zipped(t, file("v", "1"))))})
	const right, wrong = ` login ci password "` + secret + ` \"x"` + "\n", " login ci password " + secret + "\n"
	for name, text := range map[string]string{
		"port":    "machine 127.0.0.1" + wrong + "machine " + host + right,
		"host":    "\uFEFF# machine 127.0.0.1" + wrong + "macdef m\r\nmachine 127.0.0.1" + wrong + "\r\nmachine 127.0.0.1\r\n" + right + "default" + wrong,
		"default": "machine other login default password machine\ndefault" + right,
	} {
		enginetest.WriteIn(t, os.Getenv("HOME"), files{".netrc": text})
		wantFiles(t, f, "https://"+host+"/"+name+".zip", files{"v": "1"})
	}
	wantRefusal(t, f, "https://own:login@"+host+"/m.zip", "403")
	t.Setenv("NETRC", filepath.Join(enginetest.Write(t, files{"n": "machine other" + right}), "n"))
	wantRefusal(t, f, "https://"+host+"/m.zip", "403")
}

func TestARememberedAddressNeedsNoCredentials(t *testing.T) {
	f := newFetcher(t)
	signed := func(r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		return password == secret && r.URL.RawQuery == "token="+secret
	}
	host := serve(t, f, routes{"/": only(signed, answer(zipped(t, file("v", "1"))))})
	remote := "https://u:" + secret + "@" + host + "/m?token=" + secret + "&archive=zip"
	f.Remember(remote)
	if public := WithoutCredentials(remote); public != "https://"+host+"/m?archive=zip" {
		t.Errorf("got %s", public)
	}
	wantFiles(t, f, WithoutCredentials(remote), files{"v": "1"})
}

func TestAStalledFetchEndsWithItsContext(t *testing.T) {
	f := newFetcher(t)
	stalled := make(chan struct{})
	stall := func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "a start")
		_ = http.NewResponseController(w).Flush()
		stalled <- struct{}{}
		<-r.Context().Done()
	}
	host := serve(t, f, routes{"/": stall})
	plain := httptest.NewServer(http.HandlerFunc(stall))
	defer plain.Close() // it waits until git's helper has gone too
	for _, remote := range []string{"https://" + host + "/m.zip", "tfr://" + host + "/a/b/c", "git::" + plain.URL + "/r.git"} {
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-stalled
			cancel()
		}()
		if _, err := f.Fetch(ctx, remote); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", remote, err)
		}
	}
}
