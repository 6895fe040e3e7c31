package hooks

import (
	"encoding/json"
	"os"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/digest"
)

// A stackrun that a hook calls learns from the environment which run it belongs to. It also
// takes back the TF_ variables that the hook got for its own unit: an input or a workspace
// of that unit would otherwise overrule those of every unit that this stackrun runs.

const callerVariable = "STACKRUN_HOOK_CALLER"

type caller struct {
	Family string
	// Added has the variables that the calling run has set for the hook's unit.
	Added map[string]addition
}

type addition struct {
	// Sum identifies the value, so that one which the hook has set itself stays.
	Sum string
	// Was is the value that it replaced, if any.
	Was *string `json:",omitempty"`
}

func sum(value string) string { return digest.New(value).String()[:16] }

func describeCaller(env map[string]string, family string) {
	c := caller{Family: family, Added: map[string]addition{}}
	for name, value := range env {
		was, wasSet := os.LookupEnv(name)
		if !strings.HasPrefix(name, "TF_") || wasSet && was == value {
			continue
		}
		added := addition{Sum: sum(value)}
		if wasSet {
			added.Was = &was
		}
		c.Added[name] = added
	}
	text, _ := json.Marshal(c) // strings cannot fail
	env[callerVariable] = string(text)
}

// callingFamily is set as the process starts, before any unit is read.
var callingFamily = leaveCallersUnit()

// CallingFamily names the outermost run from whose hook this process was called, or is "".
func CallingFamily() string { return callingFamily }

func leaveCallersUnit() (family string) {
	var c caller
	_ = json.Unmarshal([]byte(os.Getenv(callerVariable)), &c) // outside a hook there is none
	for name, added := range c.Added {
		switch {
		case sum(os.Getenv(name)) != added.Sum:
		case added.Was == nil:
			os.Unsetenv(name)
		default:
			os.Setenv(name, *added.Was)
		}
	}
	return c.Family
}
