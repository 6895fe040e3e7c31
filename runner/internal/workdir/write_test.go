package workdir

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stackrun/stackrun/stack"
)

func TestFailedWritesLeaveNoPartOfAFile(t *testing.T) {
	// The limit on a file's size is the whole process's, so this test needs one of its own.
	if os.Getenv("WORKDIR_TEST_ALONE") == "" {
		alone := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		alone.Env = append(os.Environ(), "WORKDIR_TEST_ALONE=1")
		if output, err := alone.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	const limit = 1 << 20
	large := strings.Repeat(" ", 2*limit)
	for name, change := range map[string]func(tr *tree) (config *stack.Config, file, want string){
		"copied": func(tr *tree) (*stack.Config, string, string) {
			tr.write("m/main.tf", large)
			return tr.config("m"), "main.tf", "# m"
		},
		"generated": func(tr *tree) (*stack.Config, string, string) {
			return tr.config("m", stack.Generate{Name: "g", Path: "main.tf", IfExists: "overwrite", Contents: large}), "main.tf", "# m"
		},
		"generated outside": func(tr *tree) (*stack.Config, string, string) {
			return tr.config("m", stack.Generate{Name: "g", Path: tr.at("u/g"), Contents: large}), "../../../g", absent
		},
		"carried": func(tr *tree) (*stack.Config, string, string) {
			tr.write("u/"+defaultState, stateText("a", 1)+large)
			return tr.config("m"), defaultState, absent
		},
	} {
		t.Run(name, func(t *testing.T) {
			tr := &tree{T: t, root: t.TempDir()}
			tr.write("u/terragrunt.hcl", "", "m/main.tf", "# m")
			dir := tr.prepare("u", tr.config("m")).Path
			config, file, want := change(tr)

			var usual syscall.Rlimit
			check(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
			check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: usual.Max}))
			tr.refuses("u", config, "file too large")
			check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))

			tr.expect(dir, file, want)
			for _, folder := range []string{dir, tr.at("u")} {
				for _, entry := range must(os.ReadDir(folder)) {
					if must(entry.Info()).Size() == limit {
						t.Errorf("%s is left in %s", entry.Name(), folder)
					}
				}
			}
			tr.prepare("u", config)
			if !strings.HasSuffix(tr.read(dir, file), large) {
				t.Error("the next run does not write the file")
			}
		})
	}
}
