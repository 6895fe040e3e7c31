package supply

import (
	"errors"
	"reflect"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack"
)

type values = map[string]cty.Value

var (
	text    = cty.StringVal
	unknown = cty.DynamicVal
	null    = cty.NullVal(cty.DynamicPseudoType)

	planning  = Rules{Command: "plan", Verify: true}
	applying  = Rules{Command: "apply", Verify: true}
	teardown  = Rules{Command: "destroy", StateOnly: true}
	locating  = Rules{Command: "apply", StateOnly: true, Lenient: true}
	probing   = Rules{Command: "apply", Verify: true, Absent: AbsentOmitted}
	withParts = Rules{Command: "plan", Verify: true, Substitutes: PresentParts}
)

func tuple(items ...cty.Value) cty.Value { return cty.TupleVal(items) }

// reading is an edge that reads one output: for certain, or with optional under try or a condition.
func reading(name string, optional bool) Edge {
	return Edge{Dependency: &stack.Dependency{Reads: []stack.OutputRef{{Name: name, Optional: optional}}}}
}

func (e Edge) mocking(name string, commands ...string) Edge {
	e.Mocks = stack.Mocks{Values: values{name: text("mock")}, Commands: commands}
	return e
}

func (e Edge) remote() Edge {
	e.Kind = stack.RemoteState
	return e
}

// applied is a state with the output id, of a module that declares zone too.
func applied(change ...func(*State)) *State {
	state := &State{Outputs: values{"id": text("now")}, Declared: []string{"id", "zone"}, Exists: true}
	for _, do := range change {
		do(state)
	}
	return state
}

func TestDecide(t *testing.T) {
	id, zone, maybeZone := reading("id", false), reading("zone", false), reading("zone", true)
	whole := Edge{Dependency: &stack.Dependency{ReadsAll: true}}
	never := &State{Empty: true, Declared: []string{"id"}}
	tainted := applied(func(s *State) { s.Tainted = []string{"a.b"} })
	unfinished := applied(func(s *State) { s.Unfinished = true })
	pending := &Probe{HasChanges: true, Outputs: values{"id": text("now"), "zone": text("z")}}
	replacing := &Planned{Outputs: values{"id": unknown}, Declared: []string{"id", "zone"}, Changed: []string{"id"}}
	gives := func(outputs values) Decision { return Decision{Value: cty.ObjectVal(outputs)} }
	fails := func(kind FaultKind, output string) Decision {
		return Decision{Fault: &Fault{Kind: kind, Output: output}}
	}
	now := values{"id": text("now")}

	for name, c := range map[string]struct {
		rules    Rules
		edge     Edge
		producer Producer
		want     Decision
	}{
		"without planned outputs, the state is needed": {applying, id, Producer{}, Decision{Need: NeedState}},
		"the state serves":                    {applying, id, Producer{State: applied()}, gives(now)},
		"planned outputs need no state":       {planning, id, Producer{Planned: &Planned{Outputs: values{"id": text("next")}}}, gives(values{"id": text("next")})},
		"a destroy ignores planned outputs":   {teardown, id, Producer{Planned: replacing, State: applied()}, gives(now)},
		"an unknown is awaited":               {planning, id, Producer{Planned: replacing}, Decision{Value: cty.ObjectVal(values{"id": unknown}), Awaited: []string{"id"}}},
		"an unread producer is awaited whole": {planning, id, Producer{Planned: &Planned{Unread: true}}, Decision{Value: unknown, AwaitsAll: true}},

		"never applied":                 {applying, id, Producer{State: never}, fails(NotApplied, "")},
		"tainted":                       {applying, id, Producer{State: tainted}, fails(Tainted, "")},
		"skipped, and destroyed since":  {applying, id, Producer{Planned: &Planned{Partial: true}, State: never}, fails(NotApplied, "")},
		"tainted, though ignored":       {applying, id, Producer{Planned: &Planned{Partial: true}, State: tainted}, fails(Tainted, "")},
		"tainted serves a destroy":      {teardown, id, Producer{State: tainted}, gives(now)},
		"unfinished needs a plan":       {applying, id, Producer{State: unfinished}, Decision{Need: NeedProbe}},
		"unfinished, with work left":    {applying, id, Producer{State: unfinished, Probe: pending}, fails(HalfApplied, "")},
		"unfinished, finished by now":   {applying, id, Producer{State: unfinished, Probe: &Probe{}}, gives(now)},
		"unfinished, and let pass":      {applying, id, Producer{Planned: &Planned{Partial: true, Ignored: true}, State: unfinished}, gives(now)},
		"undeclared":                    {applying, reading("typo", false), Producer{State: applied()}, fails(Undeclared, "typo")},
		"undeclared under try":          {applying, reading("typo", true), Producer{State: applied()}, gives(now)},
		"absent, and the module unread": {applying, maybeZone, Producer{State: applied(func(s *State) { s.ModuleUnread = true })}, fails(OutputNotKnown, "zone")},

		"absent needs a plan":                   {applying, zone, Producer{State: applied()}, Decision{Need: NeedProbe}},
		"absent and null":                       {applying, zone, Producer{State: applied(), Probe: &Probe{}}, gives(values{"id": text("now"), "zone": null})},
		"absent and pending":                    {applying, zone, Producer{State: applied(), Probe: pending}, fails(OutputNotApplied, "zone")},
		"absent and pending, in a destroy":      {teardown, zone, Producer{State: applied(), Probe: pending}, fails(OutputNotApplied, "zone")},
		"absent and pending, under try":         {probing, maybeZone, Producer{State: applied(), Probe: pending}, fails(OutputNotApplied, "zone")},
		"absent and pending, read whole":        {applying, whole, Producer{State: applied(), Probe: pending}, fails(OutputNotApplied, "zone")},
		"absent and pending, in a remote state": {applying, reading("zone", true).remote(), Producer{State: applied(), Probe: pending}, fails(OutputNotApplied, "zone")},
		"absent, and the plan fails":            {planning, zone.mocking("zone"), Producer{State: applied(), Probe: &Probe{Err: errors.New("no")}}, fails(ProbeFailed, "zone")},
		"absent under try is first unknown":     {applying, maybeZone, Producer{State: applied()}, Decision{Value: cty.ObjectVal(values{"id": text("now"), "zone": unknown}), Unsettled: true}},
		"null under try is left out":            {probing, maybeZone, Producer{State: applied(), Probe: &Probe{}}, Decision{Value: cty.ObjectVal(now), Unsettled: true}},
		"absent from planned outputs is null":   {applying, zone, Producer{Planned: &Planned{}, State: applied()}, gives(values{"id": text("now"), "zone": null})},
		"absent from a targeted plan is not":    {planning, zone, Producer{Planned: &Planned{Outputs: values{}, Declared: []string{"zone"}, Partial: true}, State: applied()}, Decision{Need: NeedProbe}},
		"absent is unknown to find a state":     {locating, zone, Producer{State: applied()}, gives(values{"id": text("now"), "zone": unknown})},

		"a mock for a plan":            {planning, id.mocking("id"), Producer{State: never}, Decision{Value: cty.ObjectVal(values{"id": text("mock")}), Mocked: true}},
		"no mock for an apply":         {applying, id.mocking("id"), Producer{State: never}, fails(NotApplied, "")},
		"a mock that apply may take":   {applying, id.mocking("id", "apply"), Producer{State: never}, gives(values{"id": text("mock")})},
		"a mock for a destroy":         {teardown, id.mocking("id"), Producer{State: never}, gives(values{"id": text("mock")})},
		"no mock for a tainted one":    {planning, id.mocking("id"), Producer{State: tainted}, fails(Tainted, "")},
		"substitutes need the state":   {withParts, id, Producer{Planned: replacing}, Decision{Need: NeedState}},
		"the present value, no mock":   {withParts, id.mocking("id"), Producer{Planned: replacing, State: applied()}, Decision{Value: cty.ObjectVal(now), Awaited: []string{"id"}, Present: []string{"id"}}},
		"a mock for what is new":       {withParts, id.mocking("id"), Producer{Planned: replacing, State: never}, Decision{Value: cty.ObjectVal(values{"id": text("mock")}), Awaited: []string{"id"}, Mocked: true}},
		"present values of the unread": {withParts, id, Producer{Planned: &Planned{Unread: true}, State: applied()}, Decision{Value: cty.ObjectVal(now), AwaitsAll: true, Present: []string{"id"}}},

		"a remote state's output that goes": {planning, reading("old", true).remote(), Producer{Planned: &Planned{Outputs: values{}, Changed: []string{"old", "other"}}},
			Decision{Value: cty.EmptyObjectVal, Awaited: []string{"old"}}},
	} {
		got := Decide(c.rules, c.edge, c.producer)
		if got.Value.GoString() != c.want.Value.GoString() {
			t.Errorf("%s: got the value %#v", name, got.Value)
		}
		got.Value, c.want.Value = cty.NilVal, cty.NilVal
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v with the fault %+v", name, got, got.Fault)
		}
	}
}

func TestPresentPartsFillOnlyWhatIsUnknown(t *testing.T) {
	a, b, c := text("a"), text("b"), text("c")
	object := cty.ObjectVal
	for name, row := range map[string]struct{ planned, present, want cty.Value }{
		"a new item is left out":      {tuple(a, b, unknown), cty.ListVal([]cty.Value{a, b}), tuple(a, b)},
		"wherever it stands":          {tuple(unknown, a, b), tuple(a, b), tuple(a, b)},
		"a replaced item is kept":     {tuple(a, unknown), tuple(a, b), tuple(a, b)},
		"a removed item stays gone":   {tuple(unknown, c), tuple(a, b, c), tuple(a, c)},
		"keys follow the plan":        {object(values{"k": unknown, "new": unknown, "set": c}), object(values{"k": a, "gone": b}), object(values{"k": a, "set": c})},
		"a new object goes whole":     {tuple(object(values{"id": unknown, "name": a})), cty.EmptyTupleVal, cty.EmptyTupleVal},
		"a known attribute is new":    {tuple(object(values{"id": unknown, "name": b})), tuple(object(values{"id": c, "name": a})), tuple(object(values{"id": c, "name": b}))},
		"a value that changes shape":  {tuple(unknown), a, cty.EmptyTupleVal},
		"a wholly unknown collection": {unknown, tuple(a), tuple(a)},
	} {
		if got, _ := fill(row.planned, row.present); !got.RawEquals(row.want) {
			t.Errorf("%s: got %#v", name, got)
		}
	}
}

func TestASubstituteForASecretIsSecret(t *testing.T) {
	planned := &Planned{Outputs: values{"id": tuple(unknown).Mark(stack.Sensitive)}}
	state := &State{Outputs: values{"id": tuple(text("key")).Mark(stack.Sensitive)}, Exists: true}
	got := Decide(withParts, reading("id", false), Producer{Planned: planned, State: state}).Value.GetAttr("id")
	if !got.RawEquals(state.Outputs["id"]) {
		t.Errorf("got %#v", got)
	}
}
