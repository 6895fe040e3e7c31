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
type estate struct{ *project }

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

// killingEngine kills stackrun after the state push that $KILL_AFTER counts.
const killingEngine = `#!/bin/sh
[ "$1 $2" = "state push" ] && [ -n "$KILL_AFTER" ] || exec %[1]s "$@"
%[1]s "$@" || exit
echo >>"$EVENTS.pushes"
[ $(wc -l <"$EVENTS.pushes") != $KILL_AFTER ] || kill -9 $(cat "$EVENTS.pid")
`

func newEstate(t *testing.T, engine, backend string) estate {
	e := estate{newProject(t, engine)}
	wrapper := filepath.Join(t.TempDir(), engine)
	e.check(os.WriteFile(wrapper, fmt.Appendf(nil, killingEngine, engine), 0o755))
	e.write("stackrun.hcl", fmt.Sprintf("engine = %q\n", wrapper))
	e.write(".gitignore", ".terra*\n.stackrun\n*.tfstate*\n")
	var config string
	switch backend {
	case "local":
		config = fmt.Sprintf(`path = "%[1]s/${path_relative_to_include()}.tfstate", workspace_dir = "%[1]s/${path_relative_to_include()}.d"`, t.TempDir())
	case "http":
		config = fmt.Sprintf(`address = "%[1]s/${path_relative_to_include()}", lock_address = "%[1]s/${path_relative_to_include()}", unlock_address = "%[1]s/${path_relative_to_include()}"`, serveStates(t))
	case "s3":
		config = box.S3.Settings(e.bucket) + `key = "${path_relative_to_include()}/state"`
	}
	e.write("root.hcl", fmt.Sprintf("remote_state {\nbackend = %q\ngenerate = { path = \"backend.tf\", if_exists = \"overwrite\" }\nconfig = {\n%s\n}\n}\n", backend, config))
	e.shell("git init -q -b main")
	return e
}

// serveStates is an http backend, with locks.
func serveStates(t *testing.T) string {
	var states, locks sync.Map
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
	clone := *e.project
	clone.dir = e.TempDir()
	e.shell("git add -A; git -c user.name=test -c user.email=test@invalid commit -q --allow-empty -m change; git clone -q . " + clone.dir)
	return estate{&clone}
}

func (e estate) applyKilledAfter(pushes int) {
	e.Helper()
	cmd := e.script(fmt.Sprintf(`: >$EVENTS.pushes; echo $$ >$EVENTS.pid; KILL_AFTER=%d exec stackrun apply --all --auto-approve`, pushes))
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.Exited() {
		e.Fatalf("the apply was not killed after %d pushes:\n%s", pushes, out)
	}
}

// happened checks and forgets what was made and destroyed.
func (e estate) happened(want string) {
	e.Helper()
	if got := strings.ReplaceAll(strings.TrimSpace(e.read(e.events)), "\n", ", "); got != want {
		e.Fatalf("the events are %q, want %q", got, want)
	}
	e.check(os.Truncate(e.events, 0))
}

func TestAMoveSurvivesAKillAtEachStep(t *testing.T) {
	for _, engine := range engines {
		for _, backend := range []string{"local", "http", "s3"} {
			t.Run(engine+"/"+backend, func(t *testing.T) {
				t.Parallel()
				stale := newEstate(t, engine, backend)
				stale.unit("db", "")
				stale.run("apply db --auto-approve", 0)
				stale.happened("made db@default")
				e := stale.cloned()
				e.run("mv db data/pg", 0)
				e = e.cloned()
				e.run("plan --all --detailed-exitcode", 2, "db")
				for _, pushes := range []int{1, 2, 2} { // after the claim, the copy, and the mark that follows a new claim
					e.applyKilledAfter(pushes)
				}
				stale.run("apply db --auto-approve", 1, "data/pg")
				stale.run("destroy db --auto-approve", 0)
				e.run("apply --all --auto-approve --detailed-exitcode", 0)
				e.happened("")
			})
		}
	}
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

func TestAMoveTakesEveryWorkspaceAndFeedsConsumers(t *testing.T) {
	onEachEngine(t, "local", func(e estate) {
		e.unit("db", "")
		e.unit("app", "db")
		e.shell("stackrun apply --all --auto-approve; stackrun run db -- workspace new prod; stackrun apply db --auto-approve")
		e.happened("made db@default, made app@default, made db@prod")
		e = e.cloned()
		e.shell("git mv db pg; sed -i.old s,/db,/pg, app/terragrunt.hcl; rm app/*.old")
		e.run("apply --all --auto-approve", 1, `from = "db"`)
		e.shell(`printf 'moved {\n from = "db"\n to = "pg"\n}\n' >>stackrun.hcl`)
		e.run("plan app --detailed-exitcode", 0)
		e.run("apply --all --auto-approve", 0, "in the workspace prod")
		e.shell("TF_WORKSPACE=prod stackrun plan pg --detailed-exitcode")
		e.run("mv pg db", 0)
		e = e.cloned()
		e.run("apply --all --auto-approve", 0, "carried the state over from pg")
		e.happened("")
	})
}

func TestAMoveReplacesNoResourcesAndKnowsOneStateUnderTwoNames(t *testing.T) {
	onEachEngine(t, "http", func(e estate) {
		e.unit("db", "")
		e.unit("pg", "")
		e.run("apply --all --auto-approve -j 1", 0)
		e.happened("made db@default, made pg@default")
		e = e.cloned()
		e.shell(`git rm -rq db; printf 'moved {\n from = "db"\n to = "pg"\n}\n' >>stackrun.hcl`)
		e.run("apply --all --auto-approve", 1, "Neither was changed")

		e.shell(`git reset -q --hard; stackrun mv db other; sed -i.old 's,${path_relative_to_include()},db?respelled,g' root.hcl; rm -r pg root.hcl.old`)
		e.run("apply other --auto-approve", 0)
		e.run("plan other --detailed-exitcode", 0)
		e.happened("")
	})
}

func TestRemovedUnitsAreDestroyedFromTheirCommit(t *testing.T) {
	onEachEngine(t, "local", func(e estate) {
		e.write("root.hcl", "") // the states lie in the units' caches
		e.unit("net", "")
		e.unit("db", "net")
		e.unit("app", "db")
		e.run("apply --all --auto-approve", 0)
		e.happened("made net@default, made db@default, made app@default")
		e.cloned()
		e.shell("git rm -rq db app")
		e.cloned().run("destroy --removed --changed-since HEAD~1 --auto-approve", 1, "Its state was local")
		e.run("destroy db --removed --changed-since HEAD~1 --auto-approve", 1, "app")
		e.run("plan --removed --changed-since HEAD~1 --detailed-exitcode", 2)
		e.happened("")
		for _, want := range []string{"gone app@default, gone db@default", ""} {
			e.run("destroy --removed --changed-since HEAD~1 --auto-approve", 0)
			e.happened(want)
		}
		e.shell(`test -z "$(git status --porcelain)"`)
	})
}

func TestARemovedUnitWhoseStateOnlyARunCanLocate(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	e.shell(`sed -i.old 's,path_relative_to_include(),run_cmd("echo"\, "one"),g' root.hcl; rm root.hcl.old`)
	e.unit("db", "")
	e.run("apply db --auto-approve", 0)
	e.happened("made db@default")
	e = e.cloned()
	e.shell("git mv db pg")
	e.run("destroy db --removed --changed-since HEAD --auto-approve", 1, "belongs to pg")
	e.happened("")
}

func TestBootstrap(t *testing.T) {
	e := newEstate(t, "tofu", "s3")
	e.unit("net", "")
	e.unit("app", "net")
	bucket := e.bucket + "-new"
	e.write("root.hcl", fmt.Sprintf(`remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config = {
    bucket = %q, key = path_relative_to_include(), region = "eu-west-1", use_path_style = true, dynamodb_table = %[1]q
    s3_bucket_tags = { team = "platform" }, bucket_sse_kms_key_id = "my-key", skip_bucket_enforced_tls = true
    accesslogging_bucket_name = "%[1]s-logs", skip_accesslogging_bucket_enforced_tls = true
  }
}`, bucket))
	e.run("backend bootstrap --all", 1, "123456789012", "eu-west-1", "--auto-approve")
	if _, err := box.S3.Keys(bucket); err == nil {
		t.Fatal("the bucket was made without approval")
	}
	e.run("backend bootstrap --all --auto-approve", 0, "lock table")
	for query, want := range map[string]string{"versioning": "Enabled", "encryption": "my-key", "publicAccessBlock": "<BlockPublicPolicy>true",
		"tagging": "platform", "logging": bucket + "-logs", "policy": "RootAccess", "location": "eu-west-1"} {
		if got, err := box.S3.Do(http.MethodGet, bucket+"?"+query, ""); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, %v", query, got, err)
		}
	}
	e.run("apply net --auto-approve", 0)

	e.shell(fmt.Sprintf(`sed -i.old 's,bucket = "%s",bucket = "%s",' root.hcl`, bucket, e.bucket))
	e.run("backend bootstrap --all --auto-approve", 0, "without versioning")
	if got, _ := box.S3.Do(http.MethodGet, e.bucket+"?versioning", ""); strings.Contains(got, "Enabled") {
		t.Error("a bucket that existed was changed")
	}
}
