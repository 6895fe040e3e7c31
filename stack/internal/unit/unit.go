package unit

import (
	"context"
	"sync"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/lazy"
	"github.com/stackrun/stackrun/stack/internal/settings"
)

// A Unit is one root module with one state. A project has one Unit for each, so
// pointers may be compared. It is safe for concurrent use, and must not be changed.
type Unit struct {
	// Path is relative to [Project.Dir], and Dir absolute.
	Path, Dir string
	// Instance is "" unless the unit is one of several states of the root module in Dir, as roots/app@prod is.
	Instance string
	// ID is Path as an absolute path. Unlike Dir, it differs between any two units.
	ID string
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
	// LateReads are no edges either. They lead from a remote state to its owner where that would close
	// a cycle. The owner then waits for this unit, which sees the outputs from before the owner's turn.
	LateReads []*Dependency
	// MetaTargets are the addresses that stackrun.hcl pins for the unit, less
	// those that its module certainly lacks.
	MetaTargets []string
	// BackendConfig holds the values for -backend-config that stackrun.hcl gives: absolute files, and key=value.
	BackendConfig []string
	// VarFiles holds the absolute files for -var-file that stackrun.hcl gives.
	VarFiles []string
	// Workspace is the workspace that stackrun.hcl chooses, or "".
	Workspace string

	project *Project
	entry   *discover.Entry
	// given has what each matching unit block gives, and settingsErr their faults.
	given        []settings.Values
	settingsErr  error
	ringWarnings diag.Problems
	// linkedReads has the address of each terraform_remote_state that linking has seen, and
	// unsettledReads those of them for which the files do not say which state it is.
	linkedReads, unsettledReads []string
	// gap has what linking has left open, and found each foundRead that a run has filled it with.
	found       sync.Map
	gap         Gap
	linked      lazy.Value[diag.Problems]
	facts       lazy.Value[*Facts]
	remoteFacts lazy.Value[*Facts]
	download    lazy.Fallible[string]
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
	At       diag.Position
	// Reads are the references to outputs by name.
	Reads []OutputRef
	// ReadsAll says that the outputs are also used whole, or by a computed name.
	ReadsAll bool

	target string // the absolute path as it was written
	// Guessed marks an edge that gives way rather than make the graph invalid.
	Guessed bool
	// member is set if the edge is one of several that a dependency on a stack stands for.
	member *stackMember
}

// OnStack reports whether the edge is one of those that a dependency on a stack stands for.
func (d *Dependency) OnStack() bool { return d.member != nil }

// An OutputRef is a reference to one output of a dependency.
type OutputRef = lang.OutputRef

// LocalState reports whether the files show that the unit keeps its state on this machine.
func (u *Unit) LocalState(ctx context.Context) bool { return FactsOf(ctx, u).State.IsLocal() }

// OtherUnitDirs lists the absolute folders of the other units of the project, selected or not.
func (u *Unit) OtherUnitDirs(ctx context.Context) []string {
	var dirs []string
	for _, other := range u.project.AllUnits(ctx) {
		if other.Dir != u.Dir {
			dirs = append(dirs, other.Dir)
		}
	}
	return dirs
}
