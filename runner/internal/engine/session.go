package engine

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/stackrun/stackrun/runner/internal/secrets"
	"github.com/stackrun/stackrun/runner/internal/supervisor"
	"github.com/stackrun/stackrun/runner/internal/terminal"
	"github.com/stackrun/stackrun/stack/args"
)

// A Session is an engine in one working directory.
type Session struct {
	Engine *Engine
	Dir    string
	// Env is the engine's whole environment.
	Env map[string]string
	// Private, Lock and Asking are as in [supervisor.Job].
	Private, Lock string
	Asking        terminal.Access
	// Watch receives the engine's output while it runs.
	Watch func(Line)
	// Secrets, if set, are masked in what Watch receives. That then gets the diff of a plan
	// with changes only from [Plan.ShowDiff].
	Secrets *secrets.Set
	// DropsJSON spares the disk space for the whole text of a plan, where no other program is to get it.
	DropsJSON bool
	// Rescue must show its text to the user exactly as it is: it has the only copy
	// of a state. Without it, the text goes to stderr.
	Rescue func(text string)
	// UnsavedFile, if set, takes the place of errored.tfstate for a state that the engine could only print.
	UnsavedFile string
	// Sequel is as in [supervisor.Job].
	Sequel []string
}

// A Line is one line of an engine's output.
type Line struct {
	Text string
	// Resource is what the engine is now busy with, if it has said.
	Resource string
	// Heartbeat marks a line that only says that the engine still waits.
	Heartbeat bool
	// Warning is the summary of an apply's warning, on its first line.
	Warning string
}

// terraform-exec always passes these, which would overrule or contradict the
// user's own flags. All are the engines' defaults.
var forcedFlags = []string{
	"-lock=true", "-lock-timeout=0s", "-parallelism=10", "-refresh=true",
	"-backend=true", "-get=true", "-upgrade=false", "-update=false",
}

// Environ lists env for a process.
func Environ(env map[string]string) []string {
	list := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// Environ is the environment that the engine gets, and passes on to its providers.
func (s Session) Environ() []string { return s.job(nil).Env }

func (s Session) job(flags []string) supervisor.Job {
	env := maps.Clone(s.Env)
	// The caller has made flags of these, for the commands that take them.
	maps.DeleteFunc(env, func(name, _ string) bool { return args.IsVariable(name) })
	env["TF_IN_AUTOMATION"] = "1"
	env["PWD"] = s.Dir
	obstacle := ""
	if s.UnsavedFile != "" {
		obstacle = filepath.Join(s.Dir, "errored.tfstate")
	}
	return supervisor.Job{
		Program: s.Engine.Path,
		Version: s.Engine.Version.String(),
		Env:     Environ(env),
		Flags:   flags,
		FlagsAt: 1,
		Drop:    forcedFlags,
		Private: s.Private,
		Lock:    s.Lock,
		Asking:  s.Asking,
		Sequel:  s.Sequel,

		Obstacle: obstacle,
	}
}

// call runs one command and turns its failure into an [*Error]. Each gets a
// new instance of terraform-exec, whose writers stay set: a later command
// would copy its secrets into them. With job.MergeOutput all output is given to
// out, and otherwise only stderr.
func (s Session) call(ctx context.Context, job supervisor.Job, out *transcript, command func(*tfexec.Terraform, io.Writer) error) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	tf, err := tfexec.NewTerraform(s.Dir, self)
	if err != nil {
		return err
	}
	if err := tf.SetEnv(job.Environ()); err != nil {
		return err
	}
	if err := tf.SetWaitDelay(0); err != nil {
		return err
	}
	lines := s.begin(out)
	tf.SetStderr(lines)
	if job.MergeOutput {
		tf.SetStdout(lines)
	}
	err = command(tf, lines)
	s.end(out, lines)
	if err == nil {
		return nil
	}
	// Not err, whose Error method panics if the engine still exited 0.
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return out.failure(s.Engine, err)
}

// begin returns the writer for a command's output.
func (s Session) begin(out *transcript) *LineWriter {
	out.screen.watch, out.screen.secrets = s.Watch, s.Secrets
	out.started = time.Now()
	return NewLineWriter(out.line)
}

// end deals with what is left of the output, however the command has ended.
func (s Session) end(out *transcript, lines *LineWriter) {
	lines.Flush()
	out.screen.flush()
	if out.state != nil {
		out.errors.add(s.rescue(out.state))
	}
}

func (s Session) streamed(ctx context.Context, name string, flags []string, out *transcript, command func(*tfexec.Terraform, io.Writer) error) error {
	job := s.job(flags)
	job.MergeOutput, job.Patience = true, patienceFor(append([]string{name}, flags...)...)
	return s.call(ctx, job, out, command)
}

// Init runs `init`.
func (s Session) Init(ctx context.Context, flags []string) error {
	return s.streamed(ctx, "init", flags, &transcript{}, func(tf *tfexec.Terraform, _ io.Writer) error { return tf.Init(ctx) })
}

// GetModules runs `get`.
func (s Session) GetModules(ctx context.Context, flags []string) error {
	return s.streamed(ctx, "get", flags, &transcript{}, func(tf *tfexec.Terraform, _ io.Writer) error { return tf.Get(ctx) })
}

// ForceUnlock releases the backend's lock with that id.
func (s Session) ForceUnlock(ctx context.Context, id string, flags []string) error {
	if id == "" {
		return errors.New("the backend does not say which lock is held, so it cannot be released from here. " +
			"Such a lock, as of the pg backend, ends with its holder: wait for that run, or end it")
	}
	return s.streamed(ctx, "force-unlock", flags, &transcript{}, func(tf *tfexec.Terraform, _ io.Writer) error { return tf.ForceUnlock(ctx, id) })
}

// PullState reads the state from the backend.
func (s Session) PullState(ctx context.Context, flags []string) (*State, error) {
	job := s.job(append([]string{"-no-color"}, flags...))
	job.FlagsAt, job.Patience = 2, patienceFor("state", "pull")
	var text string
	err := s.call(ctx, job, &transcript{}, func(tf *tfexec.Terraform, _ io.Writer) (err error) {
		text, err = tf.StatePull(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(text) == "" {
		return &State{}, nil
	}
	return ParseState(strings.NewReader(text))
}
