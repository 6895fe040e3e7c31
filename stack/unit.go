package stack

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/lang"
)

// A Unit is one root module with one state. A project has one Unit for each, so
// pointers may be compared. It is safe for concurrent use, and must not be changed.
type Unit struct {
	// Path is relative to [Project.Dir], and Dir absolute.
	Path, Dir string
	// File is the absolute path of the unit's file; "" for a plain root module.
	File string
	// Layer is "" for a unit in none.
	Layer string
	// Plain is set for a root module without a unit file. It runs in place.
	Plain bool
	// Dependencies are the direct edges. Several may lead to one unit.
	Dependencies []*Dependency
	// PossibleReads are no edges. They lead from a terraform_remote_state whose owner
	// is uncertain to each unit that may be it, and that this one waits for anyway.
	PossibleReads []*Dependency
	// MetaTargets are the addresses that stackrun.hcl pins for the unit, less
	// those that its module certainly lacks.
	MetaTargets []string
	// BackendConfig holds the values for -backend-config that stackrun.hcl gives: absolute files, and key=value.
	BackendConfig []string
	// VarFiles holds the absolute files for -var-file that stackrun.hcl gives.
	VarFiles []string
	// Workspace is the workspace that stackrun.hcl chooses, or "".
	Workspace string

	project     *Project
	hasModule   bool // its own folder has .tf files
	opened      lazy[opened]
	edges       lazy[declaredEdges]
	linked      lazy[Problems]
	facts       lazy[*staticFacts]
	remoteFacts lazy[*staticFacts]
	download    lazy[outcome[string]]
}

// DependencyKind says why one unit waits for another.
type DependencyKind int

// The kinds of dependency.
const (
	// Outputs is a dependency block whose outputs can be read.
	Outputs DependencyKind = iota
	// Order only waits: a dependencies block, skip_outputs, or after in stackrun.hcl.
	Order
	// RemoteState is a terraform_remote_state data source, which the engine reads itself.
	RemoteState
)

// A Dependency is an edge from a unit to one that it waits for.
type Dependency struct {
	// Name is the label of the dependency block or the address of the data source; else "".
	Name string
	// Instance is that address with the key of the instance that reads the state, or without
	// one if all do. It is "" if they cannot be named, and for any other kind.
	Instance string
	Kind     DependencyKind
	Unit     *Unit
	At       Position
	// Reads are the references to outputs by name.
	Reads []OutputRef
	// ReadsAll says that the outputs are also used whole, or by a computed name.
	ReadsAll bool

	target string // the absolute path as it was written
	// guessed marks an edge that gives way rather than make the graph invalid.
	guessed bool
	// member is set if the edge is one of several that a dependency on a stack stands for.
	member *stackMember
}

// OnStack reports whether the edge is one of those that a dependency on a stack stands for.
func (d *Dependency) OnStack() bool { return d.member != nil }

// An OutputRef is a reference to one output of a dependency.
type OutputRef = lang.OutputRef

// A Request is the circumstances of an evaluation.
type Request struct {
	// Command and Args are what get_terraform_command and get_terraform_cli_args give.
	Command string
	Args    []string
	// SkipInputs evaluates only what it takes to reach the unit's state.
	SkipInputs bool
	// Offline runs no program: what run_cmd, sops and aws would give is unknown.
	Offline bool
	// EveryDependency asks for the outputs of each dependency block, needed or not.
	EveryDependency bool
	// Env holds extra variables for get_env and for programs.
	Env map[string]string
	// Outputs returns a dependency's outputs as an object, or an unknown value. It is
	// called at most once for each, and only if they are needed. Its error is returned
	// as it is. If it is nil, all outputs are unknown.
	Outputs func(d *Dependency, mocks Mocks) (cty.Value, error)
}

// candidate returns the unit that a folder holds, or nil. It may yet turn out to be a parent.
func (p *Project) candidate(ctx context.Context, f folder) *Unit {
	if f.unitFile == "" && (!f.hasModule || !p.isPlainUnit(ctx, f.dir)) {
		return nil
	}
	return p.unit(f.dir, f)
}

// unit returns the one Unit that goes by an absolute path.
func (p *Project) unit(path string, f folder) *Unit {
	return p.units.get(path, func() *Unit {
		layer, _ := p.layers.of(f.dir) // link reports the fault
		u := &Unit{Path: p.show(path), Dir: f.dir, File: f.unitFile, Layer: layer, Plain: f.unitFile == "", project: p, hasModule: f.hasModule}
		u.takeSettings()
		return u
	})
}

// unitAt returns the unit whose folder or file is at an absolute path, or nil.
func (p *Project) unitAt(ctx context.Context, path string) (*Unit, error) {
	if u, ok := p.units.peek(path); ok {
		return u, nil
	}
	if err := p.generateAround(ctx, path); err != nil {
		return nil, err
	}
	isFile := exists(path) && !isDir(path)
	dir := path
	if isFile {
		dir = filepath.Dir(path)
	}
	f, err := p.readFolder(dir)
	switch {
	case err != nil:
		return nil, err
	case !isFile || path == f.unitFile:
		return p.candidate(ctx, f), nil
	case !slices.Contains([]string{".hcl", ".json"}, filepath.Ext(path)) || filepath.Base(path) == lang.StackFile:
		return nil, nil
	}
	f.unitFile = path // a unit file of another name goes by its own path
	return p.unit(path, f), nil
}

type opened struct {
	file *lang.Unit
	err  error
}

func (u *Unit) open(ctx context.Context) (*lang.Unit, error) {
	o := u.opened.get(func() opened {
		if err := u.project.generateAround(ctx, u.Dir); err != nil {
			return opened{err: err}
		}
		file, err := u.project.loader.Open(u.File)
		if err == nil {
			file.CanDependOn = u.project.canDependOn
		}
		return opened{file, err}
	})
	return o.file, o.err
}

func (u *Unit) request(ctx context.Context, r Request) lang.Request {
	request := lang.Request{Command: r.Command, Args: r.Args, SkipInputs: r.SkipInputs, Offline: r.Offline, EveryDependency: r.EveryDependency, Env: r.Env}
	if r.Outputs == nil {
		return request
	}
	request.Outputs = func(wanted lang.Dependency, mocks Mocks) (cty.Value, error) {
		edges := slices.DeleteFunc(slices.Clone(u.Dependencies), func(d *Dependency) bool { return d.Name != wanted.Name || d.target != wanted.Path })
		if len(edges) > 0 && edges[0].member != nil {
			return stackOutputs(edges, 0, func(d *Dependency) (cty.Value, error) { return r.Outputs(d, mocks.Of(d.member.names)) })
		}
		if len(edges) > 0 {
			return r.Outputs(edges[0], mocks)
		}
		if slices.ContainsFunc(u.declaredEdges(ctx).Dependencies, func(d lang.Dependency) bool { return d.Incidental && d.Path == wanted.Path }) {
			return cty.DynamicVal, nil // the edge gave way
		}
		return cty.NilVal, lang.ErrNoEdge
	}
	return request
}

// evaluate calls a method of the unit's file, and words its faults.
func evaluate[T any](ctx context.Context, u *Unit, r Request, method func(*lang.Unit, context.Context, lang.Request) (T, error)) (T, error) {
	var result T
	file, err := u.open(ctx)
	if err == nil {
		result, err = method(file, ctx, u.request(ctx, r))
	}
	return result, u.project.explain(u.Path, err)
}

// Evaluate computes the unit's configuration. Faults in it come as [Problems].
func (u *Unit) Evaluate(ctx context.Context, r Request) (*Config, error) {
	if u.Plain {
		return u.withRealState(ctx, u.project.loader.PlainConfig(u.Dir))
	}
	config, err := evaluate(ctx, u, r, (*lang.Unit).Evaluate)
	if err != nil {
		return config, err
	}
	return u.withRealState(ctx, config)
}

// Role evaluates only the role that the unit assumes, whose credentials the rest may need. It is nil for none.
func (u *Unit) Role(ctx context.Context, r Request) (*Role, error) {
	if u.Plain {
		return u.project.loader.PlainConfig(u.Dir).Role, nil
	}
	return evaluate(ctx, u, r, (*lang.Unit).Role)
}

// Render returns the whole configuration as one object. Secrets carry [Sensitive].
func (u *Unit) Render(ctx context.Context, r Request) (cty.Value, error) {
	if u.Plain {
		return cty.ObjectVal(map[string]cty.Value{"inputs": cty.EmptyObjectVal}), nil
	}
	return evaluate(ctx, u, r, (*lang.Unit).Render)
}

// LocalState reports whether the files show that the unit keeps its state on this machine.
func (u *Unit) LocalState(ctx context.Context) bool { return u.staticFacts(ctx).state.IsLocal() }
