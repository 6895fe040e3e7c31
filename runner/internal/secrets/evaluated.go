package secrets

import (
	"regexp"
	"strconv"
	"strings"
)

// Below the code that a message quotes, an engine adds the values of that code. Nothing there
// says which module they are of, so all of them go where a secret is unmarked.

var (
	evaluated = regexp.MustCompile(`(?m)(│ ` + anyAddress + ` is )(` + quotedString + `|-?\d[\d.e+-]*)$`)
	// compared is a line of the diff that OpenTofu adds for a comparison that has failed.
	compared     = regexp.MustCompile(`(?m)^((?:│ )? {4}│ {2,})\S.*$`)
	messageStart = regexp.MustCompile(`(?m)^(?:│ )?(?:Error|Warning): `)
)

// withoutEvaluated also masks the values where the prose of the same message repeats them, as an error_message does.
func (s *Set) withoutEvaluated(text string) string {
	var shown strings.Builder
	start := 0
	for _, next := range append(messageStart.FindAllStringIndex(text, -1), []int{len(text)}) {
		message := text[start:next[0]]
		start = next[0]
		var values []string
		prose := len(message)
		for _, at := range evaluated.FindAllStringSubmatchIndex(message, -1) {
			values, prose = append(values, message[at[4]:at[5]]), at[1]
		}
		shown.WriteString(evaluated.ReplaceAllString(message[:prose], "${1}"+Mask))
		shown.WriteString(s.without(message[prose:], values))
	}
	return compared.ReplaceAllString(shown.String(), "${1}"+Mask)
}

// HideEvaluated does that for the prose of an apply's message, whose values come apart from it, as `is "text"`.
func (s *Set) HideEvaluated(prose string, statements []string) string {
	if f := s.exposure.Load(); f == nil || !f.Unmarked() {
		return prose
	}
	var values []string
	for _, statement := range statements {
		if match := evaluated.FindStringSubmatch("│ it " + statement); match != nil {
			values = append(values, match[2])
		}
	}
	return s.without(prose, values)
}

// without masks values that are written as in code. The known secrets go in the same pass, as a value may be a part of one.
func (s *Set) without(prose string, values []string) string {
	own := Set{run: s}
	for _, value := range values {
		if text, err := strconv.Unquote(value); err == nil {
			value = text
		}
		own.Add(value)
	}
	return own.Redact(prose)
}
