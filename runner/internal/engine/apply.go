package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/stackrun/stackrun/runner/internal/secrets"
)

// Applied is what an apply did, whether or not it got to its end.
type Applied struct {
	// Done has a Delete and a Create for each replacement.
	Done []Change
	// Outputs is nil unless the apply succeeded and told them all, which it does
	// not do for sensitive ones.
	Outputs map[string]Output
}

// Apply applies a plan file.
func (s Session) Apply(ctx context.Context, file string, flags []string) (Applied, error) {
	stream := &applyStream{secrets: s.Secrets}
	// Not ApplyJSON, which starts one more process to ask for the version.
	err := s.streamed(ctx, "apply", append([]string{"-json"}, flags...), &transcript{stream: stream}, func(tf *tfexec.Terraform, _ io.Writer) error {
		return tf.Apply(ctx, tfexec.DirOrPlan(file))
	})
	if err != nil {
		stream.applied.Outputs = nil
	}
	return stream.applied, err
}

// An applyStream follows the messages of `apply -json`.
type applyStream struct {
	secrets *secrets.Set // may be nil
	applied Applied
	// busy lists the resources in progress, oldest first.
	busy []string
	// errors has lines that the transcript has yet to take.
	errors      []string
	diagnostics []Diagnostic
}

func (s *applyStream) begin(resource string) { s.busy = append(s.busy, resource) }

func (s *applyStream) end(resource string) {
	s.busy = slices.DeleteFunc(s.busy, func(busy string) bool { return busy == resource })
}

func (s *applyStream) line(text string, heartbeat bool) Line {
	line := Line{Text: text, Heartbeat: heartbeat}
	if len(s.busy) > 0 {
		line.Resource = s.busy[0]
	}
	return line
}

func (s *applyStream) takeErrors() []string {
	errors := s.errors
	s.errors = nil
	return errors
}

type streamAction struct {
	Resource struct {
		Addr string `json:"addr"`
	} `json:"resource"`
	// Action is a word for a resource, and an object for one of Terraform's action blocks.
	Action any `json:"action"`
}

type streamMessage struct {
	Message    string                 `json:"@message"`
	Type       string                 `json:"type"`
	Hook       streamAction           `json:"hook"`
	Diagnostic *tfjson.Diagnostic     `json:"diagnostic"`
	Outputs    map[string]storedValue `json:"outputs"`
}

// decode takes in one line, and returns what to show for it. It is not ok for a line that
// is not the stream's, such as a crash.
func (s *applyStream) decode(text string) (lines []Line, ok bool) {
	var message streamMessage
	if !strings.HasPrefix(text, "{") || json.Unmarshal([]byte(text), &message) != nil {
		return nil, false
	}
	warning := ""
	resource := message.Hook.Resource.Addr
	switch message.Type {
	case "apply_start":
		s.begin(resource)
	case "apply_complete", "apply_errored":
		s.end(resource)
		if change, ok := message.Hook.change(); ok && message.Type == "apply_complete" {
			s.applied.Done = append(s.applied.Done, change)
		}
	case "outputs":
		s.applied.Outputs, _ = decodeOutputs(message.Outputs) // the state has them too
	case "diagnostic":
		if message.Diagnostic != nil {
			s.hideSecrets(message.Diagnostic)
			message.Message = diagnosticText(message.Diagnostic)
			if message.Diagnostic.Severity == tfjson.DiagnosticSeverityError {
				s.errors = append(s.errors, strings.Split(message.Message+"\n", "\n")...)
				s.diagnostics = append(s.diagnostics, parseDiagnostic(strings.TrimPrefix(message.Message, "Error: ")))
			} else if !isAboutTargeting(message.Diagnostic.Summary) {
				warning = message.Diagnostic.Summary
			}
		}
	}
	for text := range strings.SplitSeq(message.Message, "\n") {
		lines = append(lines, s.line(text, message.Type == "apply_progress"))
	}
	lines[0].Warning = warning
	return lines, true
}

func (s *applyStream) hideSecrets(d *tfjson.Diagnostic) {
	if s.secrets == nil {
		return
	}
	s.secrets.AddQuoted(d.Address, d.Summary+"\n"+d.Detail)
	if d.Snippet != nil {
		var statements []string
		for _, value := range d.Snippet.Values {
			statements = append(statements, value.Statement)
		}
		d.Detail = s.secrets.HideEvaluated(d.Detail, statements)
	}
	s.secrets.AddMessages(diagnosticText(d))
}

func (a streamAction) change() (Change, bool) {
	word, _ := a.Action.(string)
	action := Action(word)
	if word == "remove" {
		action = Forget
	}
	return Change{a.Resource.Addr, action}, slices.Contains([]Action{Create, Update, Replace, Delete, Import, Move, Forget}, action)
}

// diagnosticText lays a message out as the engines do, so that the same code,
// and users' retry patterns, can read a plan's errors and an apply's.
func diagnosticText(d *tfjson.Diagnostic) string {
	var text strings.Builder
	if d.Severity == tfjson.DiagnosticSeverityError {
		text.WriteString("Error: ")
	} else {
		text.WriteString("Warning: ")
	}
	text.WriteString(d.Summary + "\n\n")
	if d.Address != "" {
		fmt.Fprintf(&text, "  with %s,\n", d.Address)
	}
	if d.Range != nil {
		fmt.Fprintf(&text, "  on %s line %d", d.Range.Filename, d.Range.Start.Line)
		if d.Snippet != nil && d.Snippet.Context != nil {
			text.WriteString(", in " + *d.Snippet.Context)
		}
		text.WriteString(":\n")
		if d.Snippet != nil {
			for i, code := range strings.Split(d.Snippet.Code, "\n") {
				fmt.Fprintf(&text, "%4d: %s\n", d.Snippet.StartLine+i, code)
			}
		}
		text.WriteString("\n")
	}
	return strings.TrimRight(text.String()+d.Detail, "\n")
}
