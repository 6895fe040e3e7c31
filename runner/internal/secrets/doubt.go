package secrets

// A state may have been made by code that cannot be read here: the clone is shallow or stale, the edit is long ago, or was
// never committed. So in a project that has secrets, the values that leave a state must be accounted for (vocabulary.go).
// An object is suspect if one is not, and may have been an argument. It then loses all its old values that are not,
// since its provider may have computed them from that one. Other objects stay as the engine shows them.

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/stackrun/stackrun/stack/module"
)

// Sources tell what accounts for a unit's old values. The functions are costly, and are called only when needed.
type Sources struct {
	// Command shows the unit's state.
	Command string
	// Given has the texts of its inputs and of its producers' outputs, less the secret ones.
	Given      func() []string
	HasSecrets func() bool
	// Spelled has the text of its files and its producers', today's and earlier. whole says that no history is missing.
	Spelled func() (own, producers []string, whole bool)
}

// A doubt is a unit's. It is safe for concurrent use.
type doubt struct {
	Sources
	// idle is the unit's exposure, which counts from when something is suspect.
	idle    *exposure
	present func() vocabulary
	all     func() spelling
	*findings
}

// A spelling has the words of all of a unit's files, and the names that they set or declare.
type spelling struct {
	words, names vocabulary
	whole        bool
}

// findings are what the unit's plans have shown so far.
type findings struct {
	mu sync.RWMutex
	// suspects has, by block, the words that the plan itself accounts for.
	suspects map[string][]vocabulary
	// keys are of instances, in quotes, and fields the keys of maps.
	keys, fields map[string]bool
}

func newDoubt(sources Sources, code *module.Module, last *doubt) *doubt {
	d := &doubt{Sources: sources, findings: &findings{suspects: map[string][]vocabulary{}, keys: map[string]bool{}, fields: map[string]bool{}}}
	if last != nil {
		d.findings = last.findings
	}
	d.present = sync.OnceValue(func() vocabulary {
		words := vocabulary{}
		for _, text := range code.Texts() {
			words.learn(text)
		}
		for _, text := range d.Given() {
			words.learnValue(text)
		}
		return words
	})
	d.all = sync.OnceValue(func() spelling {
		own, producers, whole := d.Spelled()
		all := spelling{vocabulary{}, vocabulary{}, whole}
		for _, text := range own {
			all.words.learn(text)
		}
		for _, text := range producers {
			all.words.learn(text)
		}
		for _, text := range append(code.Texts(), own...) {
			all.names.learnNames(text)
		}
		return all
	})
	return d
}

// doubts says whether a text may be a secret. It asks what costs least first.
func (d *doubt) doubts(text string, more ...vocabulary) bool {
	if accounted(text, more...) {
		return false
	}
	known := append([]vocabulary{d.present()}, more...)
	return !accounted(text, known...) && d.HasSecrets() && !accounted(text, append(known, d.all().words)...)
}

var anyInstanceKey = regexp.MustCompile(`\[(?:\d+|` + quotedString + `)\]`)

// blockOf is an address without its keys, which may be masked by now. For "" it is the output that starts the path.
func blockOf(address string, path []string) string {
	if address == "" && len(path) > 0 {
		return "output." + path[0]
	}
	return anyInstanceKey.ReplaceAllString(address, "")
}

// about returns the test for the old values of a suspect object, and nil for any other.
func (d *doubt) about(address string, path []string) func(text string) bool {
	if d == nil {
		return nil
	}
	d.mu.RLock()
	defer d.mu.RUnlock()
	if len(d.suspects) == 0 {
		return nil
	}
	shown, isSuspect := d.suspects[blockOf(address, path)]
	if !isSuspect {
		return nil
	}
	return func(text string) bool { return d.doubts(unquoted(text), shown...) }
}

// hides says whether a text is in doubt as a part of the object at an address.
func (d *doubt) hides(address, text string) bool {
	doubts := d.about(address, nil)
	return doubts != nil && doubts(text)
}

func (d *doubt) hasKey(quoted string) bool {
	if d == nil {
		return false
	}
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.keys[quoted]
}

func (d *doubt) hasField(name string) bool {
	if d == nil {
		return false
	}
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.fields[unquoted(name)]
}

func (d *doubt) hasFindings() bool {
	if d == nil {
		return false
	}
	d.mu.RLock()
	defer d.mu.RUnlock()
	return len(d.suspects) > 0
}

var (
	refreshLine = regexp.MustCompile(`(?m)^` + fullAddress + `(?: \(deposed[^)]*\))?: Refreshing state\.\.\..*$`)
	randomID    = regexp.MustCompile(`^(?:` + uuid + `|\d{15,19})$`)
)

// withoutRefreshed masks the keys and ids in doubt as an engine refreshes. No plan has told yet which of them leave.
func (d *doubt) withoutRefreshed(text string) string {
	if d == nil || !strings.Contains(text, ": Refreshing state...") {
		return text
	}
	return refreshLine.ReplaceAllStringFunc(text, func(line string) string {
		return maskLastGroup(d.withoutKeys(line), progressLine, func(groups []string) bool {
			return !randomID.MatchString(groups[3]) && !cloudName.MatchString(groups[3]) && d.doubts(groups[3])
		})
	})
}

func (d *doubt) withoutKeys(line string) string {
	return stringKey.ReplaceAllStringFunc(line, func(key string) string {
		if d.doubtsKey(key[1 : len(key)-1]) {
			return `["` + Mask + `"]`
		}
		return key
	})
}

func (d *doubt) doubtsKey(quoted string) bool {
	return !cloudName.MatchString(unquoted(quoted)) && d.doubts(unquoted(quoted))
}

// note says why old values are hidden, and how to see them.
func (d *doubt) note() string {
	note := "Old values that no file here accounts for are hidden, as other code may have made them from a secret. "
	if d.all().whole {
		note += "If this clone is behind, run `git fetch`. "
	} else {
		note += "A clone with the whole history hides fewer: `git fetch --unshallow`. "
	}
	return note + "To see them, run " + d.Command + "."
}

func unquoted(text string) string {
	if plain, err := strconv.Unquote(text); err == nil {
		return plain
	}
	return text
}
