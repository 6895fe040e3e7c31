package secrets_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAProvidersMessageKeepsOnlyWordsThatAreNoData(t *testing.T) {
	const text = `Warning: The value TERKES is deprecated

  with a_b.x,
  on main.tf line 3, in resource "a_b" "x":
   3:   user_data = var.pw

Error: creating gadget (TERKES-1): StatusCode: 403, AccessDenied: user_data "X E R" is too long

  with a_b.x,
  on main.tf line 3, in resource "a_b" "x":

The server said:
Error: TERKES2 was rejected

Error: Zebras are unreached

  with a_b.free["k"],
  on main.tf line 9, in resource "a_b" "free":
`
	want := strings.NewReplacer("gadget (TERKES-1)", "(sensitive) ((sensitive))", "TERKES2", "(sensitive)", "TERKES", "(sensitive)", "X E R", "(sensitive)", "said", "(sensitive)").Replace(text)
	set := following(t, false)
	set.AddMessages(text)
	if diff := cmp.Diff(want, set.Redact(text)); diff != "" {
		t.Error(diff)
	}
	if got := set.Redact("app: The value TERKES\n  is deprecated"); strings.Contains(got, "TERKES") {
		t.Errorf("repeated elsewhere: %s", got)
	}
}
