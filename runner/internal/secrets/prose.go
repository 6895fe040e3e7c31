package secrets

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/module"
)

// A provider may quote what it was given in any form, and a plan that fails tells no values. So of a message about
// a resource that an unmarked secret reaches, only those words stay that are known to be no data: the usual words
// of errors, and those of the code that it shows. That mostly leaves the cause, also in a CI job's log.

var (
	messageTarget = regexp.MustCompile(`(?m)^(?:│ )?  with (.+),$`)
	// messageFrame is a line of a message that is the engine's own: the address, the place, the code, or a value in that.
	messageFrame = regexp.MustCompile(`(?m)^(?:│ )?(?:  with .+,$|  on .+ line \d+| *\d+: | +[│├]|\(and .* similar warnings? elsewhere\))`)
	messageEnd   = regexp.MustCompile(`(?m)^(?:─|╵|  # \S+ (?:will|must) be |Saved the plan to: |Plan: \d|No changes\.|Changes to Outputs:|\w+ used the selected providers)`)
	// quotesArgument starts an engine's own message that may quote a value in the midst of an expression.
	quotesArgument = regexp.MustCompile(`^(?:│ )?Error: (?:Invalid function argument|Error in function call|Duplicate object key)`)
	// failedCondition starts one that has the module's own error_message.
	failedCondition = regexp.MustCompile(`^(?:│ )?\w+: (?:Check block assertion failed|[\w ]+ (?:pre|post)condition failed|Invalid value for variable)`)
	codeLine        = regexp.MustCompile(`^(?:│ )? *\d+: |^(?:│ )?  (?:with|on) `)
	codeWord        = regexp.MustCompile(identifier)
	wordsOnly       = regexp.MustCompile(`^[A-Za-z]+(?:[_'/:.-][A-Za-z]+)*$`)
	smallNumber     = regexp.MustCompile(`^\d{1,3}$`)
)

const punctuation = "\"'`()[]{},.:;"

// AddMessages takes an engine's text with whole errors and warnings. From now on, those that
// may quote a secret lose the words that could be one, wherever their lines are repeated.
func (s *Set) AddMessages(text string) {
	f := s.exposure.Load()
	if f == nil {
		return
	}
	starts, quotes := messageStart.FindAllStringIndex(text, -1), false
	for i, start := range starts {
		message := text[start[0]:]
		if i+1 < len(starts) {
			message = text[start[0]:starts[i+1][0]]
		}
		if target := messageTarget.FindStringSubmatch(message); target != nil {
			quotes = f.mayBeQuoted(target[1]) && !failedCommand.MatchString(message) // that goes by its provisioner
		} else if messageFrame.MatchString(message) {
			quotes = f.Unmarked() && quotesArgument.MatchString(message) && strings.Contains(message, "├")
		} // one without a place may be a part of the last
		title := messageStart.FindString(message)
		if condition := failedCondition.FindString(message); condition != "" && f.Messages() {
			quotes, title = true, condition
		}
		if end := messageEnd.FindStringIndex(message); end != nil {
			message = message[:end[0]]
		}
		if quotes {
			s.addProse(strings.TrimPrefix(message, title))
		}
	}
}

// mayBeQuoted says whether the provider of a resource may have been given a secret that the engine does not know of.
func (f *exposure) mayBeQuoted(address string) bool {
	reached := func(e *module.Exposure) bool {
		reach, _ := e.Value(address, nil)
		return e.Unmarked() && reach != module.Unreached
	}
	return reached(f.Exposure) || f.before(address, reached) && !f.isMarkedNow(address)
}

func (s *Set) addProse(message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.quotedWords == nil {
		s.quotedWords = map[string]bool{}
	}
	for line := range strings.SplitSeq(message, "\n") {
		if text := flatten(line).text; !messageFrame.MatchString(line) && len(text) >= shortest {
			s.prose.insert(text)
		} else if codeLine.MatchString(line) {
			for _, word := range codeWord.FindAllString(stringKey.ReplaceAllString(line, ""), -1) {
				s.quotedWords[word] = true
			}
		}
	}
}

// HidesProse says whether a text has a message that loses words in that way.
func (s *Set) HidesProse(text string) bool { return s.withoutProse(text) != text }

func (s *Set) withoutProse(text string) string {
	s.mu.RLock()
	none := s.prose.empty()
	s.mu.RUnlock()
	if none {
		return text
	}
	return s.withoutSpans(text, func(flat string) (spans []span) {
		// A line of one message may start within that of another, so each place is tried.
		for at := range len(flat) {
			start := at
			for word := range strings.SplitSeq(flat[at:at+s.prose.longest(flat[at:], nil)], " ") {
				if core := strings.Trim(word, punctuation); core != "" && !s.isPlain(core) {
					first := start + strings.Index(word, core)
					spans = append(spans, span{first, first + len(core)})
				}
				start += len(word) + 1
			}
		}
		return spans
	})
}

// isPlain is true too of what is made of usual words, such as AccessDenied.
func (s *Set) isPlain(word string) bool {
	if s.quotedWords[word] || smallNumber.MatchString(word) {
		return true
	}
	return wordsOnly.MatchString(word) && !slices.ContainsFunc(fieldWord.FindAllString(word, -1), func(part string) bool { return !isErrorWord(part) })
}

// joined sorts spans, and makes one of those that overlap or have only a space between them.
func joined(text string, spans []span) (all []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, next := range spans {
		if last := len(all) - 1; last >= 0 && (next.start <= all[last].end || text[all[last].end:next.start] == " ") {
			all[last].end = max(all[last].end, next.end)
		} else {
			all = append(all, next)
		}
	}
	return all
}
