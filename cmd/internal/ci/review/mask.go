package review

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/runner"
)

// minSecret keeps a value such as "true" from blanking ordinary words.
const minSecret = 8

var (
	secretName = regexp.MustCompile(`(?i)token|secret|passw|passphrase|credential|private|webhook|connection_?string|(^|_)(key|pass|pwd|pat|dsn)(_|$)|apikey`)
	// quotedString is one of JSON or HCL, with what follows it if it is a key.
	quotedString = regexp.MustCompile(`("(?:[^"\\]|\\.)*")(\s*[:=])?`)
	urlPassword  = regexp.MustCompile(`://[^/:@\s]*:([^/\s]+)@`)
)

// Mask blanks, in a report, the secrets among the variables. A CI system masks
// its secrets in logs, but not in a comment or an artifact, and a module need not
// have marked them as sensitive.
func Mask(report *runner.Report, environ []string) {
	mask := maskOf(environ).Replace
	report.Error = mask(report.Error)
	for i := range report.Units {
		unit := &report.Units[i]
		unit.Diff, unit.Error, unit.Reason = mask(unit.Diff), mask(unit.Error), mask(unit.Reason)
		for j := range unit.Policies {
			unit.Policies[j].Output = mask(unit.Policies[j].Output)
		}
		// An address holds the key of its for_each.
		for _, changes := range [][]runner.Change{unit.Changes, unit.NotDone, unit.Unapplied} {
			for j := range changes {
				changes[j] = changes[j].Masked(mask)
			}
		}
		for j := range unit.MetaTargets {
			unit.MetaTargets[j] = mask(unit.MetaTargets[j])
		}
	}
}

func maskOf(environ []string) *strings.Replacer {
	var secrets []string
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		for _, secret := range secretsIn(name, value) {
			for _, part := range append(strings.Split(secret, "\n"), secret) {
				if part = strings.TrimSpace(part); len(part) >= minSecret {
					quoted := strconv.Quote(part) // as a plan prints it
					secrets = append(secrets, part, quoted[1:len(quoted)-1])
				}
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, "***")
	}
	return strings.NewReplacer(pairs...)
}

// secretsIn returns the passwords of a variable's URLs and, if its name says that it is
// secret, its value and the strings in that: a plan prints a map or JSON piece by piece.
func secretsIn(name, value string) []string {
	var secrets []string
	for _, match := range urlPassword.FindAllStringSubmatch(value, -1) {
		decoded, _ := url.PathUnescape(match[1]) // or else it is as written
		secrets = append(secrets, match[1], decoded)
	}
	if name == "PWD" || !secretName.MatchString(name) {
		return secrets
	}
	for _, match := range quotedString.FindAllStringSubmatch(value, -1) {
		var text string
		if match[2] == "" && json.Unmarshal([]byte(match[1]), &text) == nil {
			secrets = append(secrets, text)
		}
	}
	return append(secrets, value)
}
