package pipeline

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// requireText refuses names that JSON and YAML could only carry altered.
func requireText(names []string) error {
	for _, name := range names {
		if !utf8.ValidString(name) {
			return fmt.Errorf("%q is not UTF-8, which CI systems need: rename it", name)
		}
	}
	return nil
}

var bareWord = regexp.MustCompile(`^[\w./=@+-]+$`)

// shellWord quotes text for any POSIX shell. The quotes are closed and opened
// again after each dollar sign, so that the CI system, which reads the text
// before the shell does, finds no ${{ or $[[ in it.
func shellWord(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	return "'" + strings.NewReplacer(`'`, `'\''`, `$`, `$''`).Replace(text) + "'"
}

// pathWord is a shell word that stackrun cannot take for a flag.
func pathWord(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return shellWord(path)
}

// yamlScript joins parts into one YAML string: as it is if YAML lets it be, else a block
// whose lines are indented by so many spaces or, if a character would not survive there,
// a quoted one. The text must start with a letter.
func yamlScript(indent int, parts ...string) string {
	text := strings.Join(parts, "")
	switch {
	case strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }):
		return strconv.Quote(text) // YAML has all of Go's escapes
	case !strings.ContainsAny(text, "\n:#"):
		return text
	default:
		return "|-" + strings.ReplaceAll("\n"+text, "\n", "\n"+strings.Repeat(" ", indent))
	}
}

// maxLabel keeps a job's name, with what is added to it, under GitLab's 255
// characters, and readable in a list.
const maxLabel = 80

// A labeller gives batches of units distinct names, made only of characters
// that no system acts on.
type labeller map[string]int

func (seen labeller) label(units []string) string { return seen.unique(labelOf(units)) }

func labelOf(units []string) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" /._-@", r) {
			return r
		}
		return '_'
	}, units[0]))
	if len(runes) > maxLabel {
		runes = append([]rune("..."), runes[len(runes)-maxLabel:]...)
	}
	label := strings.TrimSpace(string(runes)) // as GitLab does
	if len(units) > 1 {
		label += fmt.Sprintf(" +%d", len(units)-1)
	}
	return label
}

func (seen labeller) unique(label string) string {
	seen[label]++
	if n := seen[label]; n > 1 {
		label += fmt.Sprintf(" (%d)", n)
	}
	return label
}
