package blackbox

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// An estate is a project in git, whose states' places follow its units' paths.
type estate struct {
	*project
	backend string
	// stateDir has the states of a local backend, and served those of an http one.
	stateDir string
	served   *sync.Map
}

const estateModule = `
variable "name" {}
variable "upstream" { default = "" }
resource "terraform_data" "it" {
  input            = "${var.name}@${terraform.workspace}"
  triggers_replace = var.upstream
  provisioner "local-exec" { command = "echo made ${self.input} >>$EVENTS" }
  provisioner "local-exec" {
    when    = destroy
    command = "echo gone ${self.input} >>$EVENTS"
  }
}
output "id" { value = terraform_data.it.id }
`

// killingEngine kills stackrun after the state push that $KILL_AFTER counts. One to a plan's private copy does not count.
const killingEngine = `#!/bin/sh
[ "$1 $2" = "state push" ] && [ -n "$KILL_AFTER" ] && [ "${TF_DATA_DIR##*.}" != borrowed ] || exec %[1]s "$@"
%[1]s "$@" || exit
echo >>"$EVENTS.pushes"
[ $(wc -l <"$EVENTS.pushes") != $KILL_AFTER ] || kill -9 $(cat "$EVENTS.pid")
`

func newEstate(t *testing.T, engine, backend string) estate {
	e := estate{newProject(t, engine), backend, t.TempDir(), &sync.Map{}}
	wrapper := filepath.Join(t.TempDir(), engine)
	e.check(os.WriteFile(wrapper, fmt.Appendf(nil, killingEngine, engine), 0o755))
	e.write("stackrun.hcl", fmt.Sprintf("engine = %q\n", wrapper))
	e.write(".gitignore", ".terra*\n.stackrun\n*.tfstate*\n")
	var config string
	switch backend {
	case "local":
		config = fmt.Sprintf(`path = "%[1]s/${path_relative_to_include()}.tfstate", workspace_dir = "%[1]s/${path_relative_to_include()}.d"`, e.stateDir)
	case "http":
		config = fmt.Sprintf(`address = "%[1]s/${path_relative_to_include()}", lock_address = "%[1]s/${path_relative_to_include()}", unlock_address = "%[1]s/${path_relative_to_include()}"`, serveStates(t, e.served))
	case "s3":
		config = box.S3.Settings(e.bucket) + `key = "${path_relative_to_include()}/state"`
	}
	e.write("root.hcl", fmt.Sprintf("remote_state {\nbackend = %q\ngenerate = { path = \"backend.tf\", if_exists = \"overwrite\" }\nconfig = {\n%s\n}\n}\n", backend, config))
	e.shell("git init -q -b main")
	return e
}

// serveStates is an http backend, with locks.
func serveStates(t *testing.T, states *sync.Map) string {
	var locks sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch r.Method {
		case http.MethodPost:
			states.Store(r.URL.Path, string(body))
		case "UNLOCK":
			locks.Delete(r.URL.Path)
		case "LOCK":
			if holder, held := locks.LoadOrStore(r.URL.Path, string(body)); held {
				http.Error(w, holder.(string), http.StatusLocked)
			}
		default:
			if state, ok := states.Load(r.URL.Path); ok {
				fmt.Fprint(w, state)
			} else {
				http.NotFound(w, r)
			}
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (e estate) unit(path, producer string) {
	text := fmt.Sprintf("include { path = find_in_parent_folders(\"root.hcl\") }\ninputs = { name = %q }\n", path)
	if producer != "" {
		text = strings.Replace(text, "inputs = {", fmt.Sprintf("dependency \"p\" { config_path = \"../%s\" }\ninputs = { upstream = dependency.p.outputs.id,", producer), 1)
	}
	e.write(path+"/terragrunt.hcl", text)
	e.write(path+"/main.tf", estateModule)
}

func (e estate) script(line string) *exec.Cmd {
	cmd := box.Command(e.dir, "sh", "-ec", line)
	cmd.Env = append(cmd.Env, "EVENTS="+e.events)
	return cmd
}

func (e estate) shell(line string) {
	e.Helper()
	if out, err := e.script(line).CombinedOutput(); err != nil {
		e.Fatalf("%s: %v\n%s", line, err, out)
	}
}

// cloned commits, and returns a new checkout.
func (e estate) cloned() estate {
	return e.clonedBy("git add -A; git -c user.name=test -c user.email=test@invalid commit -q --allow-empty -m change; git clone -q .")
}

// shallow returns a checkout that has only the last commit.
func (e estate) shallow() estate { return e.clonedBy("git clone -q --depth 1 file://$PWD") }

func (e estate) clonedBy(command string) estate {
	clone := *e.project
	clone.dir = e.TempDir()
	e.shell(command + " " + clone.dir)
	e.project = &clone
	return e
}

func (e estate) applyKilledAfter(pushes int) {
	e.Helper()
	if out, ended := e.killable(fmt.Sprintf("KILL_AFTER=%d exec stackrun apply --all --auto-approve", pushes)); ended.Exited() {
		e.Fatalf("the apply was not killed after %d pushes:\n%s", pushes, out)
	}
}

// killable runs a line that [killingEngine] may kill. It waits for the engines that outlive it too, since
// one that writes a local state empties the file first.
func (e estate) killable(line string) (output string, ended *os.ProcessState) {
	e.Helper()
	survivors, inherited, err := os.Pipe()
	e.check(err)
	defer survivors.Close()
	cmd := e.script(": >$EVENTS.pushes; echo $$ >$EVENTS.pid; " + line)
	cmd.Env = append(cmd.Env, "TMPDIR="+e.TempDir()) // for what it cannot clean up
	cmd.ExtraFiles = []*os.File{inherited}
	out, err := cmd.CombinedOutput()
	inherited.Close()
	if cmd.ProcessState == nil {
		e.Fatal(err)
	}
	_, err = io.Copy(io.Discard, survivors)
	e.check(err)
	return string(out), cmd.ProcessState
}

// happened checks and forgets what was made and destroyed.
func (e estate) happened(want string) {
	e.Helper()
	if got := strings.ReplaceAll(strings.TrimSpace(e.read(e.events)), "\n", ", "); got != want {
		e.Fatalf("the events are %q, want %q", got, want)
	}
	e.check(os.Truncate(e.events, 0))
}

// onEachEngine runs a test on one backend.
func onEachEngine(t *testing.T, backend string, test func(estate)) {
	for _, engine := range engines {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			test(newEstate(t, engine, backend))
		})
	}
}
