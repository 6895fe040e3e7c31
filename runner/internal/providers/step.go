package providers

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/plugincache"
	"github.com/stackrun/stackrun/runner/internal/providers/proxy"
	"github.com/stackrun/stackrun/stack/cliconfig"
	"github.com/stackrun/stackrun/stack/module"
)

// A Verb is a kind of engine command.
type Verb int

// The verbs.
const (
	// State reads a state, and calls no provider.
	State Verb = iota
	Validate
	// Plan writes the step's PlanFile, and Show and Apply read it.
	Plan
	Show
	Apply
)

// A Step is one engine command.
type Step struct {
	Verb Verb
	// Module is the working directory as the engine will find it.
	Module   *module.Module
	PlanFile string
	// Flags are the command's.
	Flags []string
	// ApplyFollows, if set, says after a plan whether an apply with changes is likely to come next.
	ApplyFollows func() bool
	// RefreshOnly, if set, has the only objects that a plan refreshes where the proxy serves it. NotRefreshed is then told how many others there were.
	RefreshOnly  []engine.Object
	NotRefreshed func(int)
	// Explain is told why the step runs the plain way, or a second time.
	Explain func(reason string)
}

// targeted says whether the engine may read a resource in the state without a call to its provider.
func (s Step) targeted() bool {
	return s.hasFlag("target") || s.hasFlag("exclude") || s.hasFlag("invoke")
}

func (s Step) hasFlag(prefix string) bool {
	return slices.ContainsFunc(s.Flags, func(flag string) bool {
		name := strings.TrimLeft(flag, "-")
		return name != flag && strings.HasPrefix(name, prefix)
	})
}

// needs says which types the engine needs the schemas of.
type needs struct {
	all   bool
	names map[string]bool
	// planUnread says that a plan file could not tell its types.
	planUnread bool
}

func (n needs) has(name string) bool { return n.all || n.names[name] }

var errLocalExec = errors.New("it has a local-exec provisioner, and an engine started by that would find the proxy")

// needs leaves out the types that only a state has, unless a plan file tells
// them. The proxy refuses a call about one, and the step is run again.
func (s Step) needs() (needs, error) {
	types, complete := s.Module.ProviderTypes()
	n := needs{all: !complete, names: map[string]bool{}}
	for _, name := range types {
		n.names[name] = true
	}
	if s.hasFlag("generate-config-out") {
		return n, errors.New("-generate-config-out writes a file even if the plan fails, so it could not be repeated")
	}
	if s.Verb == Apply && s.Module.RunsLocalExec() {
		return n, errLocalExec
	}
	if s.Verb == Apply && !complete {
		return n, errors.New("not all of its modules could be read")
	}
	if s.Verb != Show && s.Verb != Apply {
		return n, nil
	}
	p, err := readPlan(s.PlanFile)
	if err != nil {
		n.all = n.all || s.Verb == Apply // a show can be repeated
		n.planUnread = true
		return n, nil
	}
	if s.Verb == Apply && p.words["local-exec"] {
		return n, errLocalExec
	}
	for name := range p.stateTypes {
		n.names[name] = true
	}
	for name := range p.words {
		n.names[name] = true
	}
	return n, nil
}

func request(session engine.Session, mod *module.Module) plugincache.Request {
	return plugincache.Request{Env: session.Env, Engine: session.Engine.Name(), WorkDir: session.Dir, Providers: mod.Providers()}
}

// leftToEngine returns why the engine must start this working directory's providers itself, or nil if the proxy may.
func leftToEngine(session engine.Session, mod *module.Module) error {
	for _, name := range append([]string{proxy.ReattachVariable}, proxy.LogVariables...) {
		if value := session.Env[name]; value != "" && !strings.EqualFold(value, "off") {
			return fmt.Errorf("%s is set", name)
		}
	}
	if kind, _ := mod.WrittenBackend(); kind == "remote" || kind == "cloud" {
		return errors.New("its backend may run the engine remotely")
	}
	if cliconfig.ReadIn(session.Env, session.Dir, session.Engine.Tofu).DevOverrides() {
		return errors.New("the CLI configuration has dev_overrides")
	}
	return nil
}
