package site

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/module"
)

// A Failure is an engine's error, with its place in the user's files and the next step.
type Failure struct {
	At    stack.Position
	cause error
	// lead says what happened, where the first line of text does not.
	lead, text, advice string
}

func (f *Failure) Unwrap() error { return f.cause }

func (f *Failure) Error() string {
	return strings.TrimSpace(f.lead + "\n\n" + f.text + "\n\n" + f.advice)
}

// Explain turns an engine's error into a [*Failure], and leaves any other as it is.
func (s *Site) Explain(err error) error {
	failure, ok := errors.AsType[*engine.Error](err)
	if _, done := errors.AsType[*Failure](err); !ok || done {
		return err
	}
	path := s.Unit.Path
	f := &Failure{cause: err, At: s.place(failure), lead: cause(failure), text: s.reword(err.Error())}
	lock, locked := failure.Lock()
	switch {
	case s.HasUnsavedState() && (s.Command == "apply" || s.Command == "destroy") && s.Use == ForPlans:
		f.lead, f.advice = "the state could not be saved", s.unsavedStateAdvice()
	case failure.Crashed() || failure.Killed():
		f.advice = fmt.Sprintf("Its full log is %s. Before you run it again, check with %s that the state has all that was made.", s.Watcher.LogPath(), hint.Command("plan", path))
	case locked:
		f.lead, f.text = "", "the state is locked: "+lock.String()
		f.advice = "To wait for it, add `-- -lock-timeout=10m`."
		if lock.ID != "" {
			f.advice = "If that run is gone, release the lock with " + hint.Command("unlock", path) + ". " + f.advice
		}
	case failure.ExpiredCredentials():
		f.lead = "the credentials have expired"
		f.advice = "Log in again, or set `credentials` in stackrun.hcl to a command that prints fresh ones."
	case failure.MissingBucket():
		_, settings := s.writtenBackend()
		f.lead = "the backend's bucket does not exist"
		if bucket, ok := settings["bucket"]; ok && bucket.IsKnown() {
			f.lead = fmt.Sprintf("the backend's bucket %q does not exist", module.InputText(bucket))
		}
		f.advice = "Check its name and your account. If it is new, make it with " + hint.Command("backend", "bootstrap", path) + "."
	case failure.BackendChanged():
		f.lead = "the backend has changed since the last init"
		f.advice = fmt.Sprintf("To move the state along, run %s; to leave it behind, %s.",
			hint.Command("run", path, "--", "init", "-migrate-state"), hint.Command("run", path, "--", "init", "-reconfigure"))
	case failure.StalePlan():
		f.lead, f.advice = "the plan is stale: the state changed after it was made", "Plan again."
	case failure.All(engine.Diagnostic.UnknownInstances) && s.services.Project.InferMetaTargets:
		f.advice = "No apply of a resource here makes that value known. Compute it from values that are known when planning, or name what must go first in meta_targets in stackrun.hcl."
	case failure.All(engine.Diagnostic.UnknownInstances):
		f.advice = "Name what must go first in meta_targets in stackrun.hcl, or remove infer_meta_targets = false."
	}
	return f
}

// cause finds the line that says why an engine failed, where its text does not begin with one.
func cause(failure *engine.Error) string {
	if failure.Crashed() || failure.Killed() {
		return ""
	}
	if parts := failedCommand.FindStringSubmatch(failure.Text); parts != nil {
		return fmt.Sprintf("local-exec provisioner error in %s: %s", parts[1], parts[2])
	}
	if strings.HasPrefix(failure.Text, "Error: ") {
		return ""
	}
	if diagnostics := failure.Diagnostics(); len(diagnostics) > 0 {
		return diagnostics[0].Summary
	}
	// Without a heading, an engine ends on its complaint.
	paragraphs := slices.DeleteFunc(strings.Split(strings.TrimSpace(failure.Text), "\n\n"), func(text string) bool { return strings.TrimSpace(text) == "" })
	if len(paragraphs) == 0 {
		return failure.Engine.String() + " failed, and printed no cause"
	}
	chosen := paragraphs[len(paragraphs)-1]
	if at := slices.IndexFunc(paragraphs, complaint.MatchString); at >= 0 {
		chosen = paragraphs[at]
	}
	line, _, _ := strings.Cut(strings.TrimSpace(chosen), "\n")
	return line
}

var (
	complaint = regexp.MustCompile(`(?i)\b(error|failed|cannot|could not|invalid|no such|not found|denied)\b`)
	// failedCommand is an error whose heading says only that it is a provisioner's.
	failedCommand = regexp.MustCompile(`^Error: local-exec provisioner error\s+with (.+),\n(?s:.*?)':\s+(exit status \d+|signal: [a-z]+)\.\s+Output:`)
	// engineCommand is one that an engine's advice quotes or sets apart, perhaps over two lines.
	engineCommand = regexp.MustCompile("(?m)(?:[\"'`]|^ {2,})(?:tofu|terraform)\\s+((?:init|get|providers|workspace|state|import|force-unlock|untaint|login|plan|apply)\\b(?:[ \\n][\\w=./-]+)*)(?:[\"'`]|$)")
	// quotedSource is a line of the user's code, or a value, that an engine shows.
	quotedSource = regexp.MustCompile(`(?m)^ +(?:\d+:|│).*$|running command\s+'(?s:.*?)':\s`)
	placeInText  = regexp.MustCompile(`(?m)^(  on )(.+?)( line \d+)`)
)

// reword gives an engine's text the commands and the places that the user has.
func (s *Site) reword(text string) string {
	var reworded strings.Builder
	end := 0
	for _, quote := range quotedSource.FindAllStringIndex(text, -1) {
		reworded.WriteString(s.rewordCommands(text[end:quote[0]]))
		reworded.WriteString(text[quote[0]:quote[1]])
		end = quote[1]
	}
	reworded.WriteString(s.rewordCommands(text[end:]))
	return s.rewordPlaces(reworded.String())
}

func (s *Site) rewordCommands(text string) string {
	return engineCommand.ReplaceAllStringFunc(text, func(match string) string {
		words := strings.Fields(engineCommand.FindStringSubmatch(match)[1])
		indent := match[:len(match)-len(strings.TrimLeft(match, " "))]
		switch words[0] {
		case "force-unlock":
			return indent + hint.Command("unlock", s.Unit.Path)
		case "plan", "apply":
			if len(words) > 1 {
				words = slices.Insert(words, 1, "--")
			}
			return indent + hint.Command(slices.Insert(words, 1, s.Unit.Path)...)
		}
		return indent + hint.Command(append([]string{"run", s.Unit.Path, "--"}, words...)...)
	})
}

func (s *Site) rewordPlaces(text string) string {
	return placeInText.ReplaceAllStringFunc(text, func(match string) string {
		parts := placeInText.FindStringSubmatch(match)
		if fetched, ok := s.fetchedFile(parts[2]); ok {
			return parts[1] + fetched + parts[3]
		}
		return match
	})
}
