package engine

import (
	"fmt"

	"github.com/hashicorp/go-version"
)

// Capabilities are the ways in which versions of the engines differ.
type Capabilities struct {
	// EarlyVariables says that the engine evaluates variables as it loads a module,
	// so that init, get, show and state pull take -var and -var-file.
	EarlyVariables bool
	// VariablesEverywhere says that workspace, output, force-unlock and the other state commands do too.
	VariablesEverywhere bool
	// ApplyTakesVariables says that the apply of a plan file accepts -var and
	// -var-file. Without it, one that an encrypted plan needs goes in TF_VAR_*.
	ApplyTakesVariables bool
	// ApplyRereadsVariables says that the apply of a plan file reads TF_VAR_* or
	// terraform.tfvars again, and fails unless the plan's overrides are repeated.
	ApplyRereadsVariables bool
}

// A span is the versions from one up to, but without, another, which may be
// left out. The zero value has none.
type span struct{ from, until string }

func (s span) has(v *version.Version) bool {
	reached := func(bound string) bool { return v.Core().GreaterThanOrEqual(version.Must(version.NewVersion(bound))) }
	return s.from != "" && reached(s.from) && (s.until == "" || !reached(s.until))
}

// The oldest versions that are supported.
const oldestTofu, oldestTerraform = "1.6", "1.3"

// Can returns what this version of the engine can do.
func (e *Engine) Can() Capabilities {
	in := func(tofu, terraform span) bool {
		if e.Tofu {
			return tofu.has(e.Version)
		}
		return terraform.has(e.Version)
	}
	return Capabilities{
		EarlyVariables:        in(span{from: "1.8"}, span{from: "1.15"}),
		VariablesEverywhere:   in(span{from: "1.8"}, span{}),
		ApplyTakesVariables:   in(span{from: "1.11"}, span{from: "1.10"}),
		ApplyRereadsVariables: in(span{from: "1.11"}, span{from: "1.10", until: "1.11.2"}),
	}
}

func (e *Engine) checkSupported() error {
	oldest := oldestTerraform
	if e.Tofu {
		oldest = oldestTofu
	}
	if (span{from: oldest}).has(e.Version) {
		return nil
	}
	return fmt.Errorf("%s (%s) is too old: stackrun supports Terraform from %s and OpenTofu from %s. Upgrade it, or name another with --engine",
		e, e.Path, oldestTerraform, oldestTofu)
}
