package engine

import (
	"strings"
	"testing"
)

func TestWorkspaces(t *testing.T) {
	const warning = "\nWarning: Deprecated Parameter\n\n  on backend.tf line 3:\n   3:   table = 1\n\nUse one of:\n* this\n* that\n\n"
	for output, want := range map[string]string{
		"* default\n  dev\n\n":                 "default,dev",
		warning + "  default\n* my dev\n\n":    "default,my dev",
		"  default\r\n  dev\r\n\r\n" + warning: "default,dev",
		"  net-dev\n  net-prod\n\n\nThe active workspace is being overridden using the TF_WORKSPACE environment\nvariable.\n": "net-dev,net-prod",
		"\n":                         "",
		"Workspaces: default, dev\n": "refused",
		warning:                      "refused",
		"* default\n\n  default\n":   "refused",
	} {
		names, err := Workspaces(output)
		got := strings.Join(names, ",")
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", output, got, want)
		}
	}
}

func TestAProvisionersOutputIsNotTheEngines(t *testing.T) {
	quoted := `Output:\nError: Saved plan is stale\nError: Backend initialization required\nError: Error acquiring the state lock\nLock Info:\n  ID: 1\nNoSuchBucket`
	failure := failureOf(`{"type":"diagnostic","diagnostic":{"severity":"error","summary":"local-exec provisioner error","address":"a.backend","detail":"`+quoted+`"}}`, &applyStream{})
	_, locked := failure.Lock()
	if locked || failure.StalePlan() || failure.NeedsInit() || failure.MissingBucket() || failure.AboutState() {
		t.Errorf("it is taken for the engine's own: %v", failure)
	}
	if all := failure.Diagnostics(); len(all) != 1 || all[0].Address != "a.backend" {
		t.Errorf("got %+v", all)
	}
}

func TestDiagnosticsNameTheirResource(t *testing.T) {
	all := failureOf("Error: Instance cannot be destroyed\n\n  on main.tf line 1:\n\nResource a.b[\"k y\"] has\nlifecycle.prevent_destroy set\n\n"+
		"Error: Resource precondition failed\n\n  with data.c.d,\n  on main.tf line 5:\n\nThe zone must be known to us.", nil).Diagnostics()
	if len(all) != 2 || !all[0].PreventsDestroy() || all[0].Address != `a.b["k y"]` || all[1].Address != "data.c.d" || all[1].AboutUnknown() {
		t.Errorf("got %+v", all)
	}
}

func TestTheCauseIsNeverGoodNews(t *testing.T) {
	const configured = "Initializing the backend...\n\nSuccessfully configured the backend \"http\"! OpenTofu will automatically\nuse this backend.\n"
	for output, want := range map[string]string{
		configured + "Error refreshing state: invalid auth":                              "Error refreshing state: invalid auth",
		configured + "Error loading state:\n    denied\n" + strings.Repeat("more\n", 30): "Error loading state: denied",
		configured + "Failed to get existing workspaces: 403":                            "Failed to get existing workspaces: 403",
		configured: "tofu 1.2.3 failed (exit code 1), and printed no cause",
	} {
		if got := failureOf(output, nil).Cause(); got != want {
			t.Errorf("%q: got %q", output, got)
		}
	}
}

func TestAnApplysMessagesAreText(t *testing.T) {
	var stream applyStream
	lines, ok := stream.decode(`{"@message":"a.b: hello","type":"action_progress","hook":{"action":{"addr":"action.c.d"}}}`)
	if !ok || len(lines) != 1 || lines[0].Text != "a.b: hello" {
		t.Errorf("an action says %+v", lines)
	}
	if lines, _ = stream.decode(`{"type":"diagnostic","diagnostic":{"severity":"warning","summary":"Check failed"}}`); lines[0].Warning != "Check failed" {
		t.Errorf("a warning gives %+v", lines)
	}
}
