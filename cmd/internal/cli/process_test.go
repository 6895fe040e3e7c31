package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/stackrun/stackrun/cmd/internal/assert"
	"github.com/stackrun/stackrun/cmd/internal/report"
	"github.com/stackrun/stackrun/runner"
)

// These tests start the test binary as stackrun, with a real engine, for what
// only a process has: a terminal, signals and a stdout that can close.

const asProgram = "TEST_AS_STACKRUN"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		os.Exit(Main(os.Args[1:]))
	}
	os.Exit(m.Run())
}

var oneUnit = map[string]string{
	"terragrunt.hcl": `inputs = { word = "hello" }`,
	"main.tf":        "variable \"word\" { type = string }\nresource \"terraform_data\" \"x\" {}\noutput \"word\" { value = var.word }\n",
}

func program(t *testing.T, line string) *exec.Cmd {
	self, err := os.Executable()
	assert.OK(t, err)
	cmd := exec.CommandContext(t.Context(), self, strings.Fields(line)...)
	cmd.Env = append(os.Environ(), asProgram+"=1", "CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true", "TERM=xterm", "NO_COLOR=")
	return cmd
}

// A session is stackrun in a terminal.
type session struct {
	*testing.T
	cmd      *exec.Cmd
	keyboard *os.File
	closed   chan struct{}

	mu     sync.Mutex
	screen strings.Builder
}

func inTerminal(t *testing.T, line string) *session {
	s := &session{T: t, cmd: program(t, line), closed: make(chan struct{})}
	var err error
	s.keyboard, err = pty.StartWithSize(s.cmd, &pty.Winsize{Cols: 200, Rows: 24})
	assert.OK(t, err)
	t.Cleanup(func() { s.keyboard.Close() })
	go func() {
		defer close(s.closed)
		_, _ = io.Copy(s, s.keyboard) // it ends in an error when the terminal closes
	}()
	return s
}

func (s *session) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.screen.Write(p)
}

func (s *session) shown() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.screen.String()
}

// answer types keys once some text has been shown.
func (s *session) answer(text, keys string) *session {
	s.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !strings.Contains(s.shown(), text); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("%q never showed in:\n%s", text, s.shown())
		}
	}
	_, err := s.keyboard.WriteString(keys)
	assert.OK(s.T, err)
	return s
}

func (s *session) exits(code int, parts ...string) {
	s.Helper()
	_ = s.cmd.Wait() // the code is checked below
	<-s.closed
	if got := s.cmd.ProcessState.ExitCode(); got != code {
		s.Fatalf("exit %d, want %d:\n%s", got, code, s.shown())
	}
	assert.Contains(s.T, s.shown(), parts...)
}

const ctrlC = "\x03"

func TestATerminalIsAskedBeforeAnyChange(t *testing.T) {
	enter(t, oneUnit)
	inTerminal(t, "apply").answer("to go on:", "no\n").exits(1, "terraform_data.x will be created", "nothing was changed")
	inTerminal(t, "apply").answer("to go on:", ctrlC).exits(130, "Interrupted")
	fails(t, "output --name word", "has no outputs")

	inTerminal(t, "apply").answer("to go on:", "yes\n").exits(0, "1 added")
	assert.Equal(t, succeeds(t, "output --name word"), "hello\n")
	fails(t, "output --name wrod", "Did you mean word?")

	inTerminal(t, "run -- console").answer("> ", "upper(var.word)\r").answer("HELLO", "exit\r").exits(0)
}

func TestTheThirdInterruptKillsAnEngineThatWillNotStop(t *testing.T) {
	enter(t, oneUnit)
	write(t, "deaf", `#!/bin/sh
[ "$1" = apply ] || exec "$(command -v tofu || command -v terraform)" "$@"
trap '' INT
echo "not listening"
exec sleep 600
`)
	assert.OK(t, os.Chmod("deaf", 0o755))
	inTerminal(t, "apply --auto-approve --engine ./deaf --verbose --report r.json").
		answer("not listening", ctrlC).answer("Nothing new will start", ctrlC).answer("One more interrupt", ctrlC).exits(130, "Killing")
	r, err := report.Read("r.json")
	assert.OK(t, err)
	assert.Equal(t, r.Units[0].Status, runner.Interrupted)
}

func TestAClosedStdoutDoesNotStopAnApply(t *testing.T) {
	enter(t, oneUnit)
	reader, writer, err := os.Pipe()
	assert.OK(t, err)
	defer writer.Close()
	reader.Close()
	cmd := program(t, "apply --auto-approve")
	cmd.Stdout, cmd.Stderr = writer, writer
	assert.OK(t, cmd.Run())
	assert.Equal(t, succeeds(t, "output --name word"), "hello\n")

	var complaint strings.Builder
	cmd = program(t, "graph")
	cmd.Stdout, cmd.Stderr = writer, &complaint
	assert.Equal(t, fmt.Sprint(cmd.Run(), complaint.String()), "exit status 1")
}
