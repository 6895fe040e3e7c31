package saved

import (
	"strings"
	"testing"
)

func TestWithoutVariables(t *testing.T) {
	for args, want := range map[string]string{
		"-var token=a=b -var size=1":            "-var size=1",
		"-var=token=a --var=token=b -lock=true": "-lock=true",
		"--var token=a -var=tokens=b":           "-var=tokens=b",
		"-var-file token -var":                  "-var-file token -var",
	} {
		if got := strings.Join(withoutVariables(strings.Fields(args), []string{"token"}), " "); got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}
