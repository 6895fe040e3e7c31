package site

// Hooks may run long before their unit's apply: for a preview, or to read its state. If another unit's
// build has come between, they run again. The files spare them that where theirs are as they left them.

import (
	"context"
	"slices"
	"time"

	"github.com/stackrun/stackrun/runner/internal/hooks"
	"github.com/stackrun/stackrun/runner/internal/workdir"
	"github.com/stackrun/stackrun/stack"
)

// setUpCommands have the hooks that run whenever a unit is first opened, whatever the units before it have yet to do.
var setUpCommands = []string{hooks.ReadConfig, hooks.FetchSource, "init"}

// A hookGroup is a unit's hooks of one kind for one command. They run together.
type hookGroup struct {
	home, command string
	kind          stack.HookKind
}

// A hookBuild is a run of a group.
type hookBuild struct {
	ran    workdir.Span
	others runs
	// inUnit says that there was no working directory yet.
	inUnit bool
	files  workdir.Traces
}

func (s *Site) noteHook(hook stack.Hook, command string) (ended func()) {
	// A plan that was saved alone is applied as it is, though its producers' hooks run for their outputs.
	if files, known := hook.FilesWritten(); known && len(files) == 0 || s.services.UsesSavedPlans && !s.Selected {
		return func() {}
	}
	run, setsUp := runs{hooks: 1}, slices.Contains(setUpCommands, command)
	if setsUp || s.repeats {
		run = runs{builds: 1}
	}
	noteEnd := s.noteRun(run)
	if !setsUp && (hook.Kind != stack.BeforeHook || command != s.Command) {
		return noteEnd
	}
	group := hookGroup{s.home(), command, hook.Kind}
	if s.hooked[group] == nil {
		s.hooked[group] = &hookBuild{ran: workdir.Span{From: time.Now()}, others: s.othersRuns(), inUnit: s.dir == nil}
	}
	return func() { noteEnd(); s.hooked[group].ran.To = time.Now() }
}

// RenewInitBuilds has init's hooks run again, since a later unit's plan may have written over their build.
// It does so only where Terragrunt would run them too: in a module without providers.
func (s *Site) RenewInitBuilds() {
	if s.hasHooks("init") && len(s.Module.Providers()) == 0 {
		s.forgetInit()
	}
}

// KeepHookBuilds ends a visit that the unit's apply may follow in a later one.
func (s *Site) KeepHookBuilds() {
	for group, build := range s.hooked {
		build.files = s.dir.WrittenIn(build.ran)
		s.services.hookBuilds.Store(group, build)
	}
}

// LostBuild reports whether those hooks have to run again, as a file that they built in an earlier visit has been written over.
func (s *Site) LostBuild(command string, kind stack.HookKind) bool {
	return s.lostBuild(hookGroup{s.home(), command, kind}, false) != nil
}

// lostBuild with unseen takes any program of another unit to have undone what the hooks did.
func (s *Site) lostBuild(group hookGroup, unseen bool) *hookBuild {
	kept, ok := s.services.hookBuilds.Load(group)
	if !ok || s.hooked[group] != nil {
		return nil
	}
	build, now := kept.(*hookBuild), s.othersRuns()
	// Other hooks come before their turn only if this unit has nothing to apply. But then its programs are run again, and may read the file.
	overtaken := now.builds != build.others.builds || now != build.others && s.Module.PlanRunsPrograms()
	if (!unseen || now == build.others) && (!overtaken || len(build.files.Replaced()) == 0) {
		return nil
	}
	s.services.hookBuilds.Delete(group)
	s.repeats = true
	return build
}

// RepeatSetUpHooks runs those again that have lost their build, and reports whether there were any. If the unit
// shares a context with others, those that Terragrunt runs for every command are not trusted to have left their work in files.
func (s *Site) RepeatSetUpHooks(ctx context.Context, sharesContext bool) (repeated bool, err error) {
	for _, command := range setUpCommands {
		for _, kind := range []stack.HookKind{stack.BeforeHook, stack.AfterHook} {
			unseen := sharesContext && command == hooks.ReadConfig && slices.ContainsFunc(s.hooks(command, kind), stack.Hook.IsOpaque)
			build := s.lostBuild(hookGroup{s.home(), command, kind}, unseen)
			if build == nil {
				continue
			}
			if err := s.repeat(ctx, command, kind, build.inUnit); err != nil {
				return true, err
			}
			repeated = true
		}
	}
	return repeated, nil
}

// LostContext reports whether the before hooks of an earlier visit have to run again, since other units' inits have run them too,
// and may have switched a context to theirs. It is false unless init runs them all, so that they bear repeating, and nothing closes them.
func (s *Site) LostContext(command string) bool {
	kept, ok := s.services.hookBuilds.Load(hookGroup{s.home(), command, stack.BeforeHook})
	before := s.hooks(command, stack.BeforeHook)
	lost := ok && kept.(*hookBuild).others.builds != s.othersRuns().builds && slices.ContainsFunc(before, stack.Hook.IsOpaque) &&
		!slices.ContainsFunc(before, func(hook stack.Hook) bool { return !hook.SetsUp() }) && !slices.ContainsFunc(s.hooks(command, stack.AfterHook), stack.Hook.SetsUp)
	s.repeats = s.repeats || lost
	return lost
}

func (s *Site) repeat(ctx context.Context, command string, kind stack.HookKind, inUnit bool) error {
	if dir := s.dir; inUnit {
		s.dir = nil
		defer func() { s.dir = dir }()
	}
	if kind == stack.BeforeHook {
		return s.hookRunner(command).Before(ctx, command)
	}
	return s.hookRunner(command).After(ctx, command, nil, true)
}
