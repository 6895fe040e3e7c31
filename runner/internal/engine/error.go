package engine

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stackrun/stackrun/runner/internal/supervisor"
)

// An Error is an engine's failure.
type Error struct {
	Engine   *Engine
	ExitCode int
	// Text is the engine's error messages, without progress or stack traces.
	Text string
	// Panic is the first line of the engine's or a provider's crash.
	Panic string
	// Planned lists the resource instances that a failed plan did find changes for.
	Planned []string

	// started is when the command did.
	started time.Time
}

func (e *Error) Error() string {
	switch {
	case e.Panic != "" && e.Text != "":
		return fmt.Sprintf("a provider crashed under %s: %s\n\n%s", e.Engine, e.Panic, e.Text)
	case e.Panic != "":
		return fmt.Sprintf("%s crashed: %s", e.Engine, e.Panic)
	case e.ExitCode == supervisor.CrashExitCode:
		return fmt.Sprintf("%s crashed (exit code %d)\n%s", e.Engine, e.ExitCode, e.Text)
	case e.ExitCode < 0:
		return fmt.Sprintf("the supervisor of %s was killed, so the engine was interrupted, and has ended\n%s", e.Engine, e.Text)
	case e.Killed():
		return fmt.Sprintf("%s was killed by a signal (exit code %d)\n%s", e.Engine, e.ExitCode, e.Text)
	case !strings.HasPrefix(e.Text, "Error: "):
		return fmt.Sprintf("%s failed (exit code %d)\n%s", e.Engine, e.ExitCode, e.Text)
	}
	return e.Text
}

// Crashed says whether the engine or a provider panicked.
func (e *Error) Crashed() bool { return e.Panic != "" || e.ExitCode == supervisor.CrashExitCode }

// Killed says whether a signal ended the engine, with no chance to save, or its
// supervisor, so that it is not known how the engine ended.
func (e *Error) Killed() bool { return e.ExitCode > 128 || e.ExitCode < 0 }

// says matches a pattern whatever the width at which the engine wrapped text.
func says(text, pattern string) bool {
	return regexp.MustCompile("(?i)" + pattern).MatchString(strings.Join(strings.Fields(text), " "))
}

// ExpiredCredentials says whether a cloud refused a token for its age.
func (e *Error) ExpiredCredentials() bool {
	return says(e.Text, `ExpiredToken|RequestExpired|ExpiredAuthenticationToken|TokenExpired|invalid_rapt|AADSTS(700024|70043|700082)|`+
		`(token|credentials?|session)\b[^.]{0,40}\b(is|are|has|have)( been)? expired|expired (\w+ )?(token|credential)|token expired`)
}

// Transient says whether the failure looks like the network's.
func (e *Error) Transient() bool {
	return says(e.Text, `TLS handshake timeout|i/o timeout|connection reset|connection timed out|unexpected EOF|Client\.Timeout exceeded|`+
		`context deadline exceeded|temporary failure in name resolution|too many requests|bad gateway|service unavailable|gateway time-?out|`+
		`internal server error|(status|status ?code|response code|returned error):? (429|50[0234])\b|text file busy|`+
		`ssh_exchange_identification|remote end hung up`)
}

// NeedsInit says whether the engine asks for `init`.
func (e *Error) NeedsInit() bool {
	return says(e.Text, `Backend initialization required|Required plugins are not installed|Inconsistent dependency lock file|`+
		`Module not installed|Module source has changed|Module version requirements have changed`) || e.MissingProvider()
}

// MissingProvider says whether the code or the state needs one that init has not installed.
func (e *Error) MissingProvider() bool {
	return says(e.Text, `Missing required provider|unavailable provider`)
}

// MissingBucket says whether the backend's bucket or container does not exist.
func (e *Error) MissingBucket() bool {
	return says(e.Text, `NoSuchBucket|bucket (\S+ )?(does not|doesn't) exist|ContainerNotFound`)
}

// BackendChanged says whether the state would have to be moved.
func (e *Error) BackendChanged() bool {
	return says(e.Text, `Backend configuration changed|state migration|-migrate-state`)
}

// LockNotWritten says that the engine had a local state to itself, and gave up before it read it.
func (e *Error) LockNotWritten() bool { return says(e.Text, `could not write lock info`) }

// StalePlan says whether the state changed after the plan was made.
func (e *Error) StalePlan() bool {
	return says(e.Text, `Saved plan is stale|does not match the given state`)
}

// AboutState says whether the backend or the state itself could not be used.
func (e *Error) AboutState() bool {
	return e.Crashed() || e.NeedsInit() || says(e.Text, `state lock|backend|(load|refresh|read)(ing)? (the )?state`)
}

// A Diagnostic is one of an engine's error messages.
type Diagnostic struct {
	Summary string
	// File is relative to the working directory, and empty if there is none.
	File string
	Line int
	// Address is the resource instance or data source that failed, or "" if the engine names none.
	Address string
	text    string
}

// Diagnostics splits the error into the engine's messages.
func (e *Error) Diagnostics() []Diagnostic {
	place := regexp.MustCompile(`(?m)^  on (.+?) line (\d+)`)
	subject := regexp.MustCompile(`\A.*\n\n  with (.+),\n`)
	protected := regexp.MustCompile(`Resource (?:instance )?(.+?) has (?:lifecycle\.)?prevent_destroy`)
	var diagnostics []Diagnostic
	for _, text := range strings.Split("\n"+e.Text, "\nError: ")[1:] {
		text, _, _ = strings.Cut(text, "\nWarning: ")
		d := Diagnostic{text: text}
		d.Summary, _, _ = strings.Cut(text, "\n")
		if match := place.FindStringSubmatch(text); match != nil {
			d.File = match[1]
			d.Line, _ = strconv.Atoi(match[2])
		}
		if match := subject.FindStringSubmatch(text); match != nil && !strings.HasPrefix(match[1], "provider[") {
			d.Address = match[1]
		} else if match := protected.FindStringSubmatch(strings.Join(strings.Fields(text), " ")); match != nil {
			d.Address = match[1]
		}
		diagnostics = append(diagnostics, d)
	}
	return diagnostics
}

// AboutUnknown says whether the engine needed a value that is not known yet.
func (d Diagnostic) AboutUnknown() bool {
	return says(d.text, `cannot be determined until apply|(will be|is|are) (only known|known only) after apply\.|`+
		`must be known|not (yet )?known (until|during|at)|depends on (an )?unknown|Unknown (\w+ )*value`)
}

// UnknownInstances says whether a count or for_each is not known yet.
func (d Diagnostic) UnknownInstances() bool {
	return says(d.Summary, `Invalid (count|for_each|enabled)`) && d.AboutUnknown()
}

// FromOutside says whether the fault is in a provider's connection or a data
// source's answer, which may be cured by applying something else first.
func (d Diagnostic) FromOutside() bool {
	return says(d.text, `with provider\[|in provider "|in data "|connection refused|no such host|REST client`)
}

// PreventsDestroy says whether the engine refuses to destroy a resource that has lifecycle.prevent_destroy.
func (d Diagnostic) PreventsDestroy() bool {
	return says(d.Summary, `^(Resource )?instance cannot be destroyed`)
}

// AboutCode says whether the fault is in the module's text, whatever values it is given.
func (d Diagnostic) AboutCode() bool {
	return says(d.Summary, `^(Unsupported (argument|block)|Missing required argument|Reference to undeclared|Invalid (resource type|data source)|Call to unknown function)`)
}

// AboutRemoteState says whether the fault may be a terraform_remote_state that
// has no state, or lacks an output.
func (d Diagnostic) AboutRemoteState() bool {
	return says(d.text, `terraform_remote_state|^Unsupported attribute|^Invalid index`)
}

// All says whether the error has messages, and all of them pass the test.
func (e *Error) All(test func(Diagnostic) bool) bool {
	diagnostics := e.Diagnostics()
	return len(diagnostics) > 0 && !e.Crashed() && !slices.ContainsFunc(diagnostics, func(d Diagnostic) bool { return !test(d) })
}
