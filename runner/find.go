package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/contents"
	"github.com/stackrun/stackrun/runner/internal/secrets"
	"github.com/stackrun/stackrun/runner/internal/site"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/module"
)

// A Match is a resource instance or an output whose state has the text that was searched for.
type Match struct {
	Unit string `json:"unit"`
	// Address is an instance's, or "output.NAME".
	Address string `json:"address"`
	// Attributes are the paths of the values that have the text. There are none if only
	// the address has it, or an output that has no parts.
	Attributes []string `json:"attributes"`
}

// Find searches the states of the selected units for a text. It searches no secret, so that a match
// confirms none. With an error for the states that it cannot read, it returns what the others have.
func (r *Run) Find(ctx context.Context, text string) (matches []Match, err error) {
	if text == "" {
		return nil, errors.New("the text to find is empty")
	}
	err = r.within(func() error {
		var mu sync.Mutex
		var faults findings
		var found []*candidates
		var schemas site.SchemaCache
		inParallel(r, r.selected, func(u *unit) {
			c := &candidates{run: r, unit: u, text: text}
			err := r.withTimeout(ctx, u.activity, func(ctx context.Context) error { return c.gather(ctx, &schemas) })
			if err != nil {
				faults.add(r.engineProblems(u, err)...)
			} else if len(c.places) > 0 {
				mu.Lock()
				defer mu.Unlock()
				found = append(found, c)
			}
		})
		// Only now are the sensitive outputs of all the states known.
		inParallel(r, found, func(c *candidates) {
			public, err := c.withoutSecrets(ctx)
			faults.addError(c.unit, err)
			mu.Lock()
			defer mu.Unlock()
			matches = append(matches, public...)
		})
		return cmp.Or(ctx.Err(), faults.sorted().Err())
	})
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(a.Unit, b.Unit) })
	return matches, err
}

// candidates are the places in one state that have the text, and that nothing marks as sensitive.
type candidates struct {
	run    *Run
	unit   *unit
	text   string
	places []contents.Match
	module *module.Module
}

func (c *candidates) gather(ctx context.Context, cache *site.SchemaCache) error {
	r, u := c.run, c.unit
	if _, err := r.moves.Survey(ctx, u.Unit, u.runs); err != nil {
		return err
	}
	return stateVisit{run: r, unit: u}.atState(ctx, func(s *site.Site) error {
		id, err := s.Identity(ctx)
		if err != nil {
			return err
		}
		state, err := s.Contents(ctx, id)
		if err != nil {
			return err
		}
		if _, _, err := r.observe(ctx, u, s, true); err != nil {
			return err
		}
		if c.places, _ = state.Search(c.text, nil); len(c.places) == 0 { // most states, which so need no provider
			return nil
		}
		schemas, err := cache.Of(ctx, s)
		if err != nil {
			return err
		}
		var sensitive []string
		c.places, sensitive = state.Search(c.text, schemas)
		r.secrets.For(u.Path).Add(sensitive...) // they may have been copied to attributes without a mark
		c.module = s.Module
		return nil
	})
}

// withoutSecrets leaves out the places where the text is part of a secret, or that a plan may hide.
func (c *candidates) withoutSecrets(ctx context.Context) (matches []Match, err error) {
	given, outputs, err := c.learnSecrets(ctx)
	if err != nil {
		return nil, fmt.Errorf("its state is not searched, as its secrets cannot be told from other values\n%w", err)
	}
	set := c.run.secrets.For(c.unit.Path)
	redact := set.Redact
	last := ""
	for _, place := range c.places {
		public := strings.Split(redact(place.Value), secrets.Mask)
		// A key is masked in the address itself.
		hidden := len(place.Path) > 0 && set.MayHide(place.Address, place.Names(), place.Value, given[place.Value])
		if hidden || !slices.ContainsFunc(public, func(part string) bool { return contents.Has(part, c.text) }) {
			continue
		}
		if place.Address == "" {
			name, _ := place.Path[0].(string)
			if output, has := outputs[name]; !has || output.IsMarked() {
				continue
			}
			place.Address, place.Path = "output."+name, place.Path[1:]
		}
		if place.Address != last {
			matches, last = append(matches, Match{c.unit.Path, redact(place.Address), []string{}}), place.Address
		}
		if m := &matches[len(matches)-1]; len(place.Path) > 0 {
			m.Attributes = slices.Compact(append(m.Attributes, redact(place.Attribute()))) // a key and its value may both match
		}
	}
	return matches, nil
}

// learnSecrets masks those that the unit is given. It returns all the texts that it is given, and the unit's outputs with the secret ones marked.
func (c *candidates) learnSecrets(ctx context.Context) (map[string]bool, map[string]cty.Value, error) {
	r, u := c.run, c.unit
	e, err := r.evaluate(ctx, u, r.inspecting("output"))
	if err != nil {
		return nil, nil, err
	}
	for _, d := range u.Dependencies {
		if d.Kind != stack.RemoteState {
			continue
		}
		producer, err := r.stateForSupply(ctx, r.unit(d.Unit))
		if err != nil {
			return nil, nil, err
		}
		e.consumed[edge{d.Name, d.Unit}] = r.tracing.Mark(ctx, d, cty.ObjectVal(producer.Outputs))
	}
	own, err := r.stateForSupply(ctx, u)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range r.tracing.PassedOn(ctx, u.Unit, own.Outputs) {
		own.Outputs[name] = own.Outputs[name].Mark(stack.Sensitive)
	}
	in := r.inflow(ctx, u, e)
	r.tracing.Recall(ctx, u.Unit, in, c.module, u.state.Known())
	r.secrets.For(u.Path).Follow(in, c.module)
	given := map[string]bool{}
	for _, value := range slices.AppendSeq([]cty.Value{cty.ObjectVal(e.config.Inputs)}, maps.Values(e.consumed)) {
		for _, part := range cty.DeepValues(value) {
			if !part.IsMarked() && part.IsKnown() && !part.IsNull() && part.Type().IsPrimitiveType() {
				given[module.InputText(part)] = true
			}
		}
	}
	return given, own.Outputs, nil
}
