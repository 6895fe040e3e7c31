package site

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/stack/args"
)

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
			s.Args.PassVariablesByEnv(session)
		}
		if stdio != nil {
			return
		}
		session.Env["TF_INPUT"] = "0"
		session.Watch = func(line engine.Line) {
			s.Watcher.Line(line)
			output.WriteString(line.Text + "\n")
		}
	}
	s.Watcher.Enter(Running)
	if stdio != nil {
		s.Watcher.Enter(Interactive)
	}
	defer s.services.States.Forget(s.home())
	err = s.verbatimInTurn(ctx, func() error {
		return s.drive(ctx, step{command: s.Command, adjust: adjust, do: func(d engine.Driver) error { return d.Run(ctx, line, stdio) }})
	})
	return strings.Trim(output.String(), "\n"), errors.Join(err, s.dir.CopyLockFileBack())
}

func (s *Site) verbatimArguments(words []string) ([]string, error) {
	var flags []string
	var err error
	switch {
	case args.NeedsVariables(s.Command):
		flags = []string{"-var-file=" + s.Args.File}
	case s.Command == "init":
		if flags, err = s.initFlags(); err != nil {
			return nil, err
		}
	}
	command, typed := args.Command(words)
	configured, err := s.Args.Configured(command)
	out, rest := args.Cut(slices.Concat(configured, typed), args.Named(generateConfigOut))
	return slices.Concat(strings.Fields(command), flags, s.configOut(out, false).Words(), rest), err
}
