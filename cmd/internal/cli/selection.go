package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
)

// A selector holds the flags that say which units to load, and how.
type selector struct {
	stack.Query
	features []string
	engine   string
	quiet    bool // for completion
	// offline is for the commands that do without the edges that only a download can show.
	offline bool
	// arguments are the words for the engine that may choose a state or a variable's value.
	arguments []string
}

func (s *selector) featureFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&s.features, "feature", nil, "set a feature block's value, as `NAME=VALUE` (repeatable)")
	_ = cmd.RegisterFlagCompletionFunc("feature", cobra.NoFileCompletions)
}

func (s *selector) engineFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.engine, "engine", "", "the `PROGRAM` to run: tofu, terraform or a path")
	_ = cmd.RegisterFlagCompletionFunc("engine", cobra.FixedCompletions([]string{"tofu", "terraform"}, cobra.ShellCompDirectiveDefault))
	s.argumentFlags(cmd)
}

// argumentFlags adds, once, the engine's flags that bear on edges and checks.
func (s *selector) argumentFlags(cmd *cobra.Command) {
	for _, flag := range []struct{ name, usage string }{
		{"backend-config", "a `FILE` or KEY=VALUE for each unit's backend (repeatable)"},
		{"var-file", "a `FILE` of variables, from each unit's folder (repeatable)"},
		{"var", "set a variable, as `NAME=VALUE` (repeatable)"},
	} {
		if cmd.Flags().Lookup(flag.name) == nil {
			cmd.Flags().Func(flag.name, flag.usage, func(value string) error {
				s.arguments = append(s.arguments, "-"+flag.name+"="+value)
				return nil
			})
		}
	}
}

// scopeFlags adds the flags that bound a selection.
func (a *app) scopeFlags(cmd *cobra.Command, s *selector) {
	cmd.Flags().StringArrayVar(&s.Exclude, "exclude", nil, "leave out the units of a `SELECTOR` (repeatable)")
	s.featureFlag(cmd)
	cmd.ValidArgsFunction = a.completeUnits
	_ = cmd.RegisterFlagCompletionFunc("exclude", a.completeUnits)
}

// selectionFlags adds all the flags that choose units.
func (a *app) selectionFlags(cmd *cobra.Command, s *selector) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&s.All, "all", false, "select every unit below the working directory")
	flags.BoolVar(&s.WithDeps, "with-deps", false, "add all that the selection waits for")
	flags.BoolVar(&s.WithDependents, "with-dependents", false, "add all that depends on the selection")
	flags.StringVar(&s.ChangedSince, "changed-since", "", "keep the units affected by changes since a git `REF`")
	flags.BoolVar(&s.Exact, "exact", false, "take each selector as one unit's path, not a folder or glob")
	_ = cmd.RegisterFlagCompletionFunc("changed-since", cobra.NoFileCompletions)
	a.scopeFlags(cmd, s)
	s.argumentFlags(cmd)
}

// query applies the flags to the selectors. These bound --all, which may come
// from a variable and must then not widen what was typed.
func (s *selector) query(selectors []string) stack.Query {
	query := s.Query
	query.Selectors = selectors
	query.All = len(selectors) == 0 && (query.All || query.ChangedSince != "")
	return query
}

// queryOrAll is for the commands that take every unit by default.
func (s *selector) queryOrAll(selectors []string) stack.Query {
	query := s.query(selectors)
	query.All = len(selectors) == 0
	return query
}

// open returns the project of the working directory.
func (a *app) open(s *selector) (*stack.Project, error) {
	if a.project != nil {
		return a.project, nil
	}
	features := map[string]string{}
	for _, feature := range s.features {
		name, value, ok := strings.Cut(feature, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("--feature %q: write NAME=VALUE", feature)
		}
		features[name] = value
	}
	options := stack.Options{Features: features, Engine: s.engine, Offline: s.offline}
	options.AddArguments(s.arguments)
	project, err := stack.Open(".", options)
	if err != nil {
		return nil, err
	}
	a.project = project
	if !s.quiet {
		a.warnOfVariables()
	}
	return project, nil
}

func (a *app) selectUnits(ctx context.Context, s *selector, query stack.Query) (*stack.Selection, error) {
	project, err := a.open(s)
	if err != nil {
		return nil, err
	}
	selection, err := project.Select(ctx, query)
	if err == nil {
		a.tellOfPassedOver(ctx, selection)
	}
	return selection, err
}

// selectDespiteFaults is selectUnits for the commands that only show units.
func (a *app) selectDespiteFaults(ctx context.Context, s *selector, selectors []string) (*stack.Selection, error) {
	project, err := a.open(s)
	if err != nil {
		return nil, err
	}
	project.FetchWith(stack.Fetching{SkipPublic: true})
	selection, err := project.SelectDespiteFaults(ctx, s.queryOrAll(selectors))
	if err == nil {
		a.tellOfPassedOver(ctx, selection)
	}
	return selection, err
}

func (a *app) tellOfPassedOver(ctx context.Context, selection *stack.Selection) {
	if text := selection.PassedOver(ctx); text != "" {
		a.messages(runner.Event{Kind: runner.Notice, Text: text})
	}
}

// newRun selects the units of a run.
func (a *app) newRun(ctx context.Context, s *selector, options runner.Options) (*runner.Run, error) {
	if options.Command == runner.Passthrough {
		options.Args = slices.Concat(options.Args, s.arguments) // the engine's command comes first
	} else {
		options.Args = slices.Concat(s.arguments, options.Args)
	}
	project, err := a.open(&selector{features: s.features, engine: s.engine, offline: s.offline, arguments: options.Args})
	if err != nil {
		return nil, err
	}
	options.Engine = s.engine
	run, err := runner.New(ctx, project, options)
	if err == nil {
		a.tellOfPassedOver(ctx, run.Selection())
	}
	return run, err
}

// newRunOfPath takes a selector that is a unit's path for that unit alone, without those below it.
func (a *app) newRunOfPath(ctx context.Context, s *selector, options runner.Options) (*runner.Run, error) {
	if exact := options; len(options.Query.Selectors) > 0 && !options.Query.Exact {
		exact.Query.Exact = true
		if run, err := a.newRun(ctx, s, exact); err == nil {
			return run, nil
		}
	}
	return a.newRun(ctx, s, options)
}

// newRunOfOne is for a command that works on one unit: that of the path in args,
// or else of the working directory. A folder or a glob will do, if it holds one unit.
func (a *app) newRunOfOne(ctx context.Context, s *selector, args []string) (*runner.Run, error) {
	run, err := a.newRunOfPath(ctx, s, runner.Options{Command: runner.Plan, Query: stack.Query{Selectors: args}, Events: a.messages})
	if err == nil && len(run.Selection().Units) != 1 {
		return nil, fmt.Errorf("%d units are selected: name one of them\nList them with: stackrun list %s", len(run.Selection().Units), shellWords(args))
	}
	return run, err
}

// tellOfGraphProblems returns the faults that [app.selectDespiteFaults] went past, or else prints the warnings.
func (a *app) tellOfGraphProblems(ctx context.Context, selection *stack.Selection) error {
	problems := selection.GraphProblems(ctx)
	if err := problems.Err(); err != nil {
		return err
	}
	for _, warning := range problems {
		a.console.Warn("%v", warning)
	}
	return nil
}
