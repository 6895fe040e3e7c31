package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"
)

// An Action is what happens to a resource.
type Action string

// The actions.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	Import  Action = "import"
	Move    Action = "move"
	Forget  Action = "forget"
)

// A Change is an action on one resource instance.
type Change struct {
	Address string `json:"address"`
	Action  Action `json:"action"`
}

// Destroys says whether the resource as it is will be gone.
func (c Change) Destroys() bool { return c.Action == Delete || c.Action == Replace }

// Concerns says whether it is a change to an instance of a resource.
func (c Change) Concerns(resource string) bool { return isInstanceOf(c.Address, resource) }

func isInstanceOf(address, resource string) bool {
	return address == resource || strings.HasPrefix(address, resource+"[")
}

// Details is what a plan file says.
type Details struct {
	// Changes has an entry of its own for an import or a move that comes with another action.
	Changes []Change
	// Outputs are those after the apply, null ones included.
	Outputs map[string]Output
	// ChangedOutputs names those that differ from the state's, or leave it.
	ChangedOutputs []string

	document document
	plan     *tfjson.Plan
	// resources has the managed ones, changed or not, and drift those that changed outside.
	resources, drift []*tfjson.ResourceChange
}

// HasValues is false for a summary, and for the mere list of a saved plan's changes.
func (d *Details) HasValues() bool { return d.plan != nil }

// Summary returns the details without the values of resources, which are large.
func (d *Details) Summary() *Details {
	return &Details{Changes: d.Changes, Outputs: d.Outputs, ChangedOutputs: d.ChangedOutputs}
}

// Show reads a plan file. It does without terraform-exec, which keeps no text,
// and starts one more process to ask for the version.
func (s Session) Show(ctx context.Context, file string, flags []string) (*Details, error) {
	var kept *os.File
	if !s.DropsJSON {
		var err error
		if kept, err = namelessFile(s.Private); err != nil {
			return nil, err
		}
	}
	job := s.job(slices.Concat([]string{"show", "-json", "-no-color"}, flags, []string{file}))
	job.FlagsAt = 0
	out := &transcript{}
	lines := s.begin(out)
	cmd := job.Command(ctx, s.Dir)
	text, stdout := io.Pipe()
	cmd.Stdout, cmd.Stderr = stdout, lines
	ended := make(chan error)
	go func() {
		err := cmd.Run()
		stdout.Close()
		ended <- err
	}()
	details, readErr := readDetails(text, kept)
	_, _ = io.Copy(io.Discard, text) // or the engine would hang
	err := <-ended
	s.end(out, lines)
	switch _, unwritten := errors.AsType[*fs.PathError](readErr); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, out.failure(s.Engine, err)
	case unwritten:
		return nil, fmt.Errorf("the plan's JSON cannot be kept: %w", readErr)
	case readErr != nil:
		return nil, fmt.Errorf("%s shows the plan in a form that stackrun cannot read: %w", s.Engine, readErr)
	}
	return details, nil
}

// ParseDetails reads the JSON of a plan.
func ParseDetails(text []byte) (*Details, error) {
	plan, at, err := readPlan(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	return detailsOf(plan, document{text: bytes.NewReader(text), layout: at})
}

// readDetails copies the JSON to kept, unless that is nil.
func readDetails(from io.Reader, kept *os.File) (*Details, error) {
	var copied document
	if kept != nil {
		from, copied.text = io.TeeReader(from, kept), kept
	}
	plan, at, err := readPlan(from)
	if err != nil {
		return nil, err
	}
	copied.layout = at
	return detailsOf(plan, copied)
}

func detailsOf(plan *tfjson.Plan, text document) (_ *Details, err error) {
	defer recoverFromCty(&err)
	details := &Details{document: text, plan: plan, resources: managed(plan.ResourceChanges), drift: managed(plan.ResourceDrift), Outputs: map[string]Output{}}
	for _, resource := range details.resources {
		details.Changes = append(details.Changes, changesOf(resource)...)
	}
	for name, change := range plan.OutputChanges {
		if !change.Actions.NoOp() {
			details.ChangedOutputs = append(details.ChangedOutputs, name)
		}
		if change.Actions.Delete() {
			continue
		}
		output := Output{Value: plannedValue(change.After, change.AfterUnknown), Sensitive: change.AfterSensitive == true}
		// Only a wholly known output comes with its type, which tells a set from a list.
		if plan.PlannedValues != nil && output.Value.IsWhollyKnown() {
			if typed := plan.PlannedValues.Outputs[name]; typed != nil && typed.Type != cty.NilType && change.After != nil {
				output.Value = typedValue(output.Value, typed.Type)
			}
		}
		details.Outputs[name] = output
	}
	slices.Sort(details.ChangedOutputs)
	return details, nil
}

func managed(resources []*tfjson.ResourceChange) []*tfjson.ResourceChange {
	return slices.DeleteFunc(slices.Clone(resources), func(r *tfjson.ResourceChange) bool { return r.Mode != tfjson.ManagedResourceMode || r.Change == nil })
}

func changesOf(resource *tfjson.ResourceChange) []Change {
	var changes []Change
	add := func(action Action, due bool) {
		if due {
			changes = append(changes, Change{resource.Address, action})
		}
	}
	actions := resource.Change.Actions
	add(Import, resource.Change.Importing != nil)
	add(Move, resource.PreviousAddress != "" && resource.PreviousAddress != resource.Address)
	add(Forget, slices.Contains(actions, tfjson.ActionForget))
	add(Replace, actions.Replace())
	add(Delete, actions.Delete())
	add(Create, !actions.Replace() && slices.Contains(actions, tfjson.ActionCreate))
	add(Update, actions.Update())
	return changes
}

// RecordedMoves lists those of a refresh-only plan, which engines show as changes made outside.
func (d *Details) RecordedMoves() (moves []Change) {
	for _, r := range d.drift {
		moves = append(moves, slices.DeleteFunc(changesOf(r), func(c Change) bool { return c.Action != Move })...)
	}
	return moves
}

// HasUnknowns says whether a resource has a value that is known only after the apply.
func (d *Details) HasUnknowns() bool {
	return slices.ContainsFunc(d.resources, func(r *tfjson.ResourceChange) bool {
		return !plannedValue(r.Change.After, r.Change.AfterUnknown).IsWhollyKnown()
	})
}

// plannedValue joins a plan's "after", which leaves out what is unknown, with
// its "after_unknown", which has true in those places.
func plannedValue(after, unknown any) cty.Value {
	if unknown == true {
		return cty.DynamicVal
	}
	switch after := after.(type) {
	case string:
		return cty.StringVal(after)
	case bool:
		return cty.BoolVal(after)
	case json.Number:
		return cty.MustParseNumberVal(after.String())
	case []any:
		unknowns, _ := unknown.([]any)
		unknowns = append(unknowns, make([]any, len(after))...)
		items := make([]cty.Value, len(after))
		for i, item := range after {
			items[i] = plannedValue(item, unknowns[i])
		}
		return cty.TupleVal(items)
	case map[string]any:
		unknowns, _ := unknown.(map[string]any)
		attributes := map[string]cty.Value{}
		for name, flag := range unknowns {
			attributes[name] = plannedValue(nil, flag)
		}
		for name, item := range after {
			attributes[name] = plannedValue(item, unknowns[name])
		}
		return cty.ObjectVal(attributes)
	}
	return cty.NullVal(cty.DynamicPseudoType)
}
