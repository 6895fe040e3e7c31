package runner

import (
	"time"

	"github.com/stackrun/stackrun/runner/internal/gate"
)

// ReportVersion is the version of the JSON form of [Report] and [Event].
const ReportVersion = 1

// A Report is the outcome of a run. It is free of secrets.
type Report struct {
	Version int       `json:"version"`
	Command Command   `json:"command"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
	// Dir is the working directory, where the units' paths start, from the project's
	// root. It is empty in a report that does not tell.
	Dir string `json:"dir,omitempty"`
	// Destroying says that consumers went first, as in a destroy or its plan.
	Destroying bool `json:"destroying,omitempty"`
	// Units has every selected unit, each after those it waits for.
	Units []Result `json:"units"`
	// CriticalPath is the chain of units that took longest, first to last.
	CriticalPath []string `json:"critical_path,omitempty"`
	// Removed lists the units deleted since the revision that the selection
	// was compared with. They are never run.
	Removed []string `json:"removed,omitempty"`
	// ChangedSince is that revision, as it was given. It is set only with Removed.
	ChangedSince string `json:"changed_since,omitempty"`
	// Error is why the run stopped before its first unit, if it did.
	Error string `json:"error,omitempty"`
	// Layers gives the order between the units' layers. It is nil in a report
	// that does not tell.
	Layers []LayerOrder `json:"layers,omitempty"`
	// Next says what to type after the run. The command line sets it.
	Next string `json:"next,omitempty"`
}

// A LayerOrder is a layer, and the layers that it waits for.
type LayerOrder struct {
	Name  string   `json:"name"`
	After []string `json:"after"`
}

// A Result is the outcome for one unit.
type Result struct {
	Path   string `json:"path"`
	Layer  string `json:"layer,omitempty"`
	Status Status `json:"status"`
	// Add, Change and Destroy count resources as the engine does: a replacement
	// is one add and one destroy. For [Drift] they count what was changed and
	// deleted outside. They mean nothing unless Counted is set.
	Add     int  `json:"add"`
	Change  int  `json:"change"`
	Destroy int  `json:"destroy"`
	Counted bool `json:"counted"`
	// Import, Move and Forget count resources that enter the state, change their
	// address in it, or leave it and live on.
	Import int `json:"import"`
	Move   int `json:"move"`
	Forget int `json:"forget"`
	// Changes lists the resources behind the counts: for an apply, what was done.
	Changes []Change `json:"changes,omitempty"`
	// NotDone lists what an apply that failed or was stopped had yet to do.
	NotDone []Change `json:"not_done,omitempty"`
	// Unapplied lists, for [Drift], what an apply would change because the code
	// is ahead of the state.
	Unapplied []Change `json:"unapplied,omitempty"`
	// NotPlanned says that a [Deferred] unit has no plan, or none for some of its
	// resources, so that what it will destroy is not known.
	NotPlanned bool `json:"not_planned,omitempty"`
	// NotRefreshed counts the resources that [Options.MinimalRefresh] has taken to be as the state has them.
	NotRefreshed int `json:"not_refreshed,omitempty"`
	// Policies has the verdict of each policy that saw a plan of the unit.
	Policies []PolicyResult `json:"policies,omitempty"`
	// Dependencies are the units that this one has a direct edge to, selected or
	// not. It is nil in a report that does not tell.
	Dependencies []string `json:"dependencies"`
	// MovedFrom is the unit's former path, if its state is or would be carried over.
	MovedFrom string `json:"moved_from,omitempty"`
	// MetaTargets were applied, or would be, before the rest of the unit.
	MetaTargets []string `json:"meta_targets"`
	// Reason is one line on why the unit is deferred, skipped, blocked,
	// interrupted or failed.
	Reason string `json:"reason"`
	// RefusedBy is the guard that failed the unit, if one did. Reports from before
	// version 0.3.0 do not tell.
	RefusedBy Guard `json:"refused_by,omitempty"`
	// Error is the whole message of a failure, with the next step. File and Line
	// are its place, if it has one; File is relative to the working directory.
	Error string `json:"error,omitempty"`
	File  string `json:"file,omitempty"`
	Line  int    `json:"line,omitempty"`
	// Diff is the plan as the engine words it, without colour, or what a
	// [Passthrough] command printed.
	Diff string `json:"diff,omitempty"`
	// ExitCode is the engine's, for a [Passthrough] command that failed.
	ExitCode int `json:"exit_code,omitempty"`
	// Log is the path of the unit's full log.
	Log string `json:"log,omitempty"`
	// Started is zero for a unit that never started.
	Started time.Time `json:"started,omitzero"`
	Seconds float64   `json:"seconds"`

	// The rest is only in merged reports. IdleSeconds passed between the unit's tries, and is no part of Seconds.
	IdleSeconds float64 `json:"idle_seconds,omitempty"`
	// EarlierErrors are those of the tries before the last.
	EarlierErrors []string `json:"earlier_errors,omitempty"`
	// StillToRun says of a [Blocked] unit that a retry has mended what it waited for.
	StillToRun bool `json:"still_to_run,omitempty"`
}

// A Guard is a check that can refuse a unit's plan. Later versions may add more.
type Guard string

// The guards.
const (
	// GuardPreventDestroy is prevent_destroy in the configuration.
	GuardPreventDestroy = Guard(gate.PreventDestroy)
	// GuardNoDestroy is [Options.NoDestroy].
	GuardNoDestroy = Guard(gate.NoDestroy)
	// GuardExpect is [Options.Expect].
	GuardExpect = Guard(gate.Expect)
	// GuardPolicy is a policy of stackrun.hcl. [Result.Policies] says which.
	GuardPolicy = Guard(gate.Policy)
	// GuardSavedPlan refuses a saved plan that is stale, or changes that it does not hold.
	GuardSavedPlan = Guard(gate.SavedPlan)
	// GuardApprovedPlan is [Options.Approved].
	GuardApprovedPlan = Guard(gate.ApprovedPlan)
	// GuardApproval refuses changes that [Options.Approve] was asked about, and did not approve.
	GuardApproval = Guard(gate.Approval)
	// GuardStep refuses a meta-target step that would harm resources which cannot be planned before it.
	GuardStep = Guard(gate.Step)
	// GuardDependent holds a unit whose plan destroys something, since a selected unit that depends on it cannot be applied.
	GuardDependent = Guard(gate.Dependent)
	// GuardOwner refuses a plan that would destroy, or make again, what belongs to another unit.
	GuardOwner = Guard(gate.Owner)
	// GuardOrder refuses a unit that turns out to read the state of one that it does not wait for.
	GuardOrder = Guard(gate.Order)
)

// A PolicyResult is what a policy made of a plan.
type PolicyResult struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Output string `json:"output,omitempty"`
}

// A Change is what a plan does to one resource.
type Change struct {
	Address string `json:"address"`
	// Action is create, update, replace, delete, import, move or forget.
	Action string `json:"action"`
	// Digest is a salted digest of the real address, if Address is masked.
	Digest string `json:"digest,omitempty"`
	// Tainted says, of a change that is not done, that its object was made but not finished. The next apply replaces it.
	Tainted bool `json:"tainted,omitempty"`
}

// A Status is how a unit ended.
type Status string

// The statuses of a unit.
const (
	Applied   Status = "applied"
	Destroyed Status = "destroyed"
	// Planned means that the plan has changes or, for [Drift], found some.
	Planned   Status = "planned"
	Unchanged Status = "unchanged"
	// Deferred means that the plan cannot be final until something is applied.
	Deferred Status = "deferred"
	// Skipped means not run, by choice.
	Skipped Status = "skipped"
	// Blocked means that something the unit waits for failed.
	Blocked     Status = "blocked"
	Failed      Status = "failed"
	Interrupted Status = "interrupted"
	// Ran is the success of a [Passthrough] command.
	Ran Status = "ran"
)

// Count returns how many units ended with one of the statuses.
func (r *Report) Count(statuses ...Status) int {
	n := 0
	for _, unit := range r.Units {
		for _, status := range statuses {
			if unit.Status == status {
				n++
			}
		}
	}
	return n
}
