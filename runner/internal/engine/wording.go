package engine

import (
	"fmt"
	"regexp"
	"strings"
)

// This file reads an engine's prose only in order to show it well. What it does not
// know is shown as it is, and no decision rests on it.

// configComplaint is the box that an engine prints before every command while its
// CLI configuration has a fault.
var configComplaint = regexp.MustCompile(`(?m)^There are some problems with the CLI configuration:\n([╷│╵].*\n|\n|As a result of the above problems.*\n)*`)

const targetWarning = "Resource targeting is in effect"

// isAboutTargeting recognises the warnings that every -target brings, those of stackrun's own steps too.
func isAboutTargeting(summary string) bool {
	return summary == targetWarning || summary == "Applied changes may be incomplete"
}

// planProper cuts the complaint, the legend and the advice, which are the same for every unit.
func planProper(text string) string {
	text = configComplaint.ReplaceAllString(text, "")
	for _, ending := range []string{"\nSaved the plan to: ", "\nWarning: " + targetWarning, "\nYou can apply this plan to save", "\nThis is a refresh-only plan"} {
		text, _, _ = strings.Cut(text, ending)
	}
	if before, after, found := strings.Cut(text, " will perform the following actions:\n"); found {
		legend := strings.LastIndex(before, " used the selected providers")
		text = before[:strings.LastIndex(before[:max(legend, 0)], "\n")+1] + after
	}
	return strings.TrimRight(strings.TrimLeft(text, "\n"), "─\n")
}

// progressOf recognises "ADDRESS: Refreshing state..." and its kin.
func progressOf(text string) (resource string, ok bool) {
	if text == "" || text[0] == ' ' || strings.HasPrefix(text, "Error: ") || strings.HasPrefix(text, "Warning: ") {
		return "", false
	}
	for _, verb := range []string{
		": Refreshing state...", ": Reading...", ": Still ", ": Read complete after", ": Preparing import...",
		": Opening...", ": Opening complete after", ": Open complete after", ": Closing...", ": Closing complete after", ": Close complete after",
	} {
		if address, _, found := strings.Cut(text, verb); found {
			return address, true
		}
	}
	return "", false
}

// isDebugLog recognises the lines of TF_LOG, such as
// "2026-01-02T03:04:05.678Z [DEBUG] ...".
func isDebugLog(text string) bool {
	stamp, rest, _ := strings.Cut(text, " ")
	return len(stamp) > 19 && stamp[4] == '-' && stamp[10] == 'T' && strings.HasPrefix(rest, "[")
}

var (
	// bareErrors start the complaints that an engine prints without the heading "Error: ", the surest first.
	bareErrors = []*regexp.Regexp{
		regexp.MustCompile(`(?m)^Error\b`),
		regexp.MustCompile(`(?mi)^\S.*\b(error|failed|cannot|could not|invalid|no such|not found|denied)\b|^(error|failed|cannot|could not|invalid)\b`),
	}
	// usageLine starts a command's help, which is all that some print for a flag that they do not take.
	usageLine = regexp.MustCompile(`(?m)^Usage: \w+ \[global options\] ([a-z -]*[a-z]).*`)
	// goodNews is what init says of the steps that went well.
	goodNews = regexp.MustCompile(`^(Successfully|Initializing|Warning: |- )`)
	// failedCommand is an error whose heading says only that it is a provisioner's.
	failedCommand = regexp.MustCompile(`^Error: local-exec provisioner error\s+with (.+),\n(?s:.*?)':\s+(exit status \d+|signal: [a-z]+)\.\s+Output:`)
	// engineCommand is one that an engine's advice quotes or sets apart, perhaps over two lines.
	engineCommand = regexp.MustCompile("(?m)(?:[\"'`]|^ {2,})(?:tofu|terraform)\\s+((?:init|get|providers|workspace|state|import|force-unlock|untaint|login|plan|apply)\\b(?:[ \\n][\\w=./-]+)*)(?:[\"'`]|$)")
	// usersWords are the code, the values and the commands of the user's own that an engine shows.
	usersWords = regexp.MustCompile(quotedCode.String() + `|running command\s+'(?s:.*?)':\s`)
)

// complaintAt returns where the line starts in which a text without the heading "Error: " complains, or -1.
func complaintAt(text string) int {
	for _, pattern := range bareErrors {
		if at := pattern.FindStringIndex(text); at != nil {
			return at[0]
		}
	}
	return -1
}

// lastWords returns the end of the output of a command that failed without the heading
// "Error: ": all from its complaint on, or else a few lines.
func lastWords(output string) string {
	const shown = 20
	if at := bareErrors[0].FindStringIndex(output); at != nil {
		return strings.TrimSpace(output[at[0]:])
	}
	if at := usageLine.FindStringIndex(output); at != nil { // the rest describes every flag
		output = output[:at[1]]
	}
	lines := strings.Split(strings.TrimSpace(output), "\n")
	if len(lines) <= shown {
		return strings.Join(lines, "\n")
	}
	if at := complaintAt(output); at >= 0 && strings.Count(output[at:], "\n") < 5*shown {
		return strings.TrimSpace(output[at:])
	}
	return fmt.Sprintf("(the unit's log has %d earlier lines)\n\n%s", len(lines)-shown, strings.Join(lines[len(lines)-shown:], "\n"))
}

// Cause returns the line that says why the engine failed, or "" if the error's own first line does.
func (e *Error) Cause() string {
	if e.Crashed() || e.Killed() {
		return ""
	}
	if parts := failedCommand.FindStringSubmatch(e.Text); parts != nil {
		return fmt.Sprintf("local-exec provisioner error in %s: %s", parts[1], parts[2])
	}
	if strings.HasPrefix(e.Text, "Error: ") {
		return ""
	}
	if diagnostics := e.Diagnostics(); len(diagnostics) > 0 {
		return diagnostics[0].Summary
	}
	if usage := usageLine.FindStringSubmatch(e.Text); usage != nil {
		return fmt.Sprintf("%s refused a flag or an argument of `%s`", e.Engine, usage[1])
	}
	text := strings.TrimSpace(e.Text)
	if at := complaintAt(text); at >= 0 {
		text = text[at:]
	} else { // an engine ends on its complaint
		text = strings.TrimSpace(text[max(strings.LastIndex(text, "\n\n"), 0):])
	}
	line, rest, _ := strings.Cut(text, "\n")
	if line == "" || goodNews.MatchString(line) {
		return fmt.Sprintf("%s failed (exit code %d), and printed no cause", e.Engine, e.ExitCode)
	}
	if next, _, _ := strings.Cut(strings.TrimSpace(rest), "\n"); strings.HasSuffix(line, ":") && next != "" {
		line += " " + next
	}
	return line
}

var staleLock = regexp.MustCompile(`locked provider (\S+) (\S+) does not match configured version constraint ([^;]+);`)

// StaleLocks words each locked version that does not meet the code's constraints. only says that nothing else has failed.
func (e *Error) StaleLocks() (stale []string, only bool) {
	for _, match := range staleLock.FindAllStringSubmatch(strings.Join(strings.Fields(e.ownText()), " "), -1) {
		stale = append(stale, fmt.Sprintf("%s is locked at %s, and the code asks for %s.", match[1], match[2], match[3]))
	}
	return stale, len(stale) == len(e.Diagnostics())
}

// LockedVersionGone says that a locked version is in no registry or mirror.
func (e *Error) LockedVersionGone() bool {
	return says(e.ownText(), `previously-selected version \S+ is no longer available`)
}

// LockedHashesDiffer says that a package has none of the hashes that are locked.
func (e *Error) LockedHashesDiffer() bool {
	return says(e.ownText(), `match any of the checksums (previously )?recorded`)
}

// Reword replaces the engine commands that a message advises, and the files that it names where file has a better name.
func Reword(text string, command func(words []string) string, file func(string) (string, bool)) string {
	advise := func(text string) string {
		return engineCommand.ReplaceAllStringFunc(text, func(match string) string {
			indent := match[:len(match)-len(strings.TrimLeft(match, " "))]
			return indent + command(strings.Fields(engineCommand.FindStringSubmatch(match)[1]))
		})
	}
	var reworded strings.Builder
	end := 0
	for _, quote := range usersWords.FindAllStringIndex(text, -1) {
		reworded.WriteString(advise(text[end:quote[0]]) + text[quote[0]:quote[1]])
		end = quote[1]
	}
	reworded.WriteString(advise(text[end:]))
	return diagnosticPlace.ReplaceAllStringFunc(reworded.String(), func(match string) string {
		parts := diagnosticPlace.FindStringSubmatch(match)
		if better, ok := file(parts[1]); ok {
			return "  on " + better + " line " + parts[2]
		}
		return match
	})
}
