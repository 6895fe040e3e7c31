package differential

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/sandbox"
	"github.com/stackrun/stackrun/runner"
)

// A treeCopy is one tool's checkout of a tree, with states of its own.
type treeCopy struct {
	t         *testing.T
	tree      *tree
	dir       string
	checkouts int
	written   map[string]string
	store     store
	// before and now are the states around the last step.
	before, now snapshot
	// transcript has the commands of the present step, and all that they printed.
	transcript strings.Builder
	cpu        time.Duration
}

func newCopy(t *testing.T, tree *tree, dir string) *treeCopy {
	c := &treeCopy{t: t, tree: tree, dir: dir}
	c.store = newStore(t, tree.storage, filepath.Join(dir, "states"), c.checkout())
	// The init of a backend refuses a TF_WORKSPACE that does not exist.
	if tree.storage != inWorkingDir && tree.chooser.isWorkspace() && tree.chooser != workspaceHook {
		for _, u := range tree.units {
			check(t, errors.Join(c.store.makeWorkspace(u.name, "dev"), c.store.makeWorkspace(u.name, "prod")))
		}
	}
	return c
}

func (c *treeCopy) checkout() string {
	return filepath.Join(c.dir, fmt.Sprint("checkout", c.checkouts))
}

func (c *treeCopy) checkOutAnew() {
	c.checkouts++
	c.written = nil
}

// update writes only the files that have changed, as git would.
func (c *treeCopy) update() {
	c.transcript.Reset()
	files := c.tree.files(c.store)
	for name, text := range files {
		if old, ok := c.written[name]; !ok || old != text {
			check(c.t, sandbox.Write(c.checkout(), map[string]string{name: text}))
		}
	}
	c.written = files
}

func (c *treeCopy) readStates() {
	now, err := takeSnapshot(c.store)
	check(c.t, err)
	c.before, c.now = c.now, now
}

// diffBody is the indented part of a plan, less the lines that name resources. It would bury the rest.
var diffBody = regexp.MustCompile(`(?m)^(.*\] \w+: )?( {2,}[-+~}\]"a-z].*| {6,}#.*|[-+]/[-+] .*)?\n`)

// run reports whether the program succeeded.
func (c *treeCopy) run(env []string, program string, args ...string) bool {
	cmd := box.Command(c.checkout(), program, args...)
	// These programs are short-lived, and would spend much of their time collecting garbage.
	cmd.Env = slices.Concat(cmd.Env, env, []string{"GOGC=off", "GOMEMLIMIT=256MiB"})
	output, err := cmd.CombinedOutput()
	fmt.Fprintf(&c.transcript, "$ %q %s %s\n%s", env, program, strings.Join(args, " "), diffBody.ReplaceAll(output, nil))
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() != 0 && cmd.ProcessState.ExitCode() != 1 {
		c.t.Fatalf("%v\n%s", err, &c.transcript)
	}
	c.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return err == nil
}

// An outcome is how a run of stackrun ended.
type outcome struct {
	runner.Report
	succeeded bool
}

func (o outcome) of(u *unit) runner.Result {
	for _, result := range o.Units {
		if result.Path == u.name {
			return result
		}
	}
	return runner.Result{}
}

func (c *treeCopy) stackrun(args ...string) outcome {
	report := filepath.Join(c.dir, "report.json")
	check(c.t, os.RemoveAll(report))
	env, engineArgs := c.tree.circumstances(c.checkout(), c.store)
	args = append(args, "--report", report)
	if len(engineArgs) > 0 {
		args = slices.Concat(args, []string{"--"}, engineArgs)
	}
	o := outcome{succeeded: c.run(env, "stackrun", args...)}
	text, err := os.ReadFile(report)
	if err != nil {
		c.t.Fatalf("%v\n%s", err, &c.transcript)
	}
	check(c.t, json.Unmarshal(text, &o.Report))
	return o
}

// terragrunt runs apply or destroy. Where its own faults would lead it to another state than the engine
// would use by hand, it is helped: it reads outputs without the run's -var, and without extra_arguments.
func (c *treeCopy) terragrunt(command string, units []*unit) bool {
	env, engineArgs := c.tree.circumstances(c.checkout(), c.store)
	// Idle threads cost as much as the work, and its shared provider cache crashes OpenTofu when a mirror feeds it.
	env = append(env, "GOMAXPROCS=1", "TG_NO_AUTO_PROVIDER_CACHE_DIR=true")
	switch c.tree.chooser {
	case earlyFlag:
		env = append(env, "TF_VAR_stage="+c.tree.stage)
	case workspaceArguments:
		env = append(env, "TF_WORKSPACE="+c.tree.stage)
	}
	args := []string{"run", "--all", "--non-interactive", "--no-color"}
	for _, u := range units {
		args = append(args, "--filter", "./"+u.name)
	}
	return c.run(env, "terragrunt", slices.Concat(args, []string{"--", command, "-auto-approve", "-no-color"}, engineArgs)...)
}

// forgetInit makes Terragrunt run init again, which it does not do by itself for every change of backend.
func (c *treeCopy) forgetInit() {
	check(c.t, filepath.WalkDir(c.checkout(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != ".terraform" {
			return err
		}
		check(c.t, os.RemoveAll(path))
		return fs.SkipDir
	}))
}
