package runner_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/runner"
)

// seeded has a producer, and a consumer with one instance keyed by its id.
func seeded(tr *tree, generation int) {
	tr.write("seed/terragrunt.hcl", "")
	tr.write("seed/main.tf", fmt.Sprintf(`
resource "terraform_data" "x" { triggers_replace = %d }
output "id" { value = terraform_data.x.id }`, generation))
	tr.write("plant/terragrunt.hcl", `
dependency "seed" { config_path = "../seed" }
inputs = { id = dependency.seed.outputs.id }`)
	tr.write("plant/main.tf", `
variable "id" { type = string }
resource "terraform_data" "x" { for_each = toset([var.id]) }
resource "terraform_data" "root" { triggers_replace = file("`+tr.dir+`/soil") }`)
	tr.write("soil", "")
}

// answering approves by turns, and keeps the questions.
func answering(asked *[]runner.Approval, answers ...bool) func(context.Context, runner.Approval) (bool, error) {
	return func(_ context.Context, a runner.Approval) (bool, error) {
		*asked = append(*asked, a)
		return len(*asked) <= len(answers) && answers[len(*asked)-1], nil
	}
}

func TestAsksOnceUnlessADestroyWasNotShown(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		seeded(tr, 1)
		var asked []runner.Approval
		_, err := tr.start(runner.Options{Command: runner.Apply, Approve: answering(&asked, false)}).Execute(t.Context())
		if !errors.Is(err, runner.ErrDeclined) {
			t.Fatalf("a refusal gave %v", err)
		}

		asked = nil
		report := tr.run(runner.Options{Command: runner.Apply, Approve: answering(&asked, true)})
		if tr.expect(report, "seed", runner.Applied).Add != 1 || tr.expect(report, "plant", runner.Applied).Add != 2 || len(asked) != 1 {
			t.Fatalf("asked %d times for %+v", len(asked), report.Units)
		}

		// The preview shows that the instance with the old id goes, but not the edit that is made while the question is open.
		seeded(tr, 2)
		asked = nil
		answer := answering(&asked, true, false)
		report = tr.run(runner.Options{Command: runner.Apply, Approve: func(ctx context.Context, a runner.Approval) (bool, error) {
			tr.write("soil", "other")
			return answer(ctx, a)
		}})
		tr.expect(report, "seed", runner.Applied)
		if tr.expect(report, "plant", runner.Failed).Destroy != 0 || len(asked) != 2 || !strings.HasSuffix(asked[1].Reason, "did not show: replace terraform_data.root") {
			t.Fatalf("asked %+v", asked)
		}

		asked = nil
		report = tr.run(runner.Options{Command: runner.Destroy, Approve: answering(&asked, true)})
		if tr.expect(report, "seed", runner.Destroyed).Destroy != 1 || len(asked) != 1 {
			t.Fatalf("asked %d times for %+v", len(asked), report.Units)
		}
	})
}

func TestAppliesThePlanThatWasShown(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		// The input differs at each evaluation, and the module is edited while the question is open.
		tr.write("u/terragrunt.hcl", `inputs = { v = uuid() }`)
		tr.write("u/main.tf", `
variable "v" {}
output "v" { value = var.v }`)
		var shown string
		report := tr.run(runner.Options{Command: runner.Apply, Approve: func(_ context.Context, a runner.Approval) (bool, error) {
			shown = a.Units[0].Diff
			tr.write("u/late.tf", `resource "terraform_data" "unseen" {}`)
			return true, nil
		}})
		outputs, err := tr.start(runner.Options{Command: runner.Plan}).Outputs(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if got := outputs["u"]["v"].AsString(); tr.expect(report, "u", runner.Applied).Add != 0 || !strings.Contains(shown, got) {
			t.Fatalf("applied %q and %+v after showing\n%s", got, report.Units[0].Changes, shown)
		}
	})
}

func TestAFailedPreviewChangesNothing(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		seeded(tr, 1)
		tr.write("broken/terragrunt.hcl", "")
		tr.write("broken/main.tf", `resource "terraform_data" "x" { nonsense = 1 }`)
		var asked []runner.Approval
		report := tr.run(runner.Options{Command: runner.Apply, Approve: answering(&asked, true)})
		tr.expect(report, "broken", runner.Failed)
		if tr.expect(report, "seed", runner.Planned); len(asked) != 0 {
			t.Fatalf("asked %+v", asked)
		}
	})
}

func TestADeletionThatThePreviewDidNotShowWaitsForTheDependents(t *testing.T) {
	onBothEngines(t, func(t *testing.T, tr *tree) {
		seeded(tr, 1)
		tr.write("plant/fruit.tf", `output "id" { value = terraform_data.root.id }`)
		tr.write("store/terragrunt.hcl", "dependency \"plant\" { config_path = \"../plant\" }\ninputs = { id = dependency.plant.outputs.id }")
		store := "variable \"id\" {}\nresource \"terraform_data\" \"x\" {\n  triggers_replace = var.id\n  lifecycle { prevent_destroy = %t }\n}"
		tr.write("store/main.tf", fmt.Sprintf(store, true))
		tr.run(runner.Options{Command: runner.Apply})
		apply := func(generation int) (report *runner.Report, asked []runner.Approval) {
			seeded(tr, generation)
			answer := answering(&asked, true, true, true)
			report = tr.run(runner.Options{Command: runner.Apply, Approve: func(ctx context.Context, a runner.Approval) (bool, error) {
				tr.write("soil", "other")
				return answer(ctx, a)
			}})
			return report, asked
		}
		report, _ := apply(2)
		if plant := tr.expect(report, "plant", runner.Failed); plant.RefusedBy != "dependent" || plant.Destroy != 0 {
			t.Fatalf("got %+v", plant)
		}

		// The plans that nobody has seen are no review.
		tr.write("store/main.tf", fmt.Sprintf(store, false))
		report, asked := apply(3)
		if tr.expect(report, "store", runner.Applied).Destroy != 1 || len(asked) != 3 {
			t.Fatalf("asked %+v", asked)
		}
	})
}
