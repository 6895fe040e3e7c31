package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const root = "../../../.."

func readPage(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// A step is a command, and the lines that the page shows as its output.
type step struct {
	command string
	shown   []string
	// fails is set if the page goes on with "echo $?".
	fails bool
}

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	fileName  = regexp.MustCompile(`^# (add to )?([\w./-]+)\n`)
)

// stepsOf reads the code blocks. Each line of an sh block is a command, as is each
// line after "$ " in a console block. Any other block that starts with "# PATH"
// or "# add to PATH" is that file.
func stepsOf(text string) []step {
	var steps []step
	for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
		language, body := block[1], block[2]
		if language != "sh" && language != "console" {
			if name := fileName.FindStringSubmatch(body); name != nil {
				redirect := map[bool]string{false: ">", true: ">>"}[name[1] != ""]
				steps = append(steps, step{command: "mkdir -p " + filepath.Dir(name[2]) + " && cat " + redirect + name[2] + " <<'END_OF_FILE'\n" + body[len(name[0]):] + "END_OF_FILE"})
			}
			continue
		}
		for line := range strings.SplitSeq(strings.TrimSuffix(body, "\n"), "\n") {
			command, prompted := strings.CutPrefix(line, "$ ")
			switch {
			case command == "echo $?":
				steps[len(steps)-1].fails = true
				steps = append(steps, step{command: `echo "$code"`})
			case prompted || language == "sh":
				steps = append(steps, step{command: command})
			default:
				steps[len(steps)-1].shown = append(steps[len(steps)-1].shown, line)
			}
		}
	}
	return steps
}

var (
	times   = regexp.MustCompile(`\b\d+(\.\d|m\d\d)?s\b`)
	ids     = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	answers = regexp.MustCompile(`to go on: yes$`)
)

// normalised leaves out what differs from run to run, and the reader's answer.
func normalised(line string) string {
	line = answers.ReplaceAllString(ids.ReplaceAllString(times.ReplaceAllString(line, "TIME"), "ID"), "to go on:")
	return strings.Join(strings.Fields(line), " ")
}

// firstMissing returns the first shown line that was not printed in its place.
// A line "…" stands for any lines; without one, no line may lie between.
func firstMissing(shown []string, printed string) (string, bool) {
	var lines []string
	for line := range strings.Lines(printed) {
		if line = normalised(line); line != "" {
			lines = append(lines, line)
		}
	}
	rest, anywhere := "\n"+strings.Join(lines, "\n")+"\n", false
	run := "\n" // the shown lines since the last "…"
	for _, line := range shown {
		switch {
		case line == "…":
			_, after, _ := strings.Cut(rest, run)
			rest, run, anywhere = "\n"+after, "\n", true
		case line != "":
			run += normalised(line) + "\n"
			if at := strings.Index(rest, run); at < 0 || at > 0 && !anywhere {
				return line, true
			}
		}
	}
	return "", false
}

func TestShownLinesMustBePrintedInTheirPlace(t *testing.T) {
	const printed = "a\n\nb   0.3s\nc\nd\n"
	for shown, want := range map[string]string{"a|b 12s|…|d": "", "…|c|d": "", "b 1s": "b 1s", "a|c": "c", "…|d|…|a": "a", "…|e": "e"} {
		if got, _ := firstMissing(strings.Split(shown, "|"), printed); got != want {
			t.Errorf("%s: %q is missing, want %q", shown, got, want)
		}
	}
}
