package saved

import (
	"errors"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/workdir"
	"github.com/stackrun/stackrun/stack/args"
)

// withhold drops all that an encrypted plan keeps secret. A deferred unit has no plan
// file, so the addresses of what it may destroy stay, to hold its apply to.
func (m *Manifest) withhold(unit *Unit) {
	m.Version = max(m.Version, encryptedVersion)
	if args.In(m.Args).Has("var") {
		m.Args, m.ArgsWithheld = nil, true
	}
	unit.Text = ""
	unit.Changes = slices.DeleteFunc(slices.Clone(unit.Changes), func(c engine.Change) bool { return unit.Deferred == "" || !c.Destroys() })
	unit.Outputs.Planned = maps.Clone(unit.Outputs.Planned)
	maps.DeleteFunc(unit.Outputs.Planned, func(_ string, output engine.Output) bool { return output.Value.IsKnown() })
}

// storedArtifacts are those whose contents the folder has. What an encrypted plan wrote may hold its secrets.
func (u Unit) storedArtifacts() []workdir.Artifact {
	if u.Encrypted {
		return nil
	}
	return u.Artifacts
}

// CheckArgs refuses an apply that does not repeat the words that were withheld.
func (m *Manifest) CheckArgs(given []string) error {
	if m.ArgsWithheld && len(given) == 0 {
		return errors.New("the plans are encrypted, so the words after -- that set their variables were not stored. Give the same ones again")
	}
	return nil
}

// HasEncrypted says that a consumer may have to wait until its producer's plan is read.
func (m *Manifest) HasEncrypted() bool {
	return slices.ContainsFunc(m.Units, func(u Unit) bool { return u.Encrypted })
}

// WithholdsOutputs says that consumers were planned with values that [Unit.PlannedWith] has to be given.
func (u Unit) WithholdsOutputs() bool { return u.Encrypted && u.Outputs.Planned != nil }

// PlannedWith joins the unknowns that were stored with the values that were withheld.
// Those come from the plan file or, for a deferred unit, from its state.
func (u Unit) PlannedWith(values map[string]engine.Output) Outputs {
	restored := u.Outputs
	restored.Planned = maps.Clone(u.Outputs.Planned)
	for name, output := range values {
		_, unknown := restored.Planned[name]
		if outdated := u.Deferred != "" && slices.Contains(u.Outputs.Changed, name); !unknown && !outdated {
			restored.Planned[name] = output
		}
	}
	return restored
}
