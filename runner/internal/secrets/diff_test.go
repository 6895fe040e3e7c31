package secrets_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/secrets"
	"github.com/stackrun/stackrun/stack/module"
)

const flowingModule = `
variable "pw" {}
resource "a_b" "x" {
  size = "large"
  data = base64encode(var.pw)
  tags = { team = "web", token = var.pw }
  rule {
    name  = "public"
    token = var.pw
  }
  dynamic "env" {
    for_each = [var.pw]
    content { value = env.value }
  }
  provisioner "local-exec" { command = "echo ${self.data}" }
}
resource "a_b" "keyed" { for_each = toset([md5(var.pw)]) }
resource "a_b" "free" { for_each = toset(["k"]) }
output "arn" { value = a_b.x.arn }
output "size" { value = a_b.x.size }
`

func following(t *testing.T, dropped bool) *secrets.Set {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.tf"), []byte(flowingModule), 0o600); err != nil {
		t.Fatal(err)
	}
	mod, err := module.Open(dir, "", false)
	if err != nil {
		t.Fatal(err)
	}
	set := new(secrets.Set).For("u")
	set.Follow(&secrets.Inflow{Earlier: module.Earlier{Unread: dropped}, Secrets: module.Secrets{Variables: map[string]cty.Value{"pw": cty.DynamicVal.Mark("secret")}}}, mod)
	return set
}

func TestAPlanLosesWhatSecretsReach(t *testing.T) {
	const plan = `  # a_b.x must be replaced
-/+ resource "a_b" "x" {
      ~ arn  = "S" -> (known after apply)
      ~ data = <<-EOT # forces replacement
          - S

            EOT
          + S
        EOT
      ~ size = "small" -> "large"
      ~ tags = {
          - "former" = "S" -> null
          ~ "team"   = "db" -> "web"
          ~ "token"  = 1234 -> "S"
        }
        # (1 unchanged attribute hidden)

      + env {
          + value = "S"
        }

      ~ rule {
            name  = "public"
          ~ token = {
              - S = 1
            } -> [
              + "S",
            ]
        }
    }

  # a_b.gone["S"] will be destroyed
  # (because key ["S"] is not in for_each map)
  - resource "a_b" "gone" {
      - list = [
          - "S",
        ] -> null
    }

Changes to Outputs:
  ~ arn  = "S" -> (known after apply)
  + size = "large"`
	const want = `  # a_b.x must be replaced
-/+ resource "a_b" "x" {
      ~ arn  = "(sensitive)" -> (known after apply)
      ~ data = (sensitive) # forces replacement
      ~ size = "(sensitive)" -> "large"
      ~ tags = {
          - "former" = "(sensitive)" -> null
          ~ "team"   = "db" -> "web"
          ~ "token"  = (sensitive) -> "(sensitive)"
        }
        # (1 unchanged attribute hidden)

      + env { (sensitive) }

      ~ rule {
            name  = "public"
          ~ token = (sensitive)
        }
    }

  # a_b.gone["(sensitive)"] will be destroyed
  # (because key ["(sensitive)"] is not in for_each map)
  - resource "a_b" "gone" {
      - list = (sensitive) -> null
    }

Changes to Outputs:
  ~ arn  = "(sensitive)" -> (known after apply)
  + size = "large"

Values that a secret may reach are hidden. To see more, add ` + "`sensitive = true`" + ` to the variable "pw".`
	set := following(t, false)
	if diff := cmp.Diff(want, set.Redact(set.HidePlan(plan))); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(want, set.HidePlan(want)); diff != "" {
		t.Errorf("a saved plan changes: %s", diff)
	}
	dropping := following(t, true)
	if got := dropping.Redact(dropping.HidePlan(plan)); strings.Contains(got, "small") || strings.Contains(got, `"S"`) || !strings.Contains(got, `+ size = "large"`) {
		t.Errorf("with a dropped secret:\n%s", got)
	}
	if got := new(secrets.Set).HideUnread(plan + "\n(sensitive value)"); strings.Contains(got, "large") || !strings.Contains(got, "forces replacement") {
		t.Errorf("of a failed plan:\n%s", got)
	}
}

func TestMessagesLoseWhatSecretsReach(t *testing.T) {
	set := following(t, false)
	set.AddPlanned("a_b.x", map[string]any{"data": "a-reached-value", "size": "an-unreached-value"})
	set.AddQuoted("a_b.x", "refused a-reached-value and an-unreached-value")
	for text, want := range map[string]string{
		`a_b.x: Refreshing state... [id=S]S]`:                  `a_b.x: Refreshing state... [id=(sensitive)]`,
		`a_b.x: Still destroying... [id=S, 10s elapsed]`:       `a_b.x: Still destroying... [id=(sensitive), 10s elapsed]`,
		`a_b.free["k"]: Refreshing state... [id=1]`:            `a_b.free["k"]: Refreshing state... [id=1]`,
		`a_b.free["k"]: Destroying... [id=former]`:             `a_b.free["k"]: Destroying... [id=(sensitive)]`,
		`a_b.free["k"]: Creation complete after 0s [id=fresh]`: `a_b.free["k"]: Creation complete after 0s [id=fresh]`,
		`a_b.x (local-exec): S`:                                `a_b.x (local-exec): (sensitive)`,
		`a_b.free["k"] (local-exec): done`:                     `a_b.free["k"] (local-exec): done`,
		`delete a_b.keyed["S"], a_b.free["k"]`:                 `delete a_b.keyed["(sensitive)"], a_b.free["k"]`,
		`  4: x = var.my_map["k"]`:                             `  4: x = var.my_map["k"]`,
		`    │ local.url is "S"`:                               `    │ local.url is (sensitive)`,
		`a-reached-value an-unreached-value`:                   `(sensitive) an-unreached-value`,
	} {
		if got := set.Redact(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWhatAPlanMarksIsMaskedInItsUnitAlone(t *testing.T) {
	var run secrets.Set
	var value, marks any
	long := strings.Repeat("0123456789", 500)
	_ = json.Unmarshal([]byte(`{"in": [{"a": "marked", "b": "open"}], "long": "<`+long+`\"end-of-the-text"}`), &value)
	_ = json.Unmarshal([]byte(`{"in": [{"a": true}], "long": true}`), &marks)
	run.Add("of-the-run")
	run.For("u").AddSensitive(value, marks)
	const text = "marked open of-the-run"
	if got := run.For("u").Redact(text + " " + long + `\"end-of-the-text`); got != `(sensitive) open (sensitive) (sensitive)\"(sensitive)` {
		t.Errorf("in the unit: %.100s", got)
	}
	if got := run.For("other").Redact(text); got != "marked open (sensitive)" {
		t.Errorf("in another: %s", got)
	}
}
