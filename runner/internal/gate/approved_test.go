package gate

import (
	"testing"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

func TestAnApprovedPlanBindsEveryAddress(t *testing.T) {
	approved := Expected{"u": {{engine.Change{Address: `a.b["(sensitive)"]`, Action: engine.Create}, Digest(`a.b["x"]`)}}}
	for _, change := range changes("create a.new", "update a.kept", "replace a.renewed") {
		approved["u"] = append(approved["u"], Reviewed{Change: change})
	}
	for change, want := range map[string]Guard{
		"create a.new": "", "update a.renewed": "", "replace a.renewed": "", `create a.b["x"]`: "",
		"create a.other": ApprovedPlan, "update a.other": ApprovedPlan, "forget a.other": ApprovedPlan, `create a.b["y"]`: ApprovedPlan,
		"replace a.kept": ApprovedPlan, "delete a.renewed": ApprovedPlan,
	} {
		rules := Rules{Approved: approved, Expected: Expected{}, Unguarded: []string{"u"}}
		if got := guardOf(rules.Check(Plan{Unit: "u", Changes: changes(change)})); got != want {
			t.Errorf("%s: got %q, want %q", change, got, want)
		}
	}
	if got := guardOf(Rules{Approved: approved}.Check(Plan{Unit: "other", Changes: changes("create a.new")})); got != ApprovedPlan {
		t.Errorf("another unit: got %q", got)
	}
}
