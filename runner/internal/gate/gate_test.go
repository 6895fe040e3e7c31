package gate

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// changes reads "ACTION ADDRESS" texts.
func changes(texts ...string) (all []engine.Change) {
	for _, text := range texts {
		action, address, _ := strings.Cut(text, " ")
		all = append(all, engine.Change{Address: address, Action: engine.Action(action)})
	}
	return all
}

func guardOf(err error) Guard {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Guard
	}
	return ""
}

func TestCheck(t *testing.T) {
	expect := func(texts ...string) Rules {
		expected := Expected{"other": {{Change: changes("delete a.db")[0]}}}
		for _, change := range changes(texts...) {
			expected["u"] = append(expected["u"], Reviewed{Change: change})
		}
		return Rules{Expected: expected}
	}
	masked := func(action engine.Action, digests ...string) Rules {
		expected := Expected{}
		for _, digest := range digests {
			expected["u"] = append(expected["u"], Reviewed{engine.Change{Address: `a.b["(sensitive)"]`, Action: action}, digest})
		}
		return Rules{Expected: expected}
	}
	doing := func(texts ...string) Plan { return Plan{Unit: "u", Changes: changes(texts...)} }
	for name, c := range map[string]struct {
		rules Rules
		plan  Plan
		want  Guard
		says  string
	}{
		"no guard":                     {Rules{}, doing("delete a.b"), "", ""},
		"protected from a destroy":     {Rules{Destroying: true}, Plan{Protected: true}, PreventDestroy, "prevent_destroy"},
		"protected, in an apply":       {Rules{}, Plan{Protected: true}, "", ""},
		"a deletion":                   {Rules{NoDestroy: true}, doing("create a.a", "delete a.b"), NoDestroy, "plan: delete a.b\n"},
		"a replacement":                {Rules{NoDestroy: true}, doing("replace a.b"), NoDestroy, "replace a.b"},
		"what destroys nothing":        {Rules{NoDestroy: true}, doing("forget a.a", "move a.b", "import a.c", "update a.c"), "", ""},
		"resources without a plan":     {Rules{NoDestroy: true}, Plan{MayDestroy: true}, NoDestroy, "NOT PLANNED"},
		"as reviewed":                  {expect("replace a.b"), doing("replace a.b", "create a.new"), "", ""},
		"less than reviewed":           {expect("delete a.b", "delete a.c"), doing("replace a.b"), "", ""},
		"gone, not replaced":           {expect("replace a.b"), doing("delete a.b"), Expect, "delete a.b"},
		"replaced, not updated":        {expect("update a.b"), doing("replace a.b"), Expect, "--expect"},
		"reviewed for another unit":    {expect(), doing("delete a.db"), Expect, "delete a.db"},
		"another instance":             {expect("delete a.b[0]"), doing("delete a.b[0]", "delete a.b[1]"), Expect, "list: delete a.b[1]\n"},
		"a key that the report masked": {masked(engine.Delete, Digest(`a.b["x"]`)), doing(`replace a.b["x"]`), "", ""},
		"another key behind that mask": {masked(engine.Delete, Digest(`a.b["x"]`)), doing(`delete a.b["x"]`, `delete a.b["y"]`), Expect, `list: delete a.b["y"]`},
		"masked, and only replaced":    {masked(engine.Replace, Digest(`a.b["x"]`)), doing(`delete a.b["x"]`), Expect, "--expect"},
		"masked in two reports":        {masked(engine.Delete, Digest(`a.b["x"]`), digest("other", `a.b["y"]`)), doing(`delete a.b["x"]`, `delete a.b["y"]`), "", ""},
		"masked without a digest":      {masked(engine.Delete, ""), doing(`delete a.b["x"]`), Expect, "--expect"},
		"a policy passes":              {Rules{}, Plan{Verdicts: []Verdict{{Policy: "p", Output: "fine"}}}, "", ""},
		"one of two policies refuses":  {Rules{}, Plan{Verdicts: []Verdict{{Policy: "p"}, {Policy: "q", Output: "too big", Failure: "refuses"}}}, Policy, "policy \"q\" refuses\ntoo big"},
	} {
		err := c.rules.Check(c.plan)
		if guardOf(err) != c.want || err != nil && !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestUnseen(t *testing.T) {
	asking, saved := Rules{CanAsk: true}, Rules{Saved: true}
	shown := Review{Changes: changes("update a.a", "delete a.b")}
	deferred := Review{Changes: shown.Changes, Deferred: true}
	for name, c := range map[string]struct {
		rules                   Rules
		review                  Review
		plan, departures, wants []engine.Change
		guard                   Guard
	}{
		"nobody reviews":             {rules: Rules{}, plan: changes("delete a.z")},
		"as shown":                   {rules: asking, review: shown, plan: changes("delete a.b")},
		"an addition":                {rules: asking, review: shown, plan: changes("update a.a", "create a.z"), wants: changes("create a.z")},
		"other values":               {rules: asking, review: shown, plan: changes("update a.a"), departures: changes("update a.a"), wants: changes("update a.a")},
		"nothing was shown":          {rules: asking, plan: changes("create a.z"), wants: changes("create a.z")},
		"a deferred unit adds":       {rules: saved, review: deferred, plan: changes("create a.z", "delete a.b")},
		"a deferred unit destroys":   {rules: asking, review: deferred, plan: changes("replace a.a"), wants: changes("replace a.a")},
		"saved, with nobody to ask":  {rules: saved, review: deferred, plan: changes("replace a.a"), guard: SavedPlan},
		"saved, with other values":   {rules: saved, review: shown, plan: changes("update a.a"), departures: changes("update a.a"), guard: SavedPlan},
		"saved, with someone to ask": {rules: Rules{Saved: true, CanAsk: true}, review: shown, plan: changes("delete a.z"), wants: changes("delete a.z")},
	} {
		got, err := c.rules.Unseen(c.review, Plan{Changes: c.plan}, c.departures)
		if !slices.Equal(got, c.wants) || guardOf(err) != c.guard {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}
