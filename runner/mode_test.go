package runner

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
)

func TestBadOptionsAreAnError(t *testing.T) {
	for want, options := range map[string]Options{
		`"aply" is no command`:              {Command: "aply"},
		"--destroy is for plan, not":        {Command: Apply, PlanDestroy: true},
		"--out is for plan, not for apply":  {Command: Apply, SavePlans: "p"},
		"a destroy cannot be saved":         {Command: Plan, PlanDestroy: true, SavePlans: "p"},
		"--json-out-dir is for plan":        {Command: Drift, JSONOutDir: "j"},
		"--expect is for apply":             {Command: Drift, Expect: []string{"r.json"}},
		"--strict is for drift":             {Command: Apply, Strict: true},
		"--no-destroy is for apply":         {Command: Passthrough, Args: []string{"state"}, NoDestroy: true},
		"are for apply":                     {Command: Destroy, UsePlans: "p"},
		"one at a time":                     {Command: Apply, UsePlans: "p", Resume: true},
		"take none of their own":            {Command: Apply, Resume: true, Query: stack.Query{WithDeps: true}},
		"negative":                          {Command: Plan, Timeout: -1},
		"name the engine's command":         {Command: Passthrough},
		"would skip the checks":             {Command: Passthrough, Args: []string{"destroy"}},
		"would take units in the wrong":     {Command: Apply, Args: []string{"-destroy"}},
		"--expect: r.json cannot be read: ": {Command: Apply, Expect: []string{"r.json"}},
	} {
		dir := t.TempDir()
		if _, err := New(t.Context(), &stack.Project{Root: dir, Dir: dir}, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestMode(t *testing.T) {
	approve := func(context.Context, Approval) (bool, error) { return true, nil }
	describe := func(m mode) string {
		words := []string{fmt.Sprintf("as %s, hooks of %s, mocks of %s", m.reading.command, m.main.hooks, m.reading.Command)}
		for _, trait := range []struct {
			name string
			has  bool
		}{
			{"preview", m.preview != nil}, {"applies", m.main.applies}, {"reversed", m.destroys}, {"verifies", m.reading.Verify},
			{"ahead", m.main.plansAhead}, {"skips", m.skips}, {"layers", m.needsEarlierLayers},
		} {
			if trait.has {
				words = append(words, trait.name)
			}
		}
		return strings.Join(words, " ")
	}
	for want, options := range map[string]Options{
		"as plan, hooks of plan, mocks of plan verifies ahead":                     {Command: Plan},
		"as destroy, hooks of plan, mocks of destroy reversed":                     {Command: Plan, PlanDestroy: true, SkipUnchanged: true},
		"as apply, hooks of apply, mocks of apply applies verifies ahead layers":   {Command: Apply},
		"as apply, hooks of apply, mocks of apply preview applies verifies layers": {Command: Apply, Approve: approve},
		"as apply, hooks of apply, mocks of apply applies verifies":                {Command: Apply, Approve: approve, UsePlans: "p", Ordered: true},
		"as apply, hooks of apply, mocks of apply applies verifies skips layers":   {Command: Apply, Resume: true},
		"as destroy, hooks of destroy, mocks of destroy preview applies reversed":  {Command: Destroy, Approve: approve},
		"as plan, hooks of plan, mocks of apply":                                   {Command: Drift},
		"as import, hooks of import, mocks of import":                              {Command: Passthrough, Args: []string{"import", "a.b", "id"}},
	} {
		if m, err := newMode(options); err != nil || describe(m) != want {
			t.Errorf("%s: got %s, %v", want, describe(m), err)
		}
	}
}
