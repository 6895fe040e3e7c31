package text

import (
	"slices"
	"testing"

	"github.com/stackrun/stackrun/runner"
)

func TestSeconds(t *testing.T) {
	for seconds, want := range map[float64]string{-1: "0.0s", 0.44: "0.4s", 9.96: "10s", 59.6: "1m00s", 185: "3m05s", 3720: "1h02m"} {
		if got := Seconds(seconds); got != want {
			t.Errorf("%v gives %q, want %q", seconds, got, want)
		}
	}
}

func TestControlCharactersAreSpelledOut(t *testing.T) {
	const typed = "\x1b[31mé\x1b[0m\t\u202e\r\nb\rc\n\n"
	if got, want := Block(typed), "é\t\\u202e\nb\\u000dc"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := Line("a\n\x1b"), `a\u000a\u001b`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestADashInAStringIsNoDeletion(t *testing.T) {
	var symbols []string
	for _, line := range PlanLines(`-/+ resource "a" "b" {
      ~ yaml = <<-EOT
            - kept
          - - dropped
        EOT
      + id = 1`) {
		symbols = append(symbols, line.Symbol)
	}
	if want := []string{"-/+", "~", "", "-", "", "+"}; !slices.Equal(symbols, want) {
		t.Errorf("got %q, want %q", symbols, want)
	}
}

func TestTotalsClaimOnlyWhatIsCertain(t *testing.T) {
	units := []runner.Result{{Status: runner.Applied, Add: 1, Counted: true}, {Status: runner.Failed, Destroy: 2, Counted: true}, {Status: runner.Planned, Add: 5, Counted: true}}
	if got, want := Resources(runner.Apply, units), "1 added, 0 changed, 2 destroyed; only planned: 5 to add, 0 to change, 0 to destroy"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := Resources(runner.Plan, []runner.Result{{Status: runner.Deferred}}); got != "" {
		t.Errorf("no counts sum to %q", got)
	}
}
