package secrets

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/module"
)

// An Inflow says where secrets enter a unit.
type Inflow struct {
	module.Secrets
	Earlier module.Earlier
	// ShowState is the command that prints the old values.
	ShowState string
}

// An exposure is where they go in its module.
type exposure struct {
	*module.Exposure
	earlier   module.Earlier
	showState string
}

// Follow hides from now on what the secrets of a unit may reach in its module.
func (s *Set) Follow(in *Inflow, mod *module.Module) {
	earlier := in.Earlier
	if last := s.exposure.Load(); last != nil { // an apply takes the evidence out of the state, and its report is yet to come
		earlier.Blocks = slices.Compact(slices.Sorted(slices.Values(slices.Concat(earlier.Blocks, last.earlier.Blocks))))
		earlier.Missing = cmp.Or(earlier.Missing, last.earlier.Missing)
	}
	if e := mod.Exposure(in.Secrets); e.Any() || earlier.Unread || earlier.Missing != "" || len(earlier.Exposures)+len(earlier.Blocks) > 0 {
		s.exposure.Store(&exposure{e, earlier, in.ShowState})
	}
}

// Follows says whether secrets enter the unit, or did.
func (s *Set) Follows() bool { return s.exposure.Load() != nil }

// UnmarkedWays is that of [module.Exposure], for the unit as it is now.
func (s *Set) UnmarkedWays() []string {
	if f := s.exposure.Load(); f != nil {
		return f.UnmarkedWays()
	}
	return nil
}

// reachIn tells of a part of a resource, or for the address "" of the output whose name starts the path.
func reachIn(e *module.Exposure, address string, path []string) (module.Reach, []string) {
	if address == "" {
		return e.Output(path)
	}
	return e.Value(address, path)
}

// reaches says whether secrets do, or did.
func (f *exposure) reaches(address string, path ...string) bool {
	reach, _ := f.Value(address, path)
	return reach != module.Unreached || address != "" && f.reachBefore(address, path) != module.Unreached
}

const (
	identifier = `[\pL_][\pL\pN_-]*`
	anyKey     = `(?:\[(?:\d+|` + quotedString + `)\])?`
	// A resource's type has an underscore, which tells its address from a reference such as var.x["y"].
	resourceAddress = `(?:data\.)?[a-z][a-z0-9-]*_[\w-]+\.` + identifier + anyKey
	moduleAddress   = `module\.` + identifier + anyKey
	fullAddress     = `(?:` + moduleAddress + `\.)*(?:` + resourceAddress + `|` + moduleAddress + `)`
)

var (
	addressInText = regexp.MustCompile(`(?:^|[^\w.])` + fullAddress)
	// progressLine is such as `a_b.c: Refreshing state... [id=1]`.
	progressLine    = regexp.MustCompile(`(?m)^(` + fullAddress + `)(?: \(deposed[^)]*\))?: [^\[\n]*\[(\w+)=(.*?)(?:, \w+ elapsed)?(?:\]|$)$`)
	provisionerLine = regexp.MustCompile(`(?m)^(` + fullAddress + `):? \([\w-]+\): (.*)$`)
	// failedCommand is the detail of a provisioner's error.
	failedCommand = regexp.MustCompile(`(?s)running command\s+'(.*)':\s.*?Output:(.*)`)
)

// redact takes out of any text what the engine says of the values that secrets reach.
func (f *exposure) redact(text string) string {
	if strings.Contains(text, ": ") {
		text = maskLastGroup(text, progressLine, func(groups []string) bool {
			isOld := !strings.Contains(groups[0], ": Creation complete") && !strings.Contains(groups[0], ": Read complete")
			identifies := func(e *module.Exposure) bool { return e.Identifier(groups[1], groups[2]) }
			return isOld && (f.doubts() && f.mayTell(groups[3]) || f.before(groups[1], identifies)) || identifies(f.Exposure)
		})
		text = maskLastGroup(text, provisionerLine, func(groups []string) bool {
			// One that runs on destroy is given the old values.
			return f.Provisioners(groups[1]) || f.earlier.Missing != "" && f.ProvisionsOnDestroy(groups[1]) ||
				f.before(groups[1], func(e *module.Exposure) bool { return e.Provisioners(groups[1]) }) && !f.isMarkedNow(groups[1])
		})
	}
	if !strings.Contains(text, `["`) {
		return text
	}
	return addressInText.ReplaceAllStringFunc(text, func(match string) string {
		start := strings.IndexFunc(match, func(r rune) bool { return r >= 'a' && r <= 'z' })
		return match[:start] + f.withoutSecretKeys(match[start:])
	})
}

// maskLastGroup does so in each match that is secret.
func maskLastGroup(text string, pattern *regexp.Regexp, secret func(groups []string) bool) string {
	return pattern.ReplaceAllStringFunc(text, func(match string) string {
		if !secret(pattern.FindStringSubmatch(match)) {
			return match
		}
		at := pattern.FindStringSubmatchIndex(match)
		return match[:at[len(at)-2]] + Mask + match[at[len(at)-1]:]
	})
}

// withoutSecretKeys returns an address with a mask for each key that may be secret.
func (f *exposure) withoutSecretKeys(address string) string {
	var shown, block strings.Builder
	end := 0
	for _, key := range stringKey.FindAllStringIndex(address, -1) {
		shown.WriteString(address[end:key[0]])
		block.WriteString(address[end:key[0]])
		if f.Keys(block.String()) || f.wasKey(block.String(), address[key[0]+1:key[1]-1]) {
			shown.WriteString(`["` + Mask + `"]`)
		} else {
			shown.WriteString(address[key[0]:key[1]])
		}
		end = key[1]
	}
	return shown.String() + address[end:]
}

// shortestQuoted keeps words such as a region's name from being masked because a message has them.
const shortestQuoted = 12

// AddPlanned notes the values that a plan gives a resource, as JSON has them. Those that
// a secret may reach are masked once a message quotes them.
func (s *Set) AddPlanned(address string, values any) {
	f := s.exposure.Load()
	attributes, _ := values.(map[string]any)
	if f == nil {
		return
	}
	for name, value := range attributes {
		if value == nil || !f.reaches(address, name) {
			continue
		}
		s.mu.Lock()
		eachText(value, func(text string) {
			if len(text) >= shortestQuoted && len(text) <= longestEscaped {
				for _, form := range formsOf(text) {
					s.planned.insert(flatten(form).text)
				}
			}
		})
		s.mu.Unlock()
	}
}

// AddQuoted learns the secret values in the text of an apply's message about a resource.
func (s *Set) AddQuoted(address, message string) {
	f := s.exposure.Load()
	if f == nil {
		return
	}
	if parts := failedCommand.FindStringSubmatch(message); parts != nil && f.Provisioners(address) {
		s.Add(parts[1:]...)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	text := flatten(message).text
	for at := range len(text) {
		if length := s.planned.longest(text[at:], nil); length > 0 {
			s.values.insert(text[at : at+length])
		}
	}
}
