package args

import (
	"slices"
	"strings"
	"testing"
)

func equal(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPlanAndApplyGetTheirOwnFlags(t *testing.T) {
	flags, err := ForRun([]string{"-var", "a=b c", "--target=x.y", "-auto-approve", "-lock-timeout", "1m", "-out=p",
		"-compact-warnings", "-suppress-forget-errors", "-backup", "-", "-newer"})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, flags.ForPlan(), "-var=a=b c", "-target=x.y", "-lock-timeout=1m", "-compact-warnings", "-newer")
	equal(t, flags.ForApply(), "-lock-timeout=1m", "-suppress-forget-errors", "-backup=-")
	if !flags.Partial() || flags.Without("target").Partial() {
		t.Error("only -target makes these partial")
	}
	for _, refused := range []string{"plan.tfplan", "-var", "-json", "-destroy"} {
		if _, err := ForRun([]string{refused}); err == nil || !strings.Contains(err.Error(), refused) {
			t.Errorf("%s: got %v", refused, err)
		}
	}
}

func TestCutKeepsTheSpellingOfTheRest(t *testing.T) {
	taken, rest := Cut([]string{"--var", "a=1", "-target", "-var", "address", "-", "-var=b=2"}, Named("var"))
	equal(t, taken.Words(), "-var=a=1", "-var=b=2")
	equal(t, rest, "-target", "-var", "address", "-")
}

func TestFromEnv(t *testing.T) {
	env := map[string]string{"TF_CLI_ARGS": "-parallelism 3 -var 'a=b c'", "TF_CLI_ARGS_plan": "-var=a=own", "TF_CLI_ARGS_state_list": "-id=x", "TF_CLI_ARGS_show": "'"}
	for command, want := range map[string][]string{
		"plan":       {"-var=a=own", "-parallelism", "3", "-var", "a=b c"},
		"init":       {"-var", "a=b c"},
		"state list": {"-id=x", "-parallelism", "3", "-var", "a=b c"},
	} {
		got, _ := FromEnv(env, command)
		equal(t, got, want...)
	}
	if _, err := FromEnv(env, "show"); err == nil || !strings.Contains(err.Error(), "TF_CLI_ARGS_show") {
		t.Errorf("an open quote: got %v", err)
	}
}
