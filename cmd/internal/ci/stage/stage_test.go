package stage

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/stack"
)

// layersOf reads "prod<shared~dev!": prod is after shared, follows dev, and has an environment.
func layersOf(text string) (layers []stack.Layer) {
	for word := range strings.FieldsSeq(text) {
		word, guarded := strings.CutSuffix(word, "!")
		word, follows, _ := strings.Cut(word, "~")
		name, after, _ := strings.Cut(word, "<")
		list := func(names string) []string { return strings.Fields(strings.ReplaceAll(names, ",", " ")) }
		layer := stack.Layer{Name: name, After: list(after), Follows: list(follows), Default: path.Base(name) == "stacks"}
		if guarded {
			layer.Environment = "in " + name
		}
		layers = append(layers, layer)
	}
	return layers
}

// rolloutOf reads units as "app<db,net", whose folders are their layers. One that starts with * is
// of the hotfix. One that starts with - is removed, and lists the layers that needed it.
func rolloutOf(text string) Rollout {
	r := Rollout{Graph: &dag.Graph{}, Hotfix: map[string]bool{}}
	for word := range strings.FieldsSeq(text) {
		word, guarded := strings.CutSuffix(word, "!")
		word, others, _ := strings.Cut(word, "<")
		unit := strings.TrimLeft(word, "*-")
		layer, list := strings.Trim(path.Dir(unit), "."), strings.Fields(strings.ReplaceAll(others, ",", " "))
		if word[0] == '-' {
			r.Removals = append(r.Removals, Removal{Path: unit, Layer: layer, NeededBy: list, Declared: layer != "", Environment: map[bool]string{true: "in " + layer}[guarded]})
			continue
		}
		r.Units, r.Hotfix[unit] = append(r.Units, Unit{unit, layer}), word[0] == '*'
		r.Graph.Add(unit)
		for _, prerequisite := range list {
			r.Graph.Wait(unit, prerequisite)
		}
	}
	return r
}

func describe(shares []Share) string {
	var parts []string
	add := func(name string, jobs []Job) {
		for _, job := range jobs {
			name += fmt.Sprint(job.Paths())
		}
		if len(jobs) > 0 {
			parts = append(parts, name)
		}
	}
	for _, share := range shares {
		add(map[bool]string{true: "*"}[share.Hotfix]+share.Layer, share.Jobs)
	}
	for _, share := range slices.Backward(shares) {
		add("late "+share.Layer, share.Late)
	}
	return strings.Join(parts, " ")
}

func TestArrange(t *testing.T) {
	const usual, guarded = "s d<s p<s~d!", "s! d<s! p<s~d!"
	for name, c := range map[string]struct{ layers, units, want string }{
		"no layers":                       {"", "a b<a c d e<c,d", "[a b][c d e]"},
		"groups":                          {usual, "s/a d/a<s/a d/b<s/a p/a<d/a p/b<p/a", "s[s/a] d[d/a][d/b] p[p/a p/b]"},
		"more groups than jobs":           {"", "a b c d e f g<a", "[a b g][c d][e f]"},
		"no layer, and no edge":           {"s d<s", "x d/a", "s[x] d[d/a]"},
		"no layer, between two units":     {"s d<s", "d/a x<d/a d/b<x", "d[d/a x d/b]"},
		"no layer, before two":            {"d p", "x d/a<x p/a<x", "[x] d[d/a] p[p/a]"},
		"no layer, after two":             {"s d<s p<s", "d/a p/a x<d/a,p/a", "d[d/a] p[p/a] late s[x]"},
		"no layer, and no room":           {"d p x<d,p y<d,p", "d/a p/a u<d/a,p/a x/a<u y/a<u", "Give that unit a layer"},
		"no layer, beside an approval":    {usual, "x", "in no layer: x"},
		"an edge between equals":          {"s d<s p<s", "d/a p/a<d/a", "Add `follows = [\"d\"]` to layer \"p\""},
		"default layers of two folders":   {"a/stacks", "a/environments/x b/stacks/y<a/environments/x b/stacks/z", "stacks[b/stacks/z] environments[a/environments/x b/stacks/y]"},
		"removals go last, in reverse":    {usual, "p/a p/b -p/x! -d/x -s/x", "p[p/a p/b p/x] late d[d/x] late s[s/x]"},
		"a removal shares its approval":   {guarded, "d/a p/a -p/x! -d/x!", "d[d/a d/x] p[p/a p/x]"},
		"but not if a follower needed it": {guarded, "d/a p/a -d/x<p!", "d[d/a] p[p/a] late d[d/x]"},
		"nor if a later layer has work":   {guarded, "s/a d/a -s/x!", "s[s/a] d[d/a] late s[s/x]"},
		"a removal in no layer":           {"s p<s", "p/a -x", "p[p/a] late s[x]"},
		"the same, beside an approval":    {usual, "-x", "in no layer: x (removed)"},
		"a layer that is gone":            {"s d<s", "-gone/x", "Keep that layer"},
		"all layers are gone":             {"", "-gone/x", "[gone/x]"},
		"an environment that is gone":     {"s p<s", "-p/x!", "Keep that layer"},
		"a hotfix":                        {usual, "*s/a d/a<s/a *p/a<d/a p/b<d/a", "s[s/a] d[d/a] *p[p/a][p/b]"},
		"a hotfix of both keeps order":    {usual, "*d/a d/b *p/a<d/a", "d[d/a][d/b] p[p/a]"},
		"a hotfix after one that is held": {"d e p~d,e q<d,p", "*d/a e/a *p/a *q/a", "d[d/a] e[e/a] p[p/a] q[q/a]"},
	} {
		shares, err := Of(layersOf(c.layers)).Arrange(rolloutOf(c.units), 3)
		if got := describe(shares); err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, c.want)
		}
	}
}

func TestUnitsThatTradeResourcesShareAJob(t *testing.T) {
	r := rolloutOf("a b c")
	r.Partners = map[string][]string{"a": {"c"}, "c": {"a"}}
	if shares, err := Of(nil).Arrange(r, 3); describe(shares) != "[a c][b]" {
		t.Errorf("got %s, %v", describe(shares), err)
	}
}

func TestMatching(t *testing.T) {
	digest := Of(layersOf("s d<s p<s~d!")).Digest()
	for layers, want := range map[string]bool{"s d<s p<s~d!": true, "s d<s p<s~d": false, "s d<s p<s,d!": false, "s d<s": false, "": false} {
		if _, got := Matching(layersOf(layers), digest); got != want {
			t.Errorf("%q: got %v", layers, got)
		}
	}
	if _, ok := Matching(nil, Of(layersOf("a/stacks")).Digest()); !ok {
		t.Error("a selection that has loaded no default layer does not match")
	}
}

// A chain of layers has room for any unit that is in none.
func TestRandomGraphsKeepTheirOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	stages := Of(layersOf("0 1<0 2~1 3<2"))
	for range 200 {
		r, count := Rollout{Graph: &dag.Graph{}}, 1+random.IntN(40)
		for i := range count {
			unit := Unit{Path: fmt.Sprint(i), Layer: []string{"", fmt.Sprint(4 * i / count)}[random.IntN(2)]}
			r.Units = append(r.Units, unit)
			r.Graph.Add(unit.Path)
			for range min(i, random.IntN(3)) {
				r.Graph.Wait(unit.Path, fmt.Sprint(random.IntN(i)))
			}
		}
		shares, err := stages.Arrange(r, 1+random.IntN(5))
		if err != nil {
			t.Fatal(err)
		}
		type place struct{ stage, job int }
		places := map[string]place{}
		for i, share := range shares {
			for j, job := range share.Jobs {
				for _, unit := range job.Units {
					places[unit] = place{i, j}
				}
			}
		}
		for _, unit := range r.Units {
			own, placed := places[unit.Path]
			if !placed || unit.Layer != "" && unit.Layer != shares[own.stage].Layer {
				t.Fatalf("%v is not in its stage: %s", unit, describe(shares))
			}
			for _, prerequisite := range r.Graph.Prerequisites(unit.Path) {
				if other := places[prerequisite]; other != own && other.stage >= own.stage {
					t.Fatalf("%s does not wait for %s: %s", unit.Path, prerequisite, describe(shares))
				}
			}
		}
	}
}
