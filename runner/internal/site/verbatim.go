package site

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/stack/args"
)

// mostOutput is how much of a command's output is returned. The unit's log has all of it.
const mostOutput = 1 << 20

// Verbatim runs any engine command, in a site that is opened [ForVerbatim]. Its
// output goes to stdio or, if that is nil, is returned.
func (s *Site) Verbatim(ctx context.Context, words []string, stdio *engine.Stdio) (string, error) {
	line, err := s.verbatimArguments(words)
	if err != nil {
		return "", err
	}
	var output strings.Builder
	adjust := func(session *engine.Session) {
		switch {
		case s.Command == "init":
			s.forInit(session)
		case !args.NeedsVariables(s.Command):
			s.passVariablesByEnv(session)
		}
		if stdio != nil {
			return
		}
		session.Env["TF_INPUT"] = "0"
		session.Watch = func(line engine.Line) {
			s.Watcher.Line(line)
			if output.Len()+len(line.Text) < mostOutput {
				output.WriteString(line.Text + "\n")
			}
		}
	}
	s.Watcher.Enter(Running)
	if stdio != nil {
		s.Watcher.Enter(Attended)
	}
	defer s.services.States.Forget(s.Unit.Dir)
	err = s.drive(ctx, step{command: s.Command, adjust: adjust, do: func(d engine.Driver) error { return d.Run(ctx, line, stdio) }})
	return strings.TrimSpace(output.String()), errors.Join(err, s.dir.CopyLockFileBack())
}

func (s *Site) verbatimArguments(words []string) ([]string, error) {
	var flags []string
	var err error
	switch {
	case args.NeedsVariables(s.Command):
		flags = []string{"-var-file=" + s.varFile}
	case s.Command == "init":
		if flags, err = s.initFlags(); err != nil {
			return nil, err
		}
	}
	configured, err := s.configuredArgs(s.Command)
	// Flags go after the command, which for some is two words.
	n := 1
	if len(words) > 1 && !strings.HasPrefix(words[1], "-") && slices.Contains([]string{"state", "workspace", "providers", "metadata"}, s.Command) {
		n = 2
	}
	out, rest := args.Cut(slices.Concat(configured, words[n:]), args.Named(generateConfigOut))
	return slices.Concat(words[:n], flags, s.configOut(out, false).Words(), rest), err
}
