package engine

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stackrun/stackrun/runner/internal/secrets"
	"github.com/stackrun/stackrun/stack/testenv"
)

// inModule gives the test a session of each engine, in an initialized folder with that module.
func inModule(t *testing.T, module string, test func(*testing.T, Session)) {
	var engines Engines
	for _, name := range testenv.Engines() {
		t.Run(name, func(t *testing.T) {
			s := Session{Dir: t.TempDir(), Private: t.TempDir(), Env: map[string]string{"CHECKPOINT_DISABLE": "1", "PATH": os.Getenv("PATH")}}
			write(t, filepath.Join(s.Dir, "main.tf"), module)
			var err error
			if s.Engine, err = engines.Find(t.Context(), name, "", s.Dir); err == nil {
				err = s.Init(t.Context(), nil)
			}
			if err != nil {
				t.Fatal(err)
			}
			test(t, s)
		})
	}
}

// httpBackend has no state, and refuses all else with a status and a body.
func httpBackend(t *testing.T, locking bool, status int, body string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	settings := fmt.Sprintf("address = %q\n", server.URL)
	if locking {
		settings += "lock_" + settings
	}
	return "terraform {\nbackend \"http\" {\n" + settings + "}\n}\n"
}

func TestTheLastCopyOfAStateReachesTheUser(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	module := httpBackend(t, false, http.StatusForbidden, "") + `output "o" { value = "hunter2" }`
	inModule(t, module, func(t *testing.T, s Session) {
		var rescued, watched string
		s.Rescue = func(text string) { rescued = text }
		s.Watch = func(line Line) { watched += line.Text }
		plan, err := s.Plan(t.Context(), filepath.Join(s.Private, "plan"), nil)
		// Nothing can be written there, as on a full disk.
		if err := errors.Join(err, os.MkdirAll(filepath.Join(s.Dir, "errored.tfstate", "taken"), 0o700)); err != nil {
			t.Fatal(err)
		}
		watched = ""
		_, failure := s.Apply(t.Context(), plan.File, nil)
		_, line, _ := strings.Cut(rescued, "\n")
		if printed, err := ParseState(strings.NewReader(line)); err != nil || printed.Outputs["o"].Value.AsString() != "hunter2" {
			t.Fatalf("%v in %q, after %v", err, rescued, failure)
		}
		_, path, _ := strings.Cut(fmt.Sprint(failure), "saved it as ")
		if saved, err := os.ReadFile(strings.TrimSuffix(path, ".")); err != nil || string(saved) != line {
			t.Errorf("%v, after %v", err, failure)
		}
		if strings.Contains(watched+fmt.Sprint(failure), "lineage") {
			t.Error("the state is in the log or the error too")
		}
	})
}

func TestALockIsNeverTakenForTheAskersOwn(t *testing.T) {
	for body, want := range map[string]string{`{"ID": "held", "Who": "ci@runner"}`: "held", "no JSON": ""} {
		inModule(t, httpBackend(t, true, http.StatusLocked, body), func(t *testing.T, s Session) {
			_, err := s.Plan(t.Context(), filepath.Join(s.Private, "plan"), nil)
			failure, ok := errors.AsType[*Error](err)
			if !ok {
				t.Fatal(err)
			}
			if lock, _ := failure.Lock(); lock.ID != want || lock.Who != "" && lock.Who != "ci@runner" {
				t.Errorf("got %+v from %v", lock, err)
			}
		})
	}
}

func TestLockHolders(t *testing.T) {
	host, _ := os.Hostname()
	started := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	for _, c := range []struct {
		message, who string
		age          time.Duration
		want         string
	}{
		{"PreconditionFailed", "ci@elsewhere", -time.Second, "info ci@elsewhere"},
		{"PreconditionFailed", "me@" + host, time.Second, "info me@" + host},
		{"a backend that prints the asker's", "me@" + host, -time.Second, " "},
		{"HTTP remote state already locked: ID=info", "me@" + host, -time.Second, "info me@" + host},
		{"HTTP remote state already locked:\nID=held", "me@alias", 0, "held "},
		{"workspace already locked (lock\nID: \"org/net\")", "me@alias", 0, "org/net "},
		{"Workspace is already locked: default", "me@alias", 0, " "},
	} {
		failure := &Error{started: started, Text: fmt.Sprintf("Error: Error acquiring the state lock\n\nError message: %s\nLock Info:\n  ID: info\n  Who: %s\n  Created: %s\n",
			c.message, c.who, started.Add(-c.age))}
		if lock, held := failure.Lock(); !held || lock.ID+" "+lock.Who != c.want {
			t.Errorf("%s: got %+v", c.message, lock)
		}
	}
	if err := (Session{}).ForceUnlock(t.Context(), "", nil); err == nil || !strings.Contains(err.Error(), "which lock") {
		t.Errorf("a lock with no id: %v", err)
	}
}

func TestWhatIsWatchedIsMasked(t *testing.T) {
	const module = `
variable "v" {}
resource "terraform_data" "x" { input = ["first", var.v, "a\n${var.v}\n"] }
check "wrapped" {
  assert {
    condition     = var.v == ""
    error_message = "${join(" ", [for i in range(13) : "word"])} ${var.v}"
  }
}`
	inModule(t, module, func(t *testing.T, s Session) {
		file := filepath.Join(s.Private, "plan")
		_, err := s.Plan(t.Context(), file, []string{"-var=v=OLDER horse OLDER staple"})
		if err == nil {
			_, err = s.Apply(t.Context(), file, nil)
		}
		watched := ""
		s.Watch = func(line Line) { watched += line.Text + "\n" }
		s.Secrets = &secrets.Set{}
		s.Secrets.Add("NEWER horse NEWER staple")
		var plan *Plan
		if err == nil {
			plan, err = s.Plan(t.Context(), file, []string{"-var=v=NEWER horse NEWER staple"})
		}
		if err == nil {
			s.Secrets.Add("OLDER horse OLDER staple") // as from the plan's marks
			plan.ShowDiff()
		}
		if err != nil || strings.Contains(watched, "OLDER") || strings.Contains(watched, "NEWER") || !strings.Contains(watched, "word (sensitive)\n(sensitive)") {
			t.Errorf("%v\n%s", err, watched)
		}
	})
}
