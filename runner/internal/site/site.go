// Package site is one unit made ready for its engine: locked against other runs,
// with its working directory, arguments, init, hooks and retries, and the
// identity of its state. It knows nothing of the run or of other units.
//
// A Site is for one goroutine at a time.
package site

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"sync"

	"github.com/stackrun/stackrun/runner/internal/arguments"
	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hooks"
	"github.com/stackrun/stackrun/runner/internal/journal"
	"github.com/stackrun/stackrun/runner/internal/secrets"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/runner/internal/workdir"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/args"
	"github.com/stackrun/stackrun/stack/module"
)

// A Phase is what a site is busy with, by the name that events have for it.
type Phase string

// The phases.
const (
	// Interactive is for a program that the user sees and talks to.
	Interactive  Phase = ""
	Waiting      Phase = "waiting"
	Preparing    Phase = "preparing"
	Initializing Phase = "initializing"
	RunningHook  Phase = "hook"
	Planning     Phase = "planning"
	Applying     Phase = "applying"
	Destroying   Phase = "destroying"
	Running      Phase = "running"
)

// A Watcher is told what a site does.
type Watcher interface {
	Enter(Phase)
	Line(engine.Line)
	Notice(text string)
	// Warn may be given the same text several times.
	Warn(text string)
	// LogPath is where the lines are kept.
	LogPath() string
}

// A Use is what a site is opened for.
type Use int

// The uses.
const (
	// ForPlans gives the user's flags to plans and applies.
	ForPlans Use = iota
	// ForState takes only the flags that may choose the state.
	ForState
	// ForVerbatim is for a command whose words go to the engine as they are.
	ForVerbatim
)

// A Spec says which unit to open, and what for.
type Spec struct {
	Unit   *stack.Unit
	Config *stack.Config
	Use    Use
	// Command is the engine command whose arguments and environment hold.
	Command string
	// Flags are those of the command line. A unit that is not Selected gets only
	// those that may choose its state.
	Flags    args.Flags
	Selected bool
	Watcher  Watcher
	// Inflow, if set, says where secrets enter the module, so that what they reach is hidden.
	Inflow *secrets.Inflow
	// DropsJSON says that nothing outside the site needs a plan's JSON.
	DropsJSON bool
	// OldState, if set, is read and planned against in place of the unit's state, as it has yet to be carried over from a former path.
	OldState *state.Document
	// BackendOnly, with ForState, uses nothing but the unit's remote_state: no hook runs, and no module or provider is fetched.
	BackendOnly bool
	// Unlocked, with BackendOnly, is for [Site.StateSoFar] while the unit may be open elsewhere.
	Unlocked bool
}

// ErrNeedsModule says that remote_state alone does not tell where a unit's state is.
var ErrNeedsModule = errors.New("its state cannot be found without its module")

// A Site is an open unit.
type Site struct {
	Spec
	Engine *engine.Engine
	// Module is the working directory's, as init and the hooks have left it.
	Module *module.Module
	// Args is what the engine is given.
	Args arguments.Set
	// Interleaved says that another run has had the unit since this one last did.
	Interleaved bool
	// WithoutModule says that the working directory has nothing but the backend, on request or as the source could not be fetched.
	WithoutModule bool
	// HasApplied says that this visit has started an apply.
	HasApplied bool

	services *Services
	dir      *workdir.Dir
	scratch  scratch
	// workspaceExists is false until an engine has shown that.
	workspaceExists bool
	// lackedProvider says that an engine has missed one after an init.
	lackedProvider bool
	// stateFile is the last identity's.
	stateFile string
	init      initStatus
	held      *journal.UnitLock
	// planned is from the start of this visit's first plan to the end of its last.
	planned workdir.Span
	// beforePlans is what other units had run by then.
	beforePlans runs
	// hooked has the hooks that have run in this visit and may have built something, and repeats says that they ran before.
	hooked  map[hookGroup]*hookBuild
	repeats bool
	// putBack undoes what has been done to the files that -out names.
	putBack []func() error
}

// Open locks the unit and brings its working directory up to date. It takes no
// other unit's lock, so two runs cannot deadlock.
func (v *Services) Open(ctx context.Context, spec Spec) (*Site, error) {
	s := &Site{Spec: spec, services: v, hooked: map[hookGroup]*hookBuild{}}
	s.Args = arguments.New(arguments.Spec{Unit: spec.Unit, Config: spec.Config, Command: spec.Command, Typed: spec.Flags, Selected: spec.Selected,
		Plans: spec.Use == ForPlans, ReadsState: spec.Use == ForState, PrivatePath: v.PrivatePath, Warn: spec.Watcher.Warn})
	if spec.Use == ForVerbatim && !args.NeedsInit(spec.Command) {
		s.init = initUnwanted
	}
	if spec.BackendOnly && !s.findsStateWithoutModule() {
		return nil, ErrNeedsModule
	}
	var err error
	if s.Engine, err = v.FindEngine(ctx, spec.Unit, spec.Config); err != nil {
		return nil, err
	}
	if err := s.lock(ctx); err != nil {
		return nil, err
	}
	if err := s.prepare(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

var userName = sync.OnceValue(func() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "user " + strconv.Itoa(os.Getuid())
})

func (s *Site) lock(ctx context.Context) error {
	if s.Unlocked {
		return nil
	}
	self := journal.Holder{Run: s.services.Folder.ID, Command: s.services.Verb, User: userName(), Family: hooks.CallingFamily()}
	held, err := journal.LockUnit(ctx, s.home(), self, func(whom string) {
		s.Watcher.Enter(Waiting)
		s.Watcher.Notice("waiting for " + whom)
	})
	if err != nil {
		return err
	}
	s.held, s.Interleaved = held, held.Previous.Run != self.Run
	if held.Borrowed != nil {
		s.Config = withoutHooks(*s.Config, held.Borrowed.Hooks)
	}
	if s.Interleaved {
		s.services.States.Forget(s.home())
	}
	return nil
}

func (s *Site) prepare(ctx context.Context) error {
	if s.BackendOnly {
		config := *s.Config
		config.Hooks, s.Config = nil, &config
		if err := s.prepareBackendOnly(); err != nil {
			return err
		}
		return s.readModule()
	}
	s.Watcher.Enter(Preparing)
	if _, done := s.services.configRead.LoadOrStore(s.Unit.Dir, true); !done {
		if err := s.withHooks(ctx, hooks.ReadConfig, nothing); err != nil {
			return err
		}
	}
	if err := s.prepareDir(ctx); err != nil {
		return err
	}
	if err := s.settleEngine(ctx); err != nil {
		return err
	}
	return s.readModule()
}

func nothing() error { return nil }

// readModule reads the working directory, with the modules that init has
// fetched, and gives its variables their inputs.
func (s *Site) readModule() error {
	mod, err := module.Open(s.dir.Path, s.dataDir(), s.Engine.Tofu)
	if errors.Is(err, module.ErrNoModule) {
		return errors.New("the unit has no .tf files, in its folder or its source. Add some, or set terraform.source")
	}
	if err != nil {
		return err
	}
	s.Module = mod
	if s.Inflow != nil {
		s.services.Secrets.For(s.Unit.Path).Follow(s.Inflow, mod)
	}
	if kind, _ := mod.WrittenBackend(); kind == "" && s.Config.Backend != nil && !s.Config.Backend.Generated {
		return &stack.Problem{Position: s.Config.Backend.At, Summary: "remote_state would be ignored: the module has no backend block",
			Detail: fmt.Sprintf("Add `terraform { backend %q {} }` to the module, or `generate` to remote_state.", s.Config.Backend.Type)}
	}
	return s.Args.Load(s.dir.Path, mod, s.Engine.Can(), s.lessGivenPlan)
}

// Dir is the working directory.
func (s *Site) Dir() string { return s.dir.Path }

// Close releases the unit.
func (s *Site) Close() error {
	if !s.Unlocked {
		defer s.held.Release()
	}
	if s.Args.File != "" {
		os.Remove(s.Args.File) // or else it goes with the private folder
	}
	var errs []error
	for _, undo := range slices.Backward(s.putBack) {
		errs = append(errs, undo())
	}
	if s.dir != nil {
		errs = append(errs, s.dir.Close())
	}
	return errors.Join(errs...)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
