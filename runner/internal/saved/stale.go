package saved

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack"
)

// A Fingerprint is all that goes into a plan but the state and the world outside.
type Fingerprint struct {
	Configuration string `json:"configuration,omitempty"`
	Inputs        string `json:"inputs,omitempty"`
	Engine        string `json:"engine,omitempty"`
	// Watched covers all the files that the unit depends on, and State the
	// identity of its state. Older plans have neither.
	Watched string `json:"watched,omitempty"`
	State   string `json:"state,omitempty"`
	// Variables is Inputs less what no plan holds: ephemeral variables, and those that the
	// module does not declare. Older plans lack it.
	Variables string `json:"variables,omitempty"`
	// Ephemeral names the ephemeral variables that are given a value, with spaces between.
	Ephemeral string `json:"ephemeral,omitempty"`
}

// differences names the parts in which now differs.
func (f Fingerprint) differences(now Fingerprint) []string {
	var parts []string
	if f.Configuration != now.Configuration || f.Watched != "" && f.Watched != now.Watched {
		parts = append(parts, "configuration")
	}
	if f.Variables != now.Variables && f.Variables != "" || f.Inputs != now.Inputs && f.Variables == "" {
		parts = append(parts, "inputs")
	}
	if f.Engine != now.Engine {
		parts = append(parts, fmt.Sprintf("engine (%s then, %s now)", f.Engine, now.Engine))
	}
	if f.State != "" && f.State != now.State {
		parts = append(parts, "backend or workspace")
	}
	return parts
}

// Now is a unit as the apply finds it.
type Now struct {
	Fingerprint Fingerprint
	// State is the stamp of its state.
	State string
	// OtherProviders says that the lock file chooses other versions than the plan had.
	OtherProviders bool
	// Lacking names the files of an encrypted plan that are not there, and have not come out the same again.
	Lacking []string
	// DropsArgs says that the engine's words lack some that the plans were made with.
	DropsArgs bool
}

// Drops says whether the apply's words lack one of the stored ones.
func (m *Manifest) Drops(given []string) bool {
	return slices.ContainsFunc(m.Args, func(arg string) bool { return !slices.Contains(given, arg) })
}

// Matches is [Unit.Check] for what hooks can have a part in.
func (u Unit) Matches(now Now) bool {
	now.Fingerprint.Watched, now.OtherProviders = u.Fingerprint.Watched, false
	return u.Check(now) == nil
}

// Check returns why the plan must not be applied, or nil. The problem names no unit.
func (u Unit) Check(now Now) *stack.Problem {
	differs := u.Fingerprint.differences(now.Fingerprint)
	if now.OtherProviders {
		differs = append(differs, "providers' lock file")
	}
	if now.State != u.State {
		differs = append(differs, "state")
	}
	slices.Sort(differs)
	unset := u.Fingerprint.unset(now.Fingerprint)
	switch {
	case len(differs) > 0:
		advice := "Nothing was applied. " + planAgain + "."
		if now.DropsArgs {
			advice += " The engine's flags that are given now take the place of all that the plans were made with: repeat those too."
		}
		return &stack.Problem{Summary: "the saved plan is stale; changed since: " + strings.Join(differs, ", "), Detail: advice}
	case len(unset) > 0:
		return &stack.Problem{Summary: "an ephemeral variable had a value for the plan, and has none now: " + strings.Join(unset, ", "),
			Detail: fmt.Sprintf("Nothing was applied. Such values are not saved: set TF_VAR_%s, or give it as for the plan.", unset[0])}
	case len(now.Lacking) > 0:
		return &stack.Problem{Summary: "the saved plan wrote files that another plan does not write the same: " + hint.Some(now.Lacking, 3),
			Detail: "Nothing was applied. The files of an encrypted plan are not saved: apply it where it was made, copy them to the working directory, or make their build reproducible."}
	}
	return nil
}
