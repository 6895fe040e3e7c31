package secrets_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestOldValuesGoWhereASecretIsUnmarked(t *testing.T) {
	const head = `  # a_b.free["k"] will be updated in-place
  ~ resource "a_b" "free" {
`
	const plan = head + `      ~ count  = 2 -> 3
      - gone   = "SECRET" -> null
      ~ json   = jsonencode(
          ~ {
              ~ a = "SECRET -> x" -> "new"
              - b = {
                  - SECRET = 1
                }
            }
        )
      ~ list   = [
          - "SECRET",
          - 123456,
            "kept",
          + "new",
        ]
        name   = "kept"
      ~ on     = true -> false
      ~ text   = <<-EOT # forces replacement
            - kept
          - SECRET
          + - new
        EOT
      ~ unsure = <<-EOT
            SECRET
        EOT -> (known after apply)

      - rule {
          - token = "SECRET" -> null
        }
    }`
	const want = head + `      ~ count  = 2 -> 3
      - gone   = "(sensitive)" -> null
      ~ json   = jsonencode(
          ~ {
              ~ a = "(sensitive)" -> "new"
              - b = (sensitive)
            }
        )
      ~ list   = [
          - "(sensitive)",
          - (sensitive),
            "kept",
          + "new",
        ]
        name   = "kept"
      ~ on     = true -> false
      ~ text   = <<-EOT # forces replacement
            - kept
          - (sensitive)
          + - new
        EOT
      ~ unsure = (sensitive) -> (known after apply)

      - rule {
          - token = "(sensitive)" -> null
        }
    }

Values that a secret may reach are hidden. To see more, add ` + "`sensitive = true`" + ` to the variable "pw".`
	set := following(t, false)
	for _, text := range []string{plan, want} { // a saved plan is hidden again
		if diff := cmp.Diff(want, set.HidePlan(text)); diff != "" {
			t.Error(diff)
		}
	}
}
