package ui

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/hinshun/vt10x"

	"github.com/stackrun/stackrun/cmd/internal/assert"
	"github.com/stackrun/stackrun/cmd/internal/report/reporttest"
	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/runner"
)

// A terminal is a console on an emulated screen of 80 by 24.
type terminal struct {
	*Console
	keyboard *os.File
	screen   vt10x.Terminal
	received *buffer
}

func newTerminal(t *testing.T, variables map[string]string) *terminal {
	keyboard, tty, err := pty.Open()
	assert.OK(t, err)
	assert.OK(t, pty.Setsize(keyboard, &pty.Winsize{Cols: 80, Rows: 24}))
	term := &terminal{keyboard: keyboard, screen: vt10x.New(vt10x.WithSize(80, 24)), received: &buffer{}}
	term.Console = NewConsole(Options{Stdin: tty, Stdout: tty, Stderr: tty, Getenv: environment(variables)})
	go func() {
		// Reading by runes keeps a character whole across two reads.
		runes := bufio.NewReader(io.TeeReader(keyboard, term.received))
		for term.screen.Parse(runes) == nil {
		}
	}()
	t.Cleanup(func() {
		term.Close()
		tty.Close()
		keyboard.Close()
	})
	return term
}

// await returns the screen, without blank margins, once it shows all the parts.
func (term *terminal) await(t *testing.T, parts ...string) string {
	t.Helper()
	var screen string
	await(t, func() bool {
		screen = ""
		for line := range strings.Lines(term.screen.String()) {
			screen += strings.TrimRight(line, " \n") + "\n"
		}
		screen = strings.TrimRight(screen, "\n")
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(screen, part) })
	}, term.screen.String)
	return screen
}

func (term *terminal) start(unit string) {
	term.Event(runner.Event{Kind: runner.UnitStarted, Time: time.Now(), Unit: unit})
	term.Event(runner.Event{Kind: runner.UnitProgress, Unit: unit, Phase: runner.Applying, Resource: "aws_instance.web"})
}

func (term *terminal) finish(unit string, status runner.Status) {
	term.Event(runner.Event{Kind: runner.UnitFinished, Unit: unit, Result: &runner.Result{Path: unit, Status: status}})
}

func TestLiveViewOf500UnitsFitsAndSurvivesAResize(t *testing.T) {
	term := newTerminal(t, map[string]string{"TERM": "vt220"})
	order := &dag.Graph{}
	var units []string
	for i := range 500 {
		units = append(units, fmt.Sprintf("env/unit-%03d", i))
		order.Add(units[i])
		if i >= 40 {
			order.Wait(units[i], units[39])
		}
	}
	term.SetOrder(order)
	term.Event(runner.Event{Kind: runner.PassStarted, Time: time.Now(), Pass: runner.Apply, Units: units})
	for _, unit := range units[:40] {
		term.start(unit)
	}
	term.finish(units[0], runner.Applied)
	term.finish(units[1], runner.Failed)
	term.await(t, "applied     env/unit-000", "2/500 done, 38 running, 460 waiting", "failed: env/unit-001",
		"applying     aws_instance.web", "more running", "waits for env/unit-039")

	term.screen.Resize(120, 40)
	assert.OK(t, pty.Setsize(term.keyboard, &pty.Winsize{Cols: 120, Rows: 40}))
	assert.OK(t, syscall.Kill(os.Getpid(), syscall.SIGWINCH))
	term.await(t, "env/unit-018")

	term.Close()
	term.Result("end")
	assert.Equal(t, term.await(t, "end"), "Applying 500 units\napplied     env/unit-000  [1/500]\nfailed      env/unit-001  [2/500]\nend")
	if !term.screen.CursorVisible() {
		t.Error("the cursor was left hidden")
	}
}

func TestAQuestionInMidRunHasTheTerminalToItself(t *testing.T) {
	term := newTerminal(t, map[string]string{"TERM": "vt220"})
	if !term.Interactive() {
		t.Fatal("a terminal is not interactive")
	}
	term.Event(runner.Event{Kind: runner.PassStarted, Time: time.Now(), Pass: runner.Apply, Units: []string{"a", "b"}})
	term.start("a")
	term.start("b")
	term.await(t, "2 running")
	approved := make(chan bool)
	go func() {
		yes, _ := term.Confirm(t.Context(), "b now destroys something.", "Apply b?")
		approved <- yes
	}()
	term.await(t, "to go on:")
	term.finish("a", runner.Applied)
	_, err := term.keyboard.WriteString("yes\n")
	assert.OK(t, err)
	if !<-approved {
		t.Error("yes did not approve")
	}
	term.await(t, "1 running")
	term.finish("b", runner.Applied)
	assert.Equal(t, term.await(t, "[2/2]"), `Applying 2 units
b now destroys something.
Apply b? Type "yes" to go on: yes

applied     a  [1/2]
applied     b  [2/2]`)
}

func TestColourIsForTerminalsThatWantIt(t *testing.T) {
	for name, variables := range map[string]map[string]string{"": {"TERM": "vt220"}, "NO_COLOR": {"NO_COLOR": "1"}, "dumb": {"TERM": "dumb"}} {
		term := newTerminal(t, variables)
		replay(term.Console, reporttest.MixedReport())
		term.await(t, "log: logs/db.log")
		if name == "" {
			assert.Contains(t, term.received.String(), "\x1b[32m+\x1b[m resource")
		} else {
			assert.Lacks(t, term.received.String(), "\x1b")
		}
	}
}
