package providers

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

const thing = `resource "probe_thing" "a" {}` + "\n"

func planJSON(text string) (plan map[string]any) {
	check(json.Unmarshal([]byte(text), &plan))
	delete(plan, "timestamp")
	delete(plan, "relevant_attributes") // in no fixed order
	return plan
}

func TestRealProvidersGiveThePlainEnginesResults(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		u := m.unit(`
terraform {
  required_providers {
    time = { source = "hashicorp/time" }
  }
}
resource "random_pet" "name" {}
resource "tls_private_key" "key" { algorithm = "ED25519" }
data "tls_public_key" "key" { private_key_pem = tls_private_key.key.private_key_pem }
ephemeral "random_password" "once" { length = 8 }
output "year" { value = provider::time::rfc3339_parse("2020-01-02T03:04:05Z").year }
output "algorithm" { value = data.tls_public_key.key.algorithm }`)
		u.served(Validate)
		u.served(Plan)
		got := planJSON(u.served(Show))
		u.served(Apply)
		m.contains(u.served(State), "2020", "ED25519")
		if out, err := u.plain(Plan, "-detailed-exitcode"); err != nil {
			m.Fatalf("%v\n%s", err, out)
		}
		check(os.Remove(u.path("terraform.tfstate")))
		must(u.plain(Plan))
		if diff := cmp.Diff(planJSON(must(u.plain(Show))), got); diff != "" {
			m.Errorf("the plan differs (-plain +proxy):\n%s", diff)
		}
	})
}

func TestFewStarts(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		u := m.unit(thing)
		u.served(Plan)
		m.counts(2, 1)
		m.nextRun()
		u.served(Plan)
		m.counts(1, 0)
		u.served(Show)
		u.served(State)
		m.counts(0, 0)
		u.served(Apply)
		m.counts(1, 0)
		m.service.Warm(m.Context(), u.session, u.module())
		m.counts(1, 0)
		u.served(Show)
		u.served(Plan)
		m.counts(0, 0)
	})
}

func TestEachConfigurationHasItsOwnProcess(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		code := thing + `
provider "probe" {
  alias = "b"
  name  = "second"
}
provider "probe" {
  alias = "twin"
  name  = "second"
}
resource "probe_thing" "b" { provider = probe.b }
resource "probe_thing" "twin" { provider = probe.twin }
output "seen" { value = "${probe_thing.a.seen}, ${probe_thing.b.seen}, ${probe_thing.twin.seen}" }`
		u := m.unit(code)
		u.session.Env["PROBE_VALUE"] = "old"
		m.service.Warm(m.Context(), u.session, u.module()) // leaves a spare, which must not serve another environment
		u.session.Env["PROBE_VALUE"] = "new"
		m.contains(u.applied(), "default new a únit, second new a únit, second new a únit")
	})
}

func TestAPhaseEndsBeforeTheNextIsConfigured(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		m.env["PROBE_EXCLUSIVE"] = "1"
		u := m.unit(thing)
		u.applied()
		u.applied("-destroy")
	})
}

func TestProviderThatMustBeAskedForItsSchema(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		m.env["PROBE_STRICT"] = "1"
		m.unit(thing).applied()
	})
}

func TestErrorsAreThePlainEngines(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		u := m.unit(`resource "probe_thinq" "a" {}`)
		m.contains(u.planFailsAsPlain(), `"probe_thing"`)
		u.write(`data "probe_other" "a" {}`)
		m.contains(u.planFailsAsPlain(), "Did you intend")
		if u.runs != 1 {
			m.Errorf("the plan ran %d times", u.runs)
		}
	})
}

func TestTypeThatOnlyTheStateHas(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		u := m.unit(thing + `resource "probe_other" "old" {}`)
		u.applied()
		state := u.read("terraform.tfstate")
		u.write(thing)
		u.explained("only the state has probe_other", Plan, "-target=probe_thing.a")
		m.contains(u.explained("only the state has probe_other", Plan), "0 to add, 0 to change, 1 to destroy")

		// The plan alone tells another checkout what it needs.
		m.nextRun()
		other := m.unit(thing)
		check(os.WriteFile(other.path("plan"), []byte(u.read("plan")), 0o600))
		check(os.WriteFile(other.path("terraform.tfstate"), []byte(state), 0o600))
		other.served(Show)
		m.contains(other.served(Apply), "1 destroyed")
	})
}

func TestEncryptedPlan(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "tofu")
	m.env["TF_ENCRYPTION"] = `
key_provider "pbkdf2" "k" {
  passphrase = "a phrase that is long enough"
  iterations = 200000
}
method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
plan { method = method.aes_gcm.m }`
	u := m.unit(thing + `resource "probe_other" "old" {}`)
	u.applied()
	u.write(thing)
	u.explained("only the state has", Plan)
	m.contains(u.explained("the plan may have a type", Show), `"delete"`)
	m.contains(u.served(Apply), "1 destroyed")
}

func TestSchemaThatDependsOnTheEnvironment(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		u := m.unit(`provider "probe" {}` + "\n" + thing)
		delete(u.session.Env, "PROBE_TOKEN")
		u.planFailsAsPlain()
		u.session.Env["PROBE_TOKEN"] = "set"
		u.served(Plan)
		m.nextRun()
		u.served(Plan)
		delete(u.session.Env, "PROBE_TOKEN")
		m.contains(u.planFailsAsPlain(), "token")
	})
}

func TestSchemaThatDiffersWithoutFailingAPlan(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		u := m.unit(`resource "probe_thing" "a" { do = "something" }`)
		u.session.Env["PROBE_DISCREET"] = "false"
		m.contains(u.served(Plan), `"something"`)
		m.nextRun()
		u.session.Env["PROBE_DISCREET"] = "true"
		m.contains(u.served(Plan), "(sensitive value)")
		u.wrap("export PROBE_DISCREET=false")
		m.contains(must(u.try(Plan)), `"something"`)
		u.wrap("export PROBE_DISCREET=true")
		m.contains(must(u.try(Plan)), "(sensitive value)")
	})
}

func TestSchemaThatIsNotKnownToBeCompiledInIsAlwaysTheProviders(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		installProbe(filepath.Join(m.env["HOME"], "mirror"), "other", "of another maker")
		u := m.bare("")
		code := strings.Replace(needsProbe, "/test/", "/other/", 1) + `resource "probe_thing" "a" { do = "something" }`
		check(os.WriteFile(u.path("main.tf"), []byte(code), 0o644))
		must(u.init())
		m.contains(u.served(Plan), `"something"`)
		check(os.WriteFile(u.path("discreet"), nil, 0o644))
		m.contains(u.served(Plan), "(sensitive value)")
		if diff := cmp.Diff(planJSON(must(u.plain(Show))), planJSON(u.served(Show))); diff != "" {
			m.Errorf("the plan differs (-plain +proxy):\n%s", diff)
		}
		m.contains(u.served(Apply), "1 added")

		m.nextRun()
		u.wrap("export PROBE_$$=set")
		m.contains(must(u.try(Plan, "-destroy")), "(sensitive value)")
		if u.runs != 1 && runtime.GOOS == "linux" {
			m.Errorf("the wrapper ran %d times", u.runs)
		}
	})
}

func TestStepsThatRunThePlainWay(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "tofu")
	u := m.unit(thing)
	for name, value := range map[string]string{"TF_REATTACH_PROVIDERS": "{}", "TF_LOG": "error"} {
		u.session.Env[name] = value
		u.explained(name+" is set", Validate)
		delete(u.session.Env, name)
	}

	u.explained("could not be repeated", Plan, "-generate-config-out=generated.tf")

	u.session.Env["PROBE_BROKEN"] = "1"
	u.explained("ended as it started", Plan) // for its schema
	delete(u.session.Env, "PROBE_BROKEN")
	u.served(Plan)
	u.session.Env["PROBE_BROKEN"] = "1"
	u.explained("ended as it started", Plan) // for the engine
	delete(u.session.Env, "PROBE_BROKEN")

	u.write(thing + `terraform {
  backend "remote" {}
}`)
	u.explained("remotely", Validate)

	u.write(`resource "probe_thing" "a" {
  provisioner "local-exec" { command = "echo \"[$TF_REATTACH_PROVIDERS]\" >inherited" }
}`)
	u.served(Plan)
	u.explained("local-exec", Apply)
	if got := strings.TrimSpace(u.read("inherited")); got != "[]" {
		t.Errorf("the provisioner got %s", got)
	}

	check(os.WriteFile(u.path("cli.tfrc"), []byte("provider_installation {\n  dev_overrides {}\n}\n"), 0o600))
	u.session.Env["TF_CLI_CONFIG_FILE"] = "cli.tfrc"
	u.explained("dev_overrides", Validate)
}

func TestPlanTextIsServed(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "tofu")
	u := m.unit(thing)
	u.served(Plan)
	m.counts(2, 1)
	check(os.Rename(u.path("plan"), u.path("saved.tfplan")))
	d := Driver{Session: u.session, Service: m.service, Module: u.module(), Explain: func(reason string) { t.Error(reason) }}
	m.contains(must(engine.PlanText(t.Context(), d, "saved.tfplan", nil)), "probe_thing.a will be created")
	m.counts(0, 0)
}
