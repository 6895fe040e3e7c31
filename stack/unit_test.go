package stack_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack"
)

func (tr tree) evaluate(dir string, r stack.Request) *stack.Config {
	tr.t.Helper()
	config, err := tr.only(dir).Evaluate(tr.t.Context(), r)
	tr.must(err)
	return config
}

func inputs(t *testing.T, config *stack.Config) string {
	t.Helper()
	return asJSON(t, cty.ObjectVal(config.Inputs))
}

func giving(outputs map[string]cty.Value) func(*stack.Dependency, stack.Mocks) (cty.Value, error) {
	return func(*stack.Dependency, stack.Mocks) (cty.Value, error) { return cty.ObjectVal(outputs), nil }
}

func TestOutputsMayBeUnknownOrSecret(t *testing.T) {
	tr := newTree(t, consumer+readsDB+`
inputs = {
  list  = ["known", dependency.db.outputs.id]
  token = "Bearer ${dependency.db.outputs.token}"
}
generate "late" {
  path      = "late.tf"
  if_exists = "overwrite"
  contents  = dependency.db.outputs.id
}
generate "secret" {
  path      = "secret.txt"
  if_exists = "overwrite"
  contents  = "token = ${dependency.db.outputs.token}"
}`)
	config := tr.evaluate("app", stack.Request{Outputs: giving(map[string]cty.Value{
		"id": cty.UnknownVal(cty.String), "token": cty.StringVal("hunter22").Mark(stack.Sensitive),
	})})
	equal(t, inputs(t, config), `{"list":["known","?"],"token":"Bearer hunter22"}`)
	equal(t, config.Inputs["token"].HasMark(stack.Sensitive), true)
	equal(t, config.Inputs["list"].ContainsMarked(), false)
	equal(t, fmt.Sprint(config.Unknown, config.Secrets, config.Generate[0].Sensitive), "[generate.late] [hunter22] true")
	equal(t, inputs(t, tr.evaluate("app", stack.Request{})), `{"list":["known","?"],"token":"?"}`)
}

func TestOutputsAreAskedForOnlyWhenNeeded(t *testing.T) {
	tr := newTree(t, "idle\n"+consumer+readsDB+`dependency "idle" { config_path = "../idle" }
inputs = { a = try(dependency.db.outputs.id, 0), b = dependency.db.outputs }`)
	asked := func(r stack.Request) (names string) {
		r.Outputs = func(d *stack.Dependency, _ stack.Mocks) (cty.Value, error) {
			names += d.Name + " "
			return cty.EmptyObjectVal, nil
		}
		tr.evaluate("app", r)
		return names
	}
	equal(t, asked(stack.Request{}), "db ")
	equal(t, asked(stack.Request{SkipInputs: true}), "")
	equal(t, asked(stack.Request{EveryDependency: true}), "db idle ")

	_, err := tr.only("app").Evaluate(t.Context(), stack.Request{
		Outputs: func(*stack.Dependency, stack.Mocks) (cty.Value, error) { return cty.NilVal, io.ErrClosedPipe },
	})
	equal(t, errors.Is(err, io.ErrClosedPipe), true) // try() does not hide it
}

func TestMockStrategies(t *testing.T) {
	real := map[string]cty.Value{"m": cty.ObjectVal(map[string]cty.Value{"real": cty.True}), "l": cty.EmptyTupleVal}
	for line, want := range map[string]string{
		"":                                     `{"l":[],"m":{"real":true}}`,
		"mock_outputs_merge_with_state = true": `{"extra":1,"l":[],"m":{"real":true}}`,
		`mock_outputs_merge_strategy_with_state = "shallow"`:       `{"extra":1,"l":[],"m":{"real":true}}`,
		`mock_outputs_merge_strategy_with_state = "deep_map_only"`: `{"extra":1,"l":[],"m":{"mock":true,"real":true}}`,
	} {
		tr := newTree(t, consumer+"inputs = dependency.db.outputs\ndependency \"db\" {\n  config_path = \"../db\"\n  mock_outputs = { m = { mock = true }, l = [1], extra = 1 }\n"+line+"\n}")
		equal(t, inputs(t, tr.evaluate("app", stack.Request{Outputs: func(_ *stack.Dependency, mocks stack.Mocks) (cty.Value, error) {
			return cty.ObjectVal(mocks.Merge(real)), nil
		}})), want)
	}
}

func TestEdges(t *testing.T) {
	const block = "dependency \"db\" {\n  config_path = %s\n  %s\n}\ninputs = { a = try(dependency.db.outputs.id, \"none\") }\n"
	for name, c := range map[string]struct{ unit, edges, input string }{
		"disabled":                 {fmt.Sprintf(block, `"../nowhere"`, "enabled = false"), "", `"none"`},
		"skipped":                  {fmt.Sprintf(block, `"../db"`, "skip_outputs = true"), "../db", `"none"`},
		"skipped and absent":       {fmt.Sprintf(block, `"../nowhere"`, "skip_outputs = true"), "", `"none"`},
		"for one command":          {fmt.Sprintf(block, `"../db"`, `enabled = get_terraform_command() == "apply"`), "../db", `"real"`},
		"from a program":           {fmt.Sprintf(block, `run_cmd("echo", "../db")`, ""), "../db", `"real"`},
		"include from a program":   {`include { path = run_cmd("echo", "../root.hcl") }` + "\n-- root.hcl --\n" + fmt.Sprintf(block, `"../db"`, ""), "../db", `"real"`},
		"another file, same state": {fmt.Sprintf(block, `"../db/other.hcl"`, "") + "-- db/other.hcl --\n", "../db", `"real"`},
		"another file and state":   {fmt.Sprintf(block, `"../db/other.hcl"`, "") + "-- db/other.hcl --\n" + oneState, "../db/other.hcl", `"real"`},
		"in a file that is read":   {"inputs = read_terragrunt_config(\"x.hcl\").inputs\n-- app/x.hcl --\n" + fmt.Sprintf(block, `"../db"`, ""), "../db", `"real"`},
		"read, and in a cycle": {"inputs = read_terragrunt_config(\"x.hcl\").locals\n-- app/x.hcl --\nlocals { a = 1 }\n" + readsDB +
			"-- db/terragrunt.hcl --\ndependencies { paths = [\"../app\"] }", "", "1"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newTree(t, consumer+c.unit).only("app")
			var producers []*stack.Unit
			for _, d := range u.Dependencies {
				producers = append(producers, d.Unit)
			}
			equal(t, paths(producers), c.edges)
			config, err := u.Evaluate(t.Context(), stack.Request{Command: "apply", Offline: true, Outputs: giving(map[string]cty.Value{"id": cty.StringVal("real")})})
			if err != nil {
				t.Fatal(err)
			}
			equal(t, asJSON(t, config.Inputs["a"]), c.input)
		})
	}
}

func TestProgramsRunOnceAndOnlyWhenNeeded(t *testing.T) {
	const unit = `inputs = {
  here   = [run_cmd("note", "here"), run_cmd("--terragrunt-quiet", "note", "here")]
  global = run_cmd("--terragrunt-global-cache", "note", "global")
  always = [run_cmd("--terragrunt-no-cache", "note", "always"), run_cmd("--terragrunt-no-cache", "note", "always")]
  id     = uuid()
}
`
	tr := newTree(t, "a\nb\n-- a/terragrunt.hcl --\n"+unit+"-- b/terragrunt.hcl --\n"+unit)
	tr.program("note", `echo $1 >>"`+tr.path("log")+`"`)
	s := tr.pick("", all)
	equal(t, len(s.Check(t.Context())), 0)
	config, err := s.Units[0].Evaluate(t.Context(), stack.Request{Offline: true})
	tr.must(err)
	equal(t, fmt.Sprint(config.Impure, config.Inputs["global"].IsKnown(), tr.read("log") == ""), "true false true")

	ids := make([]string, 4)
	var evaluations sync.WaitGroup
	for i := range ids {
		evaluations.Go(func() {
			if config, err := s.Units[i%2].Evaluate(t.Context(), stack.Request{}); err == nil {
				ids[i] = config.Inputs["id"].AsString()
			}
		})
	}
	evaluations.Wait()
	log := tr.read("log")
	equal(t, fmt.Sprint(strings.Count(log, "here"), strings.Count(log, "global"), strings.Count(log, "always")), "2 1 4")
	equal(t, ids[0] == ids[2] && ids[0] != ids[1], true) // a unit is applied with what it was planned with
}

func TestSopsValuesStaySecret(t *testing.T) {
	const decrypts = `yamldecode(sops_decrypt_file("${get_repo_root()}/secrets.yaml"))`
	tr := newTree(t, `
app
bad
-- secrets.yaml --
-- shared.hcl --
locals { secrets = `+decrypts+` }
-- app/terragrunt.hcl --
locals { shared = read_terragrunt_config("../shared.hcl").locals }
inputs = merge({ open = 1 }, { for name, value in local.shared.secrets : name => upper(value) })
-- bad/terragrunt.hcl --
inputs = { a = file(`+decrypts+`.password) }
-- live/terragrunt.stack.hcl --
`+component("unit", "u", "catalog", "values = { open = 1, password = "+decrypts+".password }")+`
-- catalog/terragrunt.hcl --
inputs = values
`)
	tr.program("sops", "echo 'password: hunter22'")
	config := tr.evaluate("app", stack.Request{})
	equal(t, inputs(t, config), `{"open":1,"password":"HUNTER22"}`)
	equal(t, config.Inputs["password"].HasMark(stack.Sensitive), true)

	_, err := tr.only("bad").Evaluate(t.Context(), stack.Request{})
	says(t, err, "terragrunt.hcl:1")
	equal(t, strings.Contains(err.Error(), "hunter22"), false)

	config, err = tr.pick("live", all).Units[0].Evaluate(t.Context(), stack.Request{})
	tr.must(err)
	equal(t, fmt.Sprint(config.Inputs["password"].IsMarked(), config.Inputs["open"].IsMarked()), "true false")
	info, err := os.Stat(tr.path("live/.terragrunt-stack/u/terragrunt.values.hcl"))
	tr.must(err)
	equal(t, info.Mode().Perm(), 0o600)
}

func TestConfig(t *testing.T) {
	tr := newTree(t, `u
-- u/terragrunt.hcl --
terraform {
  source = "git::https://example.invalid/m.git//sub?ref=v1"
  before_hook "on" {
    commands = ["apply"]
    execute  = ["echo", 1]
  }
  after_hook "off" {
    commands = ["apply"]
    execute  = []
    if       = false
  }
}
remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { bucket = "b", lock_table = "t", s3_bucket_tags = { a = 1 } }
}
errors {
  ignore "i" { ignorable_errors = ["a", "!b"] }
}
retryable_errors   = ["flaky"]
retry_max_attempts = 2
terraform_binary   = "./bin/tofu"
`)
	c := tr.evaluate("u", stack.Request{})
	equal(t, c.Source, stack.Source{Remote: "git::https://example.invalid/m.git?ref=v1", Subdir: "sub"})
	equal(t, fmt.Sprint(len(c.Hooks), c.Hooks[0].Execute, c.Ignores[0].Errors, c.Ignores[0].Except, c.Retries[0].Errors, c.Retries[0].MaxAttempts), "1 [echo 1] [a] [b] [flaky] 2")
	equal(t, c.Engine, tr.path("u/bin/tofu"))
	equal(t, c.Generate[0].Contents, `# Generated by Terragrunt. Sig: nIlQXj57tbuaRZEa
terraform {
  backend "s3" {
    bucket         = "b"
    dynamodb_table = "t"
  }
}
`)
}

func TestDataFilesAsPeopleSaveThem(t *testing.T) {
	const unit = "é u\n-- é u/terragrunt.hcl --\ninputs = merge(yamldecode(file(\"é.yaml\")), jsondecode(read_tfvars_file(\"x.tfvars.json\")))"
	tr := newTree(t, unit)
	tr.write("é u/é.yaml", "\uFEFFa: é\r\nb: |\r\n  x\r\n")
	tr.write("é u/x.tfvars.json", "\uFEFF{\r\n\"c\": \"ü\"}\r\n")
	equal(t, inputs(t, tr.evaluate("é u", stack.Request{})), `{"a":"é","b":"x\n","c":"ü"}`)

	for text, cause := range map[string]string{"\xff\xfea\x00": "UTF-16", "# caf\xe9\n": "UTF-8"} {
		tr.write("é u/terragrunt.hcl", text)
		_, err := tr.try("", all)
		says(t, err, "é u/terragrunt.hcl", cause)
	}
}

func TestVariablesOfTerragrunt(t *testing.T) {
	const unit = "u\n-- u/terragrunt.hcl --\nterraform { source = \"git::https://example.invalid/m.git//sub?ref=1\" }\n-- u/other.hcl --\nprevent_destroy = true\n"
	for setting, got := range map[string]func(tree, *stack.Config) bool{
		"TG_TF_PATH=terraform":        func(_ tree, c *stack.Config) bool { return c.Engine == "terraform" },
		"TERRAGRUNT_TFPATH=terraform": func(_ tree, c *stack.Config) bool { return c.Engine == "terraform" },
		"TG_DOWNLOAD_DIR=dl":          func(tr tree, c *stack.Config) bool { return c.DownloadDir == tr.path("dl") },
		"TG_CONFIG=other.hcl":         func(_ tree, c *stack.Config) bool { return c.PreventDestroy },
		"TG_IAM_ASSUME_ROLE=arn":      func(_ tree, c *stack.Config) bool { return c.Role.ARN == "arn" },
		"TG_SOURCE=/m":                func(_ tree, c *stack.Config) bool { return c.Source == stack.Source{Dir: "/m", Subdir: "sub"} },
		"TG_SOURCE_MAP=git::https://example.invalid/m.git=/m": func(_ tree, c *stack.Config) bool { return c.Source == stack.Source{Dir: "/m", Subdir: "sub"} },
	} {
		t.Run(setting, func(t *testing.T) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			tr := newTree(t, unit)
			config, err := tr.pick("", all).Units[0].Evaluate(t.Context(), stack.Request{})
			if tr.must(err); !got(tr, config) {
				t.Errorf("it has no effect on %+v", config)
			}
		})
	}
	for _, name := range []string{"TG_EXPERIMENT", "TG_FILTER", "TG_WORKING_DIR", "TG_FEATURE", "TG_IAM_ASSUME_ROLE_DURATION"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "x")
			_, err := newTree(t, unit).try("", all)
			says(t, err, name)
		})
	}
}

func TestFeatureOptionBeatsTheEnvironment(t *testing.T) {
	t.Setenv("TG_FEATURE", "on=false")
	tr := newTree(t, "u\n-- u/terragrunt.hcl --\nfeature \"on\" { default = false }\ninputs = { on = feature.on.value }")
	evaluate := func(value string) (*stack.Config, error) {
		p, err := stack.Open(tr.root, stack.Options{Features: map[string]string{"on": value}})
		tr.must(err)
		s, err := p.Select(t.Context(), all)
		tr.must(err)
		return s.Units[0].Evaluate(t.Context(), stack.Request{})
	}
	config, err := evaluate("true")
	tr.must(err)
	equal(t, inputs(t, config), `{"on":true}`)
	_, err = evaluate("maybe")
	says(t, err, "must be true or false")
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`inputs = { a = "${9e9999999}" }`:              "A number is out of range",
		`inputs = jsondecode("{\"a\": [1e-9999999]}")`: "A number is out of range",
		`terragrunt_version_constraint = ">= 1.3"`:     "another version of Terragrunt",
		`engine { source = "x" }`:                      "The engine block is not supported",
		`inputs = deep_merge({}, {})`:                  "experiment deep-merge",
		readsDB + `inputs = dependency.db.inputs`:      "dependency.db.inputs is not supported",
		`terragrunt_version_constraint = ">= 2"`:       "another version of Terragrunt",
		`terragrunt_version_constraint = "< 0.19"`:     "another version of Terragrunt",
	} {
		s, err := newTree(t, consumer+text).try("app", stack.Query{})
		if err == nil {
			err = s.Preflight(t.Context(), false).Err()
		}
		says(t, err, want)
	}
}

func TestARelativeRepositoryStartsAtTheUnit(t *testing.T) {
	tr := newTree(t, "-- app/terragrunt.hcl --\nterraform { source = \"git::../modules//app?ref=v1\" }\n")
	config, err := tr.only("app").Evaluate(t.Context(), stack.Request{})
	tr.must(err)
	equal(t, config.Source, stack.Source{Remote: "git::" + tr.path("modules") + "?ref=v1", Subdir: "app"})
}

func TestEmptyMembersOfABackendAreLeftOut(t *testing.T) {
	config := newTree(t, consumer+`remote_state {
  backend  = "s3"
  generate = { path = "b.tf", if_exists = "overwrite" }
  config = {
    profile                       = ""
    assume_role                   = { role_arn = "r", external_id = "", duration = null, tags = {}, policy_arns = [] }
    assume_role_with_web_identity = { role_arn = "w", session_name = "" }
  }
  encryption = { key_provider = "aws_kms", kms_key_id = "k", region = "" }
}`).evaluate("app", stack.Request{})
	text := strings.Join(strings.Fields(config.Generate[0].Contents), " ")
	for _, want := range []string{`assume_role = { role_arn = "r" }`, `identity = { role_arn = "w" }`, `profile = ""`, `"default" { kms_key_id = "k" }`} {
		if !strings.Contains(text, want) {
			t.Errorf("%s is not in %s", want, text)
		}
	}
}

func TestTheNewestLanguageIsAllowed(t *testing.T) {
	tr := newTree(t, consumer+"terragrunt_version_constraint = \"~> 1.2.3\"\ninputs = { large = 1e4096 > 1e-4096 }")
	equal(t, inputs(t, tr.evaluate("app", stack.Request{})), `{"large":true}`)
}
