package engine

import (
	"encoding/json"
	"io"
	"reflect"

	tfjson "github.com/hashicorp/terraform-json"
)

// A planReader takes from the JSON of a plan what [Details] needs, and keeps one copy of each value that does not change.
type planReader struct {
	stream
	plan tfjson.Plan
	// before has each resource's value, by its address.
	before map[string]map[string]any
}

// readPlan reads the first document only: an engine may print warnings after it.
func readPlan(from io.Reader) (plan *tfjson.Plan, at layout, err error) {
	r := &planReader{stream: stream{json.NewDecoder(from)}, before: map[string]map[string]any{}}
	r.UseNumber()
	err = r.object(func(name string) error {
		switch name {
		case "format_version":
			return r.Decode(&r.plan.FormatVersion)
		case "variables":
			return r.Decode(&r.plan.Variables)
		case "resource_changes":
			at.changesStart = r.InputOffset()
			err := r.changes(&r.plan.ResourceChanges)
			at.changesEnd = r.InputOffset()
			return err
		case "resource_drift":
			return r.changes(&r.plan.ResourceDrift)
		case "output_changes":
			r.plan.OutputChanges = map[string]*tfjson.Change{}
			return r.object(r.outputChange)
		case "planned_values":
			r.plan.PlannedValues = &tfjson.StateValues{Outputs: map[string]*tfjson.StateOutput{}}
			return r.only("outputs", func() error { return r.object(r.outputType) })
		case "prior_state":
			root := &tfjson.StateModule{}
			r.plan.PriorState = &tfjson.State{Values: &tfjson.StateValues{RootModule: root}}
			return r.only("values", func() error { return r.only("root_module", func() error { return r.module(root) }) })
		}
		return r.skip()
	})
	if err == nil {
		err = r.plan.Validate()
	}
	at.end = r.InputOffset()
	return &r.plan, at, err
}

// only reads one field of an object.
func (s stream) only(field string, read func() error) error {
	return s.object(func(name string) error {
		if name == field {
			return read()
		}
		return s.skip()
	})
}

func (r *planReader) changes(into *[]*tfjson.ResourceChange) error {
	return r.array(func() error {
		resource := &tfjson.ResourceChange{}
		*into = append(*into, resource)
		err := r.Decode(resource)
		if change := resource.Change; change != nil {
			shareUnchanged(change)
			r.before[resource.Address], _ = change.Before.(map[string]any)
		}
		return err
	})
}

func shareUnchanged(change *tfjson.Change) {
	if reflect.DeepEqual(change.Before, change.After) {
		change.After = change.Before
	}
	if reflect.DeepEqual(change.BeforeSensitive, change.AfterSensitive) {
		change.AfterSensitive = change.BeforeSensitive
	}
}

func (r *planReader) outputChange(output string) error {
	change := &tfjson.Change{}
	r.plan.OutputChanges[output] = change
	defer shareUnchanged(change)
	values := map[string]*any{"before": &change.Before, "after": &change.After, "after_unknown": &change.AfterUnknown,
		"before_sensitive": &change.BeforeSensitive, "after_sensitive": &change.AfterSensitive}
	return r.object(func(name string) (err error) {
		switch {
		case name == "actions":
			return r.Decode(&change.Actions)
		case values[name] == nil:
			return r.skip()
		}
		*values[name], err = r.value()
		return err
	})
}

func (r *planReader) outputType(output string) error {
	typed := &tfjson.StateOutput{}
	r.plan.PlannedValues.Outputs[output] = typed
	return r.only("type", func() error { return r.Decode(&typed.Type) })
}

func (r *planReader) module(module *tfjson.StateModule) error {
	return r.object(func(name string) error {
		switch name {
		case "address":
			return r.Decode(&module.Address)
		case "resources":
			return r.array(func() error {
				resource := &tfjson.StateResource{}
				module.Resources = append(module.Resources, resource)
				err := r.Decode(resource)
				if before := r.before[resource.Address]; reflect.DeepEqual(before, resource.AttributeValues) {
					resource.AttributeValues = before
				}
				return err
			})
		case "child_modules":
			return r.array(func() error {
				child := &tfjson.StateModule{}
				module.ChildModules = append(module.ChildModules, child)
				return r.module(child)
			})
		}
		return r.skip()
	})
}
