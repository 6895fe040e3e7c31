package engine

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file has every decision that rests on an engine's prose, because the engines offer
// nothing else. Exit codes, states, plan files and the JSON of an apply decide all the rest.
//
//	reads                      to learn                         what it does not know
//	`version`                  the engine and its version       is refused
//	`workspace list`           the workspaces                   is an error
//	a plan's errors            each one's place, address, kind  has no kind: the plan has failed
//	a failed plan's headings   what it could plan               counts as not planned
//	a refused -target          the pending moves to add         is the plan's failure
//	any failure                whether init, fresh credentials  is reported, and not tried again
//	                           or another attempt may cure it
//	a failure to lock          who holds the lock               is reported, and nothing is unlocked
//	a crash's first line       that exit code 2 is no "changes" leaves a plan file that cannot be read
//
// What only words a message is in wording.go, and what only masks a secret in package secrets.

// says matches a pattern whatever the width at which the engine wrapped text.
func says(text, pattern string) bool {
	return regexp.MustCompile("(?i)" + pattern).MatchString(strings.Join(strings.Fields(text), " "))
}

var (
	versionLine  = regexp.MustCompile(`(?m)^(OpenTofu|Terraform) v(\S+)`)
	platformLine = regexp.MustCompile(`(?m)^on (\w+_\w+)`)
	// crashLine is how Go ends a program that it cannot keep running.
	crashLine = regexp.MustCompile(`^(panic|fatal error): `)
	// crashBanner frames an engine's notice of its own crash.
	crashBanner = regexp.MustCompile(`^!!!.* CRASH `)

	plannedHeading   = regexp.MustCompile(`(?m)^  # (\S.*?) (will be|must be|is tainted)`)
	diagnosticPlace  = regexp.MustCompile(`(?m)^  on (.+?) line (\d+)`)
	diagnosticTarget = regexp.MustCompile(`\A.*\n\n  with (.+),\n`)
	protectedTarget  = regexp.MustCompile(`Resource (?:instance )?(.+?) has (?:lifecycle\.)?prevent_destroy`)
	suggestedTarget  = regexp.MustCompile(`(?m)^\s+-target=(".*")$`)
	// quotedCode is a line of the user's code, or a value, that a message shows.
	quotedCode = regexp.MustCompile(`(?m)^ +(?:\d+:|│).*$`)
)

// listing is a run of lines that each start with the selected workspace's mark, or with its place.
var listing = regexp.MustCompile(`(?m)(?:^[* ] \S.*\n)+`)

// Workspaces reads what `workspace list` prints, which has no other form. Warnings may
// stand above the list and remarks below it, so the list is the one run of names that has
// "default" or, for a backend without that, the selected one. Any other text is an error.
func Workspaces(output string) ([]string, error) {
	output = strings.ReplaceAll(output, "\r\n", "\n") + "\n"
	if strings.TrimSpace(output) == "" {
		return nil, nil
	}
	runs := listing.FindAllString(output, -1)
	for _, isList := range []func(run string) bool{
		regexp.MustCompile(`(?m)^[* ] default$`).MatchString,
		func(run string) bool { return strings.Count("\n"+run, "\n* ") == 1 },
		func(run string) bool { return strings.HasPrefix(strings.TrimLeft(output, "\n"), run) },
	} {
		lists := slices.DeleteFunc(slices.Clone(runs), func(run string) bool { return !isList(run) })
		if len(lists) > 1 {
			break
		}
		if len(lists) == 1 {
			var names []string
			for line := range strings.Lines(lists[0]) {
				names = append(names, strings.TrimSpace(line[1:]))
			}
			return names, nil
		}
	}
	return nil, fmt.Errorf("cannot tell the workspaces from what `workspace list` prints:\n%.2000s", strings.TrimSpace(output))
}

// diagnosticsIn splits text into the messages that start with "Error: ".
func diagnosticsIn(text string) (diagnostics []Diagnostic) {
	for _, text := range strings.Split("\n"+text, "\nError: ")[1:] {
		text, _, _ = strings.Cut(text, "\nWarning: ")
		diagnostics = append(diagnostics, parseDiagnostic(text))
	}
	return diagnostics
}

func parseDiagnostic(text string) Diagnostic {
	d := Diagnostic{text: text}
	d.Summary, _, _ = strings.Cut(text, "\n")
	if match := diagnosticPlace.FindStringSubmatch(text); match != nil {
		d.File = match[1]
		d.Line, _ = strconv.Atoi(match[2])
	}
	if match := diagnosticTarget.FindStringSubmatch(text); match != nil && !strings.HasPrefix(match[1], "provider[") {
		d.Address = match[1]
	} else if match := protectedTarget.FindStringSubmatch(strings.Join(strings.Fields(text), " ")); match != nil {
		d.Address = match[1]
	}
	return d
}

// plannedIn lists the resource instances that the text of a plan has changes for.
func plannedIn(text string) (addresses []string) {
	for _, match := range plannedHeading.FindAllStringSubmatch(text, -1) {
		addresses = append(addresses, match[1])
	}
	return addresses
}

// ownText is what the engine says of itself, its backend and its state. A resource's error
// is left out: it may quote any program, another engine in a provisioner too.
func (e *Error) ownText() string {
	if e.diagnostics == nil && !strings.HasPrefix(e.Text, "Error: ") {
		return e.Text
	}
	var text strings.Builder
	for _, d := range e.Diagnostics() {
		if d.Address == "" {
			text.WriteString(quotedCode.ReplaceAllString(d.text, "") + "\n")
		}
	}
	return text.String()
}

// ExpiredCredentials says whether a cloud refused a token for its age.
func (e *Error) ExpiredCredentials() bool {
	return says(quotedCode.ReplaceAllString(e.Text, ""), `ExpiredToken|RequestExpired|ExpiredAuthenticationToken|TokenExpired|invalid_rapt|AADSTS(700024|70043|700082)|`+
		`(token|credentials?|session)\b[^.]{0,40}\b(is|are|has|have)( been)? expired|expired (\w+ )?(token|credential)|token expired`)
}

// Transient says whether the failure looks like the network's.
func (e *Error) Transient() bool {
	return says(e.ownText(), `TLS handshake timeout|i/o timeout|connection reset|connection timed out|unexpected EOF|Client\.Timeout exceeded|`+
		`context deadline exceeded|temporary failure in name resolution|too many requests|bad gateway|service unavailable|gateway time-?out|`+
		`internal server error|(status|status ?code|response code|returned error):? (429|50[0234])\b|text file busy|`+
		`ssh_exchange_identification|remote end hung up`)
}

// NeedsInit says whether the engine asks for `init`.
func (e *Error) NeedsInit() bool {
	return says(e.ownText(), `Backend initialization required|Required plugins are not installed|Inconsistent dependency lock file|`+
		`Module not installed|Module source has changed|Module version requirements have changed`) || e.MissingProvider()
}

// MissingProvider says whether the code or the state needs one that init has not installed.
func (e *Error) MissingProvider() bool {
	return says(e.ownText(), `Missing required provider|unavailable provider`)
}

// MissingBucket says whether the backend's bucket or container does not exist.
func (e *Error) MissingBucket() bool {
	return says(e.ownText(), `NoSuchBucket|bucket (\S+ )?(does not|doesn't) exist|ContainerNotFound`)
}

// UnusableBackend says whether the backend's settings are incomplete or malformed, so that they reach no state anywhere.
func (e *Error) UnusableBackend() bool {
	return says(e.ownText(), `(Missing|Invalid) region value|Invalid AWS Region|"region": required field is not set|InvalidBucketName|address must be HTTP or HTTPS`)
}

// BackendChanged says whether the state would have to be moved.
func (e *Error) BackendChanged() bool {
	return says(e.ownText(), `Backend configuration changed|state migration|-migrate-state`)
}

// LockNotWritten says that the engine had a local state to itself, and gave up before it read it.
func (e *Error) LockNotWritten() bool { return says(e.ownText(), `could not write lock info`) }

// StalePlan says whether the state changed after the plan was made.
func (e *Error) StalePlan() bool {
	return says(e.ownText(), `Saved plan is stale|does not match the given state`)
}

// Overtaken says whether `state push` has found a later version of the state.
func (e *Error) Overtaken() bool {
	return says(e.ownText(), `cannot import state with serial|cannot overwrite existing state`)
}

// AboutState says whether the backend or the state itself could not be used.
func (e *Error) AboutState() bool {
	return e.Crashed() || e.NeedsInit() || says(e.ownText(), `state lock|\bbackend\b|(load|refresh|read)(ing)? (the )?state`)
}

// MovesLeftOut returns the targets that a targeted plan lacks: it must cover every pending moved block.
func (e *Error) MovesLeftOut() (targets []string) {
	if !says(e.ownText(), `Moved resource instances excluded by targeting`) {
		return nil
	}
	for _, match := range suggestedTarget.FindAllStringSubmatch(e.Text, -1) {
		if target, err := strconv.Unquote(match[1]); err == nil {
			targets = append(targets, target)
		}
	}
	return targets
}

// AboutUnknown says whether the engine needed a value that is not known yet.
func (d Diagnostic) AboutUnknown() bool {
	// A condition's message is the user's own, and is shown only once the condition is known.
	return !d.BreaksCondition() &&
		says(d.text, `cannot be determined until apply|(will be|is|are) (only known|known only) after apply\.|`+
			`must be known|not (yet )?known (until|during|at)|depends on (an )?unknown|Unknown (\w+ )*value`)
}

// BreaksCondition says whether a condition or a validation of the user's has failed.
func (d Diagnostic) BreaksCondition() bool {
	return says(d.Summary, `(precondition|postcondition|assertion) failed|^Invalid value for variable`)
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

// LacksFile says that a function such as file() has not found its file.
func (d Diagnostic) LacksFile() bool {
	return says(d.text, `^(Invalid function argument|Error in function call).*(no file exists at|no such file or directory)`)
}

// LacksElement says that an expression has wanted more of a collection than it has.
func (d Diagnostic) LacksElement() bool {
	return says(d.text, `^(Invalid index|Invalid function argument|Error in function call).*(empty (list|set|tuple)|has no elements|equal to the length)`)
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

// heldID is how the http and cloud backends name the lock that is held.
var heldID = regexp.MustCompile(`already\s+locked:\s+ID=(\S+)|\(lock\s+ID:\s+"([^"]+)"\)`)

// Lock returns the lock that the engine ran into, if that is why it failed.
//
// Several backends print the asker's own "Lock Info". To pass that on would make
// a live run's lock look like one's own, left over and safe to break.
func (e *Error) Lock() (Lock, bool) {
	message, info, found := strings.Cut(e.ownText(), "Lock Info:")
	if !found || !strings.Contains(message, "Error acquiring the state lock") {
		return Lock{}, false
	}
	lock := parseLockInfo(info)
	if match := heldID.FindStringSubmatch(message); match != nil && match[1]+match[2] != lock.ID {
		return Lock{ID: match[1] + match[2]}, true
	} else if match == nil && (e.asked(lock) || says(message, `workspace is already locked|already locked for workspace|failed to (unmarshal|read) body`)) {
		return Lock{}, true
	}
	return lock, true
}

// asked says whether the lock may be the very one that the engine asked for.
func (e *Error) asked(lock Lock) bool {
	host, _ := os.Hostname()
	return !e.started.IsZero() && strings.HasSuffix(lock.Who, "@"+host) && !lock.Created.Before(e.started)
}

func parseLockInfo(info string) Lock {
	fields := map[string]string{}
	for line := range strings.Lines(info) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok && fields[name] == "" {
			fields[name] = strings.TrimSpace(value)
		}
	}
	created, _ := time.Parse("2006-01-02 15:04:05.999999999 -0700 MST", fields["Created"])
	return Lock{ID: fields["ID"], Who: fields["Who"], Operation: strings.TrimPrefix(fields["Operation"], "OperationType"), Created: created}
}
