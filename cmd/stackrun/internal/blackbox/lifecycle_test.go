package blackbox

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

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
				stale.run("destroy db --auto-approve", 1, "data/pg")
				e.run("apply --all --auto-approve --detailed-exitcode", 0)
				e.happened("")
			})
		}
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

func TestAUnitMovesToAPathThatAnotherHasLeft(t *testing.T) {
	e := newEstate(t, "tofu", "http")
	e.unit("db", "")
	e.unit("next", "")
	e.run("apply --all --auto-approve -j 1", 0)
	e.happened("made db@default, made next@default")
	e = e.cloned()
	e.shell("stackrun mv db old; stackrun apply old --auto-approve")
	e = e.cloned()
	e.run("mv next db", 0)
	e.run("apply --all --auto-approve", 0, "carried the state over from next")
	e.happened("")
}

func TestARenameWithAnImportAndAWorkspaceThatAHookNames(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	e.unit("db", "")
	e.write("db/import.tf", "import {\nto = terraform_data.found\nid = \"x\"\n}\nresource \"terraform_data\" \"found\" {}\n")
	e.shell(`cat >>db/terragrunt.hcl <<'HCL'
terraform {
  before_hook "select" {
    commands = ["plan", "apply", "output"]
    execute  = ["tofu", "workspace", "select", "-or-create", basename(get_terragrunt_dir())]
  }
}
HCL`)
	e.run("apply db --auto-approve", 0)
	e.happened("made db@db")
	e = e.cloned()
	e.shell("git mv db pg")
	e = e.cloned()
	e.run("apply pg --auto-approve", 1, "renamed from db")
	e.shell(`printf 'moved {\n from = "db"\n to = "pg"\n}\n' >>stackrun.hcl`)
	e.run("apply pg --auto-approve", 0, "carried the state over from db")
	e.happened("")
}

func TestAMoveInTheCheckoutThatAppliedTheUnit(t *testing.T) {
	e := newEstate(t, "tofu", "local")
	e.unit("db", "")
	e.run("apply db --auto-approve", 0)
	e.happened("made db@default")
	e.run("mv db pg", 0) // with its cache, which names the old state
	e.run("plan pg", 0, "carries its state over")
	e.run("apply pg --auto-approve", 0)
	e.shell("sed -i.old '/^moved/,$d' stackrun.hcl")
	e.run("plan pg --detailed-exitcode", 0)
	e.happened("")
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

func TestAMoveWaitsForTheOldLockAndServesRemoteStates(t *testing.T) {
	e := newEstate(t, "tofu", "s3")
	e.unit("db", "")
	e.unit("app", "")
	e.write("app/read.tf", fmt.Sprintf("data \"terraform_remote_state\" \"db\" {\nbackend = \"s3\"\nconfig = {%s key = \"db/state\"\n}\n}\n"+
		"output \"read\" { value = data.terraform_remote_state.db.outputs.id }\n", box.S3.Settings(e.bucket)))
	e.run("apply --all --auto-approve", 0)
	e.happened("made db@default, made app@default")
	e = e.cloned()
	e.run("mv db pg", 0, "no longer depends on pg")
	e.run("apply --all --auto-approve", 1, "app/read.tf:1", "moves to pg", "pg/state")
	e.shell("sed -i.old s,db/state,pg/state, app/read.tf; rm app/*.old")
	e.run("plan --all --out ../plans", 0, "waits for the move of pg")
	e.run("apply app --auto-approve", 1, "has not been carried over")
	_, err := box.S3.Do(http.MethodPut, e.bucket+"/db/state.tflock", `{"ID": "abc", "Who": "other"}`)
	e.check(err)
	e.run("apply --plan ../plans", 1, "held by other")
	if keys := strings.Join(e.keys(), " "); strings.Contains(keys, "pg/") {
		t.Fatalf("the new place was written: %s", keys)
	}
	e.run("unlock pg --auto-approve", 0, "released")
	e.run("apply --plan ../plans", 0, "carried the state over")
	e.happened("")
}

func TestValidateNeedsNoBackend(t *testing.T) {
	onEachEngine(t, "s3", func(e estate) {
		e.unit("db", "")
		e.unit("app", "db")
		e.run("plan db", 0)
		e.shell(`printf 'iam_role = get_aws_account_id()\n' >>db/terragrunt.hcl; echo 'credentials = ["false"]' >>stackrun.hcl; sed -i.old 's,http://[0-9.:]*,http://127.0.0.1:1,' root.hcl`)
		e.run("validate", 0)
		e.write("db/bad.tf", `output "a" { value = var.lost_a }`)
		e.write("app/bad.tf", `output "b" { value = var.lost_b }`)
		e.run("validate", 1, "db/bad.tf:1", "lost_a", "app/bad.tf:1", "lost_b")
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
