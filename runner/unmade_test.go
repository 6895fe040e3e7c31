package runner_test

import (
	"context"
	"testing"

	"github.com/stackrun/stackrun/runner"
)

func TestASplitInANewAccountIsAppliedAfterOneQuestion(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		for _, name := range []string{"app", "db"} {
			tr.write(name+"/main.tf", "terraform {\n backend \"local\" {}\n}\nresource \"terraform_data\" \""+name+"\" {}")
		}
		tr.write("stackrun.hcl", "moved {\n from = \"app\"\n to = \"db\"\n resources = { \"terraform_data.db\" = \"terraform_data.db\" }\n}\n")
		tr.expect(tr.run(runner.Options{Command: runner.Plan}), "app", runner.Planned)
		asked := 0
		report := tr.run(runner.Options{Command: runner.Apply, Approve: func(context.Context, runner.Approval) (bool, error) {
			asked++
			return true, nil
		}})
		tr.expect(report, "app", runner.Applied)
		tr.expect(report, "db", runner.Applied)
		if asked != 1 {
			t.Errorf("it has asked %d times", asked)
		}
	})
}
