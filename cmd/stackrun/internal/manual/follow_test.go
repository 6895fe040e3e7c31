package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/stackrun/stackrun/cmd/internal/sandbox"
	"github.com/stackrun/stackrun/stack/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// follow types the steps into one shell, at a terminal where every answer is yes.
func follow(t *testing.T, box *sandbox.Sandbox, dir string, steps []step) {
	t.Helper()
	outputs := t.TempDir()
	var script strings.Builder
	for i, s := range steps {
		fmt.Fprintf(&script, "{ %s\n} >\"$OUTPUTS/%d\" 2>&1; code=$?; echo $code >\"$OUTPUTS/%[2]d.code\"\n", s.command, i)
	}
	keyboard, terminal, err := pty.Open()
	must(t, err)
	defer keyboard.Close()
	defer terminal.Close()
	_, err = keyboard.WriteString(strings.Repeat("yes\n", len(steps)))
	must(t, err)
	cmd := box.Command(dir, "sh", "-c", script.String())
	cmd.Stdin = terminal
	cmd.Env = append(cmd.Env, "OUTPUTS="+outputs,
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for i, s := range steps {
		printed, err := os.ReadFile(filepath.Join(outputs, fmt.Sprint(i)))
		must(t, err)
		code, err := os.ReadFile(filepath.Join(outputs, fmt.Sprint(i, ".code")))
		must(t, err)
		if string(code) != "0\n" && !s.fails {
			t.Fatalf("$ %s\n%sexit code %s", s.command, printed, code)
		}
		if line, missing := firstMissing(s.shown, string(printed)); missing {
			t.Errorf("the page shows %q, but:\n$ %s\n%s", line, s.command, printed)
		}
	}
}

// Each section of the later pages starts from a new checkout of the tutorial's
// result, with its states.
func TestThePagesThatTeachCanBeFollowed(t *testing.T) {
	testenv.NeedsTools(t)
	box, err := sandbox.New()
	must(t, err)
	t.Cleanup(box.Close)
	home := t.TempDir()
	follow(t, box, home, stepsOf(readPage(t, "tutorial.md")))

	shop := filepath.Join(home, "shop")
	checkout := step{command: fmt.Sprintf("git clone -q '%s' shop && cd shop && cp -R '%[1]s/.state' .", shop)}
	for _, name := range []string{"recipes.md", "concepts.md"} {
		followed := 0
		for section := range strings.SplitSeq(readPage(t, name), "\n## ") {
			title, _, _ := strings.Cut(section, "\n")
			if steps := stepsOf(section); len(steps) > 0 {
				followed++
				t.Run(name+"/"+title, func(t *testing.T) {
					t.Parallel()
					follow(t, box, t.TempDir(), append([]step{checkout}, steps...))
				})
			}
		}
		if followed == 0 {
			t.Errorf("%s has no example", name)
		}
	}
}
