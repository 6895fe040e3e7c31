// Package saved is the folder that `plan --out` writes and `apply --plan` reads, and the
// rules by which a plan in it may still be applied. It runs nothing, and is given values.
//
// The folder has a versioned [Manifest], the engine's plan file of each unit, and the files that
// each plan wrote. All hold secrets, so it is private and ignores itself in git. Of an encrypted
// plan it has no text, no planned value and no written file: whoever has the key gets them from the engine.
//
// Each [Unit] has a [Fingerprint] of what its plan was made from, and the stamp of its state. The apply
// works both out again, in whichever checkout it runs, and [Unit.Check] refuses if they differ.
// A deferred unit has no plan file to hold it to, so [Manifest.DeferredDigest] covers more.
package saved

import (
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/workdir"
)

// A Manifest describes the plans of one run.
type Manifest struct {
	Version int `json:"version"`
	// The settings with which deferred units are planned again.
	Args       []string          `json:"args,omitempty"`
	Engine     string            `json:"engine,omitempty"`
	Features   map[string]string `json:"features,omitempty"`
	AllowMocks bool              `json:"allow_mocks,omitempty"`
	// ArgsWithheld says that there were Args, which have to be given again: they set variables of encrypted plans.
	ArgsWithheld bool `json:"args_withheld,omitempty"`
	// Byproducts are the files among the user's own that planning wrote, from the project root. No fingerprint covers them.
	Byproducts []string `json:"byproducts,omitempty"`

	Units []Unit `json:"units"`
}

// A Unit is one unit's plan, and what it was made from.
type Unit struct {
	// Path is relative to the project root.
	Path        string      `json:"path"`
	Skipped     bool        `json:"skipped,omitempty"`
	Fingerprint Fingerprint `json:"fingerprint"`
	// State is the lineage and serial of the state.
	State   string          `json:"state,omitempty"`
	Changes []engine.Change `json:"changes,omitempty"`
	Outputs Outputs         `json:"offer"`
	// Deferred is the reason of a unit that has no plan file.
	Deferred string `json:"deferred,omitempty"`
	// Encrypted says that the plan is, and so neither its Text nor a planned value is stored.
	Encrypted bool `json:"encrypted,omitempty"`

	// PlanFile is where Write takes the plan from. In the folder it is named after its Digest.
	PlanFile   string `json:"-"`
	Digest     string `json:"digest,omitempty"`
	HasChanges bool   `json:"has_changes,omitempty"`
	Text       string `json:"text,omitempty"`
	LockFile   string `json:"lock_file,omitempty"`
	// Artifacts are the files that the plan wrote. In the folder each is named after its sum.
	Artifacts []workdir.Artifact `json:"artifacts,omitempty"`
}

// Outputs are those that a unit's consumers were planned with.
type Outputs struct {
	// Planned is nil if they came from the state.
	Planned  map[string]engine.Output `json:"planned"`
	Declared []string                 `json:"declared,omitempty"`
	Changed  []string                 `json:"changed,omitempty"`
	Unread   bool                     `json:"unread,omitempty"`
	New      bool                     `json:"unborn,omitempty"`
	Partial  bool                     `json:"partial,omitempty"`
}

// ArgsWith returns the engine's words for an apply that is given these, and whether the stored ones are among them.
// Given words take the place of the stored ones, unless they only set ephemeral variables, which are never stored.
func (m *Manifest) ArgsWith(given []string) (words []string, recalled bool) {
	if len(m.Args) == 0 || len(withoutVariables(given, m.Ephemeral())) > 0 {
		return given, false
	}
	return slices.Concat(m.Args, given), true
}
