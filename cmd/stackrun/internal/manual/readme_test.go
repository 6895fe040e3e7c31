package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack/testenv"
)

// readmeScript returns the README's commands as one script, and the lines that it shows as their output.
func readmeScript(readme string) (script string, shown []string) {
	for _, block := range regexp.MustCompile("(?s)```(sh|console)\n(.*?)```").FindAllStringSubmatch(readme, -1) {
		for line := range strings.Lines(block[2]) {
			command, prompted := strings.CutPrefix(line, "$ ")
			switch {
			case strings.HasPrefix(line, "go install"): // "From the clone's root"
				script += "cd \"$CLONE\"\n" + line
			case strings.HasPrefix(line, "make test"): // which runs this test
				script += strings.Replace(line, "make", "make --dry-run", 1)
			case block[1] == "sh" || prompted:
				script += command
			case line != "…\n":
				shown = append(shown, line)
			}
		}
	}
	return script, shown
}

func TestTheReadmesCommandsWork(t *testing.T) {
	testenv.NeedsTools(t)
	readme, err := os.ReadFile(filepath.Join(root, "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	script, shown := readmeScript(string(readme))
	clone, bin := t.TempDir(), t.TempDir()
	cmd := exec.Command("sh", "-ec", `git ls-files -z | xargs -0 tar -cf - | tar -xf - -C "$CLONE"; cd "$CLONE"`+"\n"+script)
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "CLONE="+clone, "GOBIN="+bin, "STACKRUN_AUTO_APPROVE=true", "CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	times := regexp.MustCompile(` +\d+(\.\d)?s\b`)
	printed := times.ReplaceAllString(string(out), "")
	for _, line := range append(shown, "3 units in: 3 unchanged.", "10 units in: 10 destroyed.") {
		if !strings.Contains(printed, times.ReplaceAllString(line, "")) {
			t.Errorf("nothing printed %q", line)
		}
	}
	if _, err := os.Stat(filepath.Join(bin, "stackrun")); err != nil || len(shown) == 0 {
		t.Errorf("the README shows %d lines, and installs: %v", len(shown), err)
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob(root + "/docs/*.md")
	for _, page := range append(pages, root+"/README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(string(text), -1) {
			path := page
			if link[1] != "" {
				path = filepath.Join(filepath.Dir(page), link[1])
			}
			target, err := os.ReadFile(path)
			anchors := strings.NewReplacer(" ", "-", ".", "", "'", "", "`", "", ",", "").Replace(strings.ToLower(string(target)))
			if err != nil || link[2] != "" && !strings.Contains(anchors, "#-"+link[2]+"\n") {
				t.Errorf("%s: %s leads nowhere", filepath.Base(page), link[0])
			}
		}
	}
}
