package differential

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/sandbox"
)

// A side is all in which the files of the two copies of a tree differ.
type side struct {
	dir         string
	store       store
	isReference bool
}

// repository holds the modules of the git sources.
func (s side) repository() string { return filepath.Join(s.dir, "repository") }

// A treeCopy is one side's checkout of a tree, with states and events of its own.
type treeCopy struct {
	side
	t         *testing.T
	tree      *tree
	checkouts int
	written   map[string]string
	tags      []string
	// before and now are the states around the last round.
	before, now snapshot
	// transcript has the commands of the present round, and all that they printed.
	transcript strings.Builder
	cpu        time.Duration
}

func newCopy(t *testing.T, tree *tree, s side) *treeCopy {
	c := &treeCopy{side: s, t: t, tree: tree}
	c.store = newStore(t, tree.storage, filepath.Join(s.dir, "states"), c.checkout())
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

// checkOutElsewhere takes effect with the next update.
func (c *treeCopy) checkOutElsewhere() {
	c.checkouts++
	c.written = nil
}

// clean leaves only the tree's own files in the checkout, as a CI job finds it, unless the states are there.
func (c *treeCopy) clean() {
	if c.tree.storage != inWorkingDir {
		check(c.t, os.RemoveAll(c.checkout()))
		check(c.t, sandbox.Write(c.checkout(), c.written))
	}
}

// update writes only the files that have changed, as git would.
func (c *treeCopy) update() {
	files := c.tree.files(c.side)
	for name, text := range files {
		if old, ok := c.written[name]; !ok || old != text {
			check(c.t, sandbox.Write(c.checkout(), map[string]string{name: text}))
		}
	}
	c.written = files
	for _, u := range c.tree.units {
		if u.layout == gitSource {
			c.publish(u)
		}
	}
	c.transcript.Reset()
}

// publish tags the present version of a unit's module in the repository.
func (c *treeCopy) publish(u *unit) {
	module := c.tree.module(u, c.side)
	tag := tagOf(module)
	if slices.Contains(c.tags, tag) {
		return
	}
	c.tags = append(c.tags, tag)
	check(c.t, sandbox.Write(filepath.Join(c.repository(), u.name), module))
	script := "git init -q --template= && git add . && git -c user.name=test -c user.email=test@example.com commit -qm $0 && git tag $0"
	if c.run(box.Command(c.repository(), "sh", "-c", script, tag), withoutTerminal) != 0 {
		c.t.Fatal(&c.transcript)
	}
}

func (c *treeCopy) readStates() {
	now, err := takeSnapshot(c.store)
	check(c.t, err)
	c.before, c.now = c.now, now
}

func (c *treeCopy) eventsFile() string { return filepath.Join(c.dir, "events") }
func (c *treeCopy) pauseFile() string  { return filepath.Join(c.dir, "pause") }

// takeEvents returns the events since the last call.
func (c *treeCopy) takeEvents() []event {
	log, err := os.ReadFile(c.eventsFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	check(c.t, errors.Join(err, os.Remove(c.eventsFile())))
	events, err := parseEvents(string(log))
	check(c.t, err)
	return events
}

// command runs in a folder of the checkout, in the tree's circumstances.
func (c *treeCopy) command(dir, program string, args ...string) *exec.Cmd {
	cmd := box.Command(filepath.Join(c.checkout(), dir), program, args...)
	env, _ := c.tree.circumstances(c.checkout(), c.store)
	// These programs are short-lived, and would spend much of their time on garbage and on idle threads.
	thrift := []string{"GOGC=off", "GOMEMLIMIT=256MiB", "GOMAXPROCS=1"}
	cmd.Env = slices.Concat(cmd.Env, env, thrift, []string{"EVENTS=" + c.eventsFile(), "PAUSE=" + c.pauseFile()})
	return cmd
}

func (c *treeCopy) engineArgs() []string {
	_, args := c.tree.circumstances(c.checkout(), c.store)
	return args
}

// A driver runs a command to its end, and plays whoever has started it.
type driver func(cmd *exec.Cmd, output io.Writer) error

func withoutTerminal(cmd *exec.Cmd, output io.Writer) error {
	cmd.Stdout, cmd.Stderr = output, output
	return cmd.Run()
}

// noise is the engine's progress and the indented part of a plan, less the lines that name resources. It would bury the rest.
var noise = regexp.MustCompile(`(?m)^((.*\] \w+: )?( {2,}[-+~}\]"][ \r,].*| {2,}[}\]]\r?| {8,}[#a-z"].*|[-+]/[-+] .*|.*(\(local-exec\)|: Refreshing state|: Provisioning with).*|\r)?)\n`)

// run returns the exit code.
func (c *treeCopy) run(cmd *exec.Cmd, drive driver) int {
	var output strings.Builder
	err := drive(cmd, &output)
	fmt.Fprintf(&c.transcript, "%s$ %s\n%s", cmd.Dir, strings.Join(cmd.Args, " "), noise.ReplaceAllString(output.String(), ""))
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		c.t.Fatalf("%v\n%s", err, &c.transcript)
	}
	c.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return cmd.ProcessState.ExitCode()
}
