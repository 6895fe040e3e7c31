package runner

import "time"

// An Event is one thing that happened in a run. Its text is free of secrets.
type Event struct {
	Kind EventKind `json:"kind"`
	Time time.Time `json:"time"`
	// Unit is a unit's path, or empty for the run as a whole.
	Unit string `json:"unit,omitempty"`
	// Pass and Units come with [PassStarted].
	Pass  Command  `json:"pass,omitempty"`
	Units []string `json:"units,omitempty"`
	// Phase and Resource come with [UnitProgress]. Resource is the address that
	// the engine works on, if it has named one.
	Phase    Phase  `json:"phase,omitempty"`
	Resource string `json:"resource,omitempty"`
	// Text comes with [UnitLog], [UnitPlanned], [Notice] and [Warning].
	Text string `json:"text,omitempty"`
	// Result comes with [UnitFinished].
	Result *Result `json:"result,omitempty"`
}

// An EventKind says which fields of an [Event] are set.
type EventKind string

// The kinds of event.
const (
	// PassStarted opens one walk over the units. An apply or destroy that asks
	// for approval makes two: a [Plan] pass for the preview, then its own.
	PassStarted EventKind = "pass_started"
	// UnitStarted comes at most once for a unit in a pass.
	UnitStarted  EventKind = "unit_started"
	UnitProgress EventKind = "unit_progress"
	// UnitLog is one line of an engine's or a hook's output.
	UnitLog EventKind = "unit_log"
	// UnitPlanned carries a plan with changes as the engine words it, without
	// colour. A unit with meta-targets has one for each step.
	UnitPlanned EventKind = "unit_planned"
	// UnitFinished comes once for every unit of a pass, started or not.
	UnitFinished EventKind = "unit_finished"
	Notice       EventKind = "notice"
	Warning      EventKind = "warning"
)

// A Phase is what a unit is busy with.
type Phase string

// The phases of a unit.
const (
	Waiting      Phase = "waiting" // for another run
	Preparing    Phase = "preparing"
	Initializing Phase = "initializing"
	RunningHook  Phase = "hook"
	Planning     Phase = "planning"
	Applying     Phase = "applying"
	Destroying   Phase = "destroying"
	Running      Phase = "running" // any other engine command
)

// A Command is what a run does to its units.
type Command string

// The commands.
const (
	Plan    Command = "plan"
	Apply   Command = "apply"
	Destroy Command = "destroy"
	Drift   Command = "drift"
	// Passthrough is any other engine command.
	Passthrough Command = "run"
)

// An Approval asks whether the plans of some units may be applied. Their text
// has already been sent as [UnitPlanned] events.
type Approval struct {
	// Command is [Apply] or [Destroy].
	Command Command
	// Units is the whole preview at first, and a single unit when its plan has
	// to be approved again. Other units keep running meanwhile.
	Units []Result
	// Reason says why a unit is asked about again. It is empty for the preview.
	Reason string
	// Warnings belong directly above the question.
	Warnings []string
}
