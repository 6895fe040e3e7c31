package runner

import (
	"cmp"
	"encoding/json"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/stackrun/stackrun/runner/internal/supply"
	"github.com/stackrun/stackrun/stack"
)

// remoteStates give a scratch copy's terraform_remote_state data sources the outputs
// that their producers will have, so that its plan shows what follows from them.
// With the zero value, they have the present ones.
type remoteStates struct {
	// outputs has those that differ from what each instance reads, as for [module.Module.WithUnknowns].
	outputs map[string]cty.Value
	// files point those whose state is not there yet at one with the planned outputs.
	files map[string][]byte
	// unknown names the outputs that are given as that, and present those for which the
	// engine has turned out to need a value, as [module.Module.TraceOutputs] does.
	unknown, present []string
	// exact says that all that they read is as it will be, or unknown.
	exact bool
}

func (s *speculation) plannedRemoteStates(present []string) (remoteStates, error) {
	planned := remoteStates{outputs: map[string]cty.Value{}, files: map[string][]byte{}, present: present, exact: true}
	for _, d := range s.site.inputs.exact.awaitedStates {
		producer := s.run.unit(d.Unit)
		toCome := producer.published()
		absent := toCome != nil && (toCome.New || toCome.Unread) || slices.Contains(s.site.inputs.exact.absentStates, d)
		// A block cannot be overridden for one instance alone.
		if d.Instance == "" || absent && d.Instance != d.Name {
			planned.exact = false
			continue
		}
		all := s.site.inputs.exact.consumed[edge{d.Name, d.Unit}]
		if !all.IsKnown() && s.needsValue(&planned, d, d.Name) {
			continue
		}
		outputs := all
		if all.IsKnown() {
			outputs = s.changedOutputs(&planned, d, toCome, absent)
		}
		planned.outputs[d.Instance] = outputs
		if absent {
			if err := s.plannedState(&planned, d.Name, all); err != nil {
				return remoteStates{}, err
			}
		}
	}
	return planned, nil
}

// needsValue says whether an output cannot be given as unknown, and notes the answer.
func (s *speculation) needsValue(planned *remoteStates, d *stack.Dependency, output string) bool {
	// A provider may take an unknown setting for none, and read as someone else.
	if slices.Contains(planned.present, output) || s.site.Module.ConfiguresProviderWith([]string{d.Name}) {
		planned.exact = false
		return true
	}
	planned.unknown = append(planned.unknown, output)
	return false
}

// changedOutputs returns those that the unit reads along an edge, and that the state will not give it.
func (s *speculation) changedOutputs(planned *remoteStates, d *stack.Dependency, toCome *supply.Planned, inPlannedState bool) cty.Value {
	inputs, changed := s.site.inputs, map[string]cty.Value{}
	if toCome == nil {
		return cty.EmptyObjectVal
	}
	for _, name := range toCome.Changed {
		value := outputOf(inputs.exact, d, name)
		switch {
		case !supply.Reads(d, name), inPlannedState && value.IsWhollyKnown():
		case isPlain(value):
			changed[name] = value
		case s.needsValue(planned, d, d.Name+"."+name):
			if len(inputs.substitutes) > 0 && isPlain(outputOf(inputs.substitutes[0], d, name)) {
				changed[name] = outputOf(inputs.substitutes[0], d, name)
			}
		case value.ContainsMarked(): // engines differ in whether it arrives marked, and no part of it may show
			changed[name] = cty.DynamicVal
		default:
			changed[name] = value
		}
	}
	return cty.ObjectVal(changed)
}

func isPlain(value cty.Value) bool { return value.IsWhollyKnown() && !value.ContainsMarked() }

// outputOf returns what an evaluation was given for one output, which is null if that has gone.
func outputOf(e *evaluation, d *stack.Dependency, name string) cty.Value {
	all := e.consumed[edge{d.Name, d.Unit}]
	switch {
	case all.Type() == cty.NilType || !all.IsKnown():
		return cty.DynamicVal
	case !all.Type().HasAttribute(name):
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return all.GetAttr(name)
}

// plannedState makes the data source at an address read a private state, which has nothing but the outputs that are known.
func (s *speculation) plannedState(planned *remoteStates, address string, outputs cty.Value) error {
	if !outputs.IsKnown() {
		outputs = cty.EmptyObjectVal
	}
	stored := map[string]any{}
	for name, value := range outputs.AsValueMap() {
		if !value.IsWhollyKnown() || value.IsNull() {
			continue
		}
		value, marks := value.UnmarkDeep()
		encoded, err := ctyjson.Marshal(value, value.Type())
		if err != nil {
			return err
		}
		stored[name] = map[string]any{"value": json.RawMessage(encoded), "type": value.Type(), "sensitive": len(marks) > 0}
	}
	text, err := json.Marshal(map[string]any{"version": 4, "serial": 1, "lineage": "planned", "outputs": stored})
	if err != nil {
		return err
	}
	state := s.run.services.PrivatePath(".tfstate")
	mod, name, _ := strings.Cut("."+address, ".data.terraform_remote_state.")
	override := hclwrite.NewFile()
	body := override.Body().AppendNewBlock("data", []string{"terraform_remote_state", name}).Body()
	body.SetAttributeValue("backend", cty.StringVal("local"))
	body.SetAttributeValue("workspace", cty.StringVal("default"))
	body.SetAttributeValue("config", cty.ObjectVal(map[string]cty.Value{"path": cty.StringVal(state)}))
	planned.files[path.Join(strings.TrimPrefix(mod, "."), "zzz_stackrun_"+name+"_override.tf")] = override.Bytes()
	return os.WriteFile(state, text, 0o600)
}

// toCome gives the outputs that each awaited state will have: unknown, where the plan is not given them.
func (r remoteStates) toCome(exact *evaluation) map[string]cty.Value {
	states := map[string]cty.Value{}
	for _, d := range exact.awaitedStates {
		if _, given := r.outputs[d.Instance]; given {
			states[d.Instance], _ = exact.consumed[edge{d.Name, d.Unit}].UnmarkDeep()
		} else {
			states[cmp.Or(d.Instance, d.Name)] = cty.DynamicVal
		}
	}
	return states
}

// notePossibleReads keeps a plan from passing for final while a state that it may read is about to change.
func (r *Run) notePossibleReads(u *unit, e *evaluation) {
	for _, d := range slices.Concat(u.PossibleReads, u.foundReads) {
		if toCome := r.unit(d.Unit).published(); toCome != nil && slices.ContainsFunc(toCome.Changed, func(name string) bool { return supply.Reads(d, name) }) {
			e.awaited = append(e.awaited, possibleRead(d))
			e.awaitedStates = append(e.awaitedStates, d)
		}
	}
}
