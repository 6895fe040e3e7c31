package stack

import (
	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/selection"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// What a project is opened and asked with.
type (
	// Options are the settings of a run that can change what a project holds.
	Options = unit.Options
	// Fetching says how a project downloads what it needs before any unit's turn.
	Fetching = unit.Fetching
	// A Query says which units to run. The zero Query is the unit in the working directory.
	Query = selection.Query
)

// Units, and what they have.
type (
	// A Unit is one root module with one state. Its Evaluate, Role and Render compute its configuration.
	Unit = unit.Unit
	// A Request is the circumstances of an evaluation.
	Request = unit.Request
	// A Dependency is an edge from a unit to one that it waits for.
	Dependency = unit.Dependency
	// DependencyKind says why one unit waits for another.
	DependencyKind = unit.DependencyKind
	// An OutputRef is a reference to one output of a dependency.
	OutputRef = unit.OutputRef
	// A Policy is a program that may refuse a unit's plan.
	Policy = unit.Policy
	// A Move is a moved block of stackrun.hcl.
	Move = unit.Move
)

// The kinds of dependency.
const (
	// Outputs is a dependency block whose outputs can be read.
	Outputs = unit.Outputs
	// Order only waits: a dependencies block, skip_outputs, or after in stackrun.hcl.
	Order = unit.Order
	// RemoteState is a terraform_remote_state data source, which the engine reads itself.
	RemoteState = unit.RemoteState
)

// ErrFetchPostponed, in the error of a [Fetching]'s Unit, leaves the download to the unit's turn.
var ErrFetchPostponed = unit.ErrFetchPostponed

// Faults in the files.
type (
	// A Problem is one fault in the configuration, or a warning about it.
	Problem = diag.Problem
	// Problems is every fault found in one pass. Its Err is nil if all are warnings.
	Problems = diag.Problems
	// A Position is a line of a file, whose path is relative to [Project.Dir].
	Position = diag.Position
)
