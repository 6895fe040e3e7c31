package review

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/runner"
)

// minSecret keeps a value such as "true" from blanking ordinary words.
const minSecret = 8

var secretName = regexp.MustCompile(`(?i)token|secret|passw|passphrase|credential|private|(^|_)(key|pass|pwd|pat)(_|$)|apikey`)

// Mask blanks, in a report, the values of the variables whose names say that they
// are secret. A CI system masks its secrets in logs, but not in a comment or an
// artifact, and a module need not have marked them as sensitive.
func Mask(report *runner.Report, environ []string) {
	var secrets []string
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if name == "PWD" || !secretName.MatchString(name) {
			continue
		}
		for _, part := range append(strings.Split(value, "\n"), value) {
			if part = strings.TrimSpace(part); len(part) >= minSecret {
				quoted := strconv.Quote(part) // as a plan prints it
				secrets = append(secrets, part, quoted[1:len(quoted)-1])
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, "***")
	}
	mask := strings.NewReplacer(pairs...).Replace
	report.Error = mask(report.Error)
	for i := range report.Units {
		unit := &report.Units[i]
		unit.Diff, unit.Error, unit.Reason = mask(unit.Diff), mask(unit.Error), mask(unit.Reason)
		for j := range unit.Policies {
			unit.Policies[j].Output = mask(unit.Policies[j].Output)
		}
	}
}
