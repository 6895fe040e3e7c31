// Package stage decides which job of a pipeline applies or destroys each unit.
//
// A pipeline has a [Stage] for each layer, and the stages follow from the layers
// alone. A stage's jobs run side by side, each with a group of units that has no edge
// to another group of that stage. All have the layer's environment, so one approval
// releases them, and the cloud can tell them from those of other layers.
//
// Destruction goes the other way. A stage that others wait for therefore has one more
// job, the late one, which runs after every stage and after the late jobs of those others.
package stage

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"

	"github.com/stackrun/stackrun/stack"
)

// A Stage is the jobs of one layer.
type Stage struct {
	// Layer is empty for a stage that only takes units in no layer.
	Layer, Environment string
	// After has the positions of the stages that must have succeeded, at any distance.
	// Follows has the others that go first, whose failure does not hold up a hotfix.
	After, Follows []int
	// HasLate says that another stage waits for this one.
	HasLate bool
	// byDefault says that nobody declared the layer, so it is no identity.
	byDefault bool
	// former says that the layer is gone from the files.
	former bool
}

// Stages are in an order in which they can run.
type Stages []Stage

// Of returns the stages of a project's layers.
func Of(layers []stack.Layer) Stages {
	if len(layers) > 0 && layers[0].Default {
		return ofDefaults()
	}
	var stages Stages
	var first []int
	// Several layers may need one unit that is in none. With an environment there is no such unit.
	if roots := slices.DeleteFunc(slices.Clone(layers), waits); len(roots) != 1 && !slices.ContainsFunc(layers, hasEnvironment) {
		stages, first = Stages{{}}, []int{0}
	}
	for _, layer := range layers {
		s := Stage{Layer: layer.Name, Environment: layer.Environment, After: slices.Clone(first)}
		for i, earlier := range stages {
			if slices.Contains(layer.After, earlier.Layer) {
				s.After, s.Follows = slices.Concat(s.After, earlier.After, []int{i}), slices.Concat(s.Follows, earlier.Follows)
			} else if slices.Contains(layer.Follows, earlier.Layer) {
				s.Follows = slices.Concat(s.Follows, earlier.Earlier(), []int{i})
			}
		}
		stages = stages.with(s)
	}
	return stages
}

func waits(layer stack.Layer) bool { return len(layer.After)+len(layer.Follows) > 0 }

func hasEnvironment(layer stack.Layer) bool { return layer.Environment != "" }

// ofDefaults serves the default layers of every folder, since those come and go with their units.
func ofDefaults() Stages {
	return Stages{{Layer: "stacks", byDefault: true}}.with(Stage{Layer: "environments", After: []int{0}, byDefault: true})
}

func (s Stages) with(next Stage) Stages {
	next.After = slices.Compact(slices.Sorted(slices.Values(next.After)))
	next.Follows = slices.Compact(slices.Sorted(slices.Values(next.Follows)))
	next.Follows = slices.DeleteFunc(next.Follows, func(i int) bool { return slices.Contains(next.After, i) })
	s = append(slices.Clone(s), next)
	for _, i := range next.Earlier() {
		s[i].HasLate = true
	}
	return s
}

// Matching returns the stages that have the digest, if those can run the layers.
func Matching(layers []stack.Layer, digest string) (Stages, bool) {
	candidates := []Stages{Of(layers)}
	if len(layers) == 0 || layers[0].Default { // any stage can take their units
		candidates = []Stages{Of(nil), ofDefaults()}
	}
	at := slices.IndexFunc(candidates, func(s Stages) bool { return s.Digest() == digest })
	if at < 0 {
		return nil, false
	}
	return candidates[at], true
}

// Digest changes with anything that would change the jobs of the stages.
func (s Stages) Digest() string {
	hash := sha256.New()
	for _, one := range s {
		fmt.Fprintf(hash, "%q %q %d %d\n", one.Layer, one.Environment, one.After, one.Follows)
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil))
}

// WithFormer adds a stage for each layer or environment that only removed units still have.
func (s Stages) WithFormer(removals []Removal) Stages {
	for _, removal := range removals {
		if s.lacks(removal) {
			former := Stage{Layer: removal.Layer, Environment: removal.Environment, former: true}
			for i := range s {
				former.After = append(former.After, i)
			}
			s = s.with(former)
		}
	}
	return s
}

// Earlier returns the positions of all the stages that go first.
func (s Stage) Earlier() []int {
	return slices.Sorted(slices.Values(slices.Concat(s.After, s.Follows)))
}

// WaitsFor reports whether the stage at a position goes first.
func (s Stage) WaitsFor(position int) bool {
	return slices.Contains(s.After, position) || slices.Contains(s.Follows, position)
}

// ofLayer returns the position of a layer's stage, or -1.
func (s Stages) ofLayer(layer string) int {
	return slices.IndexFunc(s, func(one Stage) bool {
		return layer != "" && (one.Layer == layer || one.byDefault && one.Layer == path.Base(layer))
	})
}

// lacks reports whether a removed unit had an identity that no stage has.
func (s Stages) lacks(r Removal) bool {
	declared := slices.ContainsFunc(s, func(one Stage) bool { return one.Layer != "" && !one.byDefault })
	return s.ofRemoval(r) < 0 && (r.Environment != "" || r.Declared && declared)
}

// ofRemoval is ofLayer for a unit that is gone. Its layer may have been renamed since, and
// the commit that removes it cannot also free it from its approval.
func (s Stages) ofRemoval(r Removal) int {
	for _, layer := range []string{r.Layer, r.Today} {
		if at := s.ofLayer(layer); at >= 0 && (r.Environment == "" || s[at].Environment == r.Environment) {
			return at
		}
	}
	if r.Environment == "" {
		return -1
	}
	for _, sameName := range []bool{true, false} {
		if at := slices.IndexFunc(s, func(one Stage) bool { return one.Environment == r.Environment && (one.Layer == r.Layer) == sameName }); at >= 0 {
			return at
		}
	}
	return -1
}
