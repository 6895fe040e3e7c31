package engine

import (
	"context"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"
)

// Stdio connects a command to the user.
type Stdio struct {
	In       io.Reader
	Out, Err io.Writer
}

// Run runs any command. Its output goes to stdio or, if that is nil, to Watch.
func (s Session) Run(ctx context.Context, args []string, stdio *Stdio) error {
	if stdio != nil {
		if in, ok := stdio.In.(*os.File); ok && term.IsTerminal(int(in.Fd())) {
			return s.attach(ctx, args, *stdio)
		}
	}
	job := s.job(args)
	job.FlagsAt, job.MergeOutput, job.Patience = 0, stdio == nil, patienceFor(args...)
	out := &transcript{}
	lines := s.begin(out)
	cmd := job.Command(ctx, s.Dir)
	if stdio == nil {
		cmd.Stdout, cmd.Stderr = lines, lines
	} else {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = stdio.In, stdio.Out, stdio.Err
	}
	err := cmd.Run()
	s.end(out, lines)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return out.failure(s.Engine, err)
}

// attach runs a command in the terminal's foreground, where it can ask questions.
func (s Session) attach(ctx context.Context, args []string, stdio Stdio) error {
	ctrlC := make(chan os.Signal, 1)
	signal.Notify(ctrlC, syscall.SIGINT)
	defer signal.Stop(ctrlC)
	cmd := exec.CommandContext(ctx, s.Engine.Path, args...)
	cmd.Dir, cmd.Env = s.Dir, s.job(nil).Env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdio.In, stdio.Out, stdio.Err
	cmd.Cancel = func() error {
		select {
		case <-ctrlC: // the terminal gave it to the engine too, which a second one would kill
			return nil
		case <-time.After(100 * time.Millisecond):
			return cmd.Process.Signal(syscall.SIGINT)
		}
	}
	if err := cmd.Run(); err != nil && ctx.Err() == nil {
		if cmd.ProcessState != nil && !cmd.ProcessState.Exited() {
			return &Error{Engine: s.Engine, ExitCode: 128 + int(cmd.ProcessState.Sys().(syscall.WaitStatus).Signal())}
		}
		return (&transcript{}).failure(s.Engine, err)
	}
	return ctx.Err()
}
