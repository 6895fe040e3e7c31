package owner

import (
	"maps"
	"slices"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// planned gives the fate of an object at one address. Without attributes before it is created, and without any after destroyed.
func planned(replaced bool, before, after attributes) engine.Fate {
	f := engine.Fate{ObjectID: engine.ObjectOf("db.this", "", "db", before), Created: before == nil, Destroyed: replaced || after == nil}
	if before != nil {
		f.Before = before
	}
	if after != nil {
		f.After = after
	}
	if before != nil && after != nil {
		changed := maps.Clone(after)
		maps.DeleteFunc(changed, func(name string, value any) bool { return before[name] == value })
		f.Changed = engine.ValuesOf(changed)
	}
	return f
}

func TestWhatAPlanDoesToAnObjectThatChangesHands(t *testing.T) {
	orders := attributes{"id": "db-1", "identifier": "orders", "size": "large"}
	held := []engine.Fate{{ObjectID: engine.ObjectOf("db.this", "", "db", orders), Values: engine.ValuesOf(orders)}}
	for name, c := range map[string]struct {
		fate                 engine.Fate
		another, lost, taken bool
	}{
		"resized":                {planned(false, orders, attributes{"identifier": "orders", "size": "small"}), false, false, false},
		"renamed":                {planned(false, orders, attributes{"identifier": "sales"}), true, true, false},
		"replaced as it is":      {planned(true, orders, attributes{"identifier": "orders"}), false, false, false},
		"destroyed":              {planned(false, orders, nil), true, true, false},
		"made again, resized":    {planned(false, nil, attributes{"identifier": "orders", "size": "small"}), true, false, true},
		"made with another name": {planned(false, nil, attributes{"identifier": "sales", "size": "large"}), true, false, false},
		"another given its name": {planned(false, attributes{"id": "db-2", "identifier": "users"}, attributes{"identifier": "orders"}), true, false, true},
	} {
		plan := []engine.Fate{c.fate}
		if another, lost, taken := BecomesAnother(plan), Lost(plan, held) != "", Taken(plan, held) != ""; another != c.another || lost != c.lost || taken != c.taken {
			t.Errorf("%s: becomes another: %v, lost: %v, taken: %v", name, another, lost, taken)
		}
	}
}

func TestWhichPlanKeepsAName(t *testing.T) {
	for name, c := range map[string]struct {
		before, after attributes
		want          bool
	}{
		"a name":                   {attributes{"name": "own"}, attributes{"name": "own"}, true},
		"a new one":                {nil, attributes{"name": "own"}, false},
		"one of two":               {attributes{"name": "main", "identifier": "own"}, attributes{"name": "main", "identifier": "theirs"}, false},
		"what a provider has made": {attributes{"id": "k-1", "key_id": "k-1"}, attributes{"id": "k-1", "key_id": "k-1"}, false},
	} {
		if got := KeepsName([]engine.Fate{planned(false, c.before, c.after)}); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestWhichTextsTellAnObjectApart(t *testing.T) {
	values := engine.ValuesOf(attributes{"cluster": "prod", "days": "7", "public": true, "tags": attributes{"Name": "prod", "Unit": "prod", "Team": "shop"}})
	isProd := func(v map[string]cty.Value) bool { return slices.Collect(maps.Values(v))[0].AsString() == "prod" }
	got := slices.Sorted(maps.Keys(Telling(values, isProd)))
	if want := []string{`/"cluster"`, `/"tags"/"Name"`, `/"tags"/"Team"`}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
