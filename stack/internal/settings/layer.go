package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"

	"github.com/stackrun/stackrun/dag"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/nearest"
)

// A Layer is a layer block.
type Layer struct {
	Name           string
	Paths          []string
	Patterns       []glob.Pattern
	After, Follows []string
	Environment    string
	At             hcl.Range
}

type layerBlock struct {
	Name          string    `hcl:"name,label"`
	Paths         []string  `hcl:"paths"`
	After         []string  `hcl:"after,optional"`
	Follows       []string  `hcl:"follows,optional"`
	Environment   *string   `hcl:"environment"`
	At            hcl.Range `hcl:",def_range"`
	PathsAt       hcl.Range `hcl:"paths,attr_range"`
	AfterAt       hcl.Range `hcl:"after,attr_range"`
	FollowsAt     hcl.Range `hcl:"follows,attr_range"`
	EnvironmentAt hcl.Range `hcl:"environment,attr_range"`
}

func (s *Settings) addLayers(root string, blocks []layerBlock) error {
	var errs []error
	var order dag.Graph
	var names []string
	layers := map[string]Layer{}
	for _, b := range blocks {
		if first, twice := layers[b.Name]; twice {
			errs = append(errs, fault(b.At, fmt.Sprintf("Duplicate layer %q", b.Name), "The first is on line %d. Merge the two.", first.At.Start.Line))
		}
		layer, err := b.decode(root)
		errs = append(errs, err)
		layers[b.Name] = layer
		names = append(names, b.Name)
		order.Add(b.Name)
	}
	for _, b := range blocks {
		errs = append(errs, checkLayerNames(b.After, names, b.AfterAt), checkLayerNames(b.Follows, names, b.FollowsAt))
		for _, earlier := range slices.Concat(b.After, b.Follows) {
			order.Wait(b.Name, earlier)
		}
	}
	waves, err := order.Waves()
	if cycle, ok := errors.AsType[*dag.CycleError](err); ok {
		errs = append(errs, layerCycle(cycle.Path, layers))
	}
	for _, name := range slices.Concat(waves...) {
		s.Layers = append(s.Layers, layers[name])
	}
	return errors.Join(errs...)
}

func (b layerBlock) decode(root string) (Layer, error) {
	var errs []error
	if b.Name == "" {
		errs = append(errs, fault(b.At, "The layer has no name", "Give it one."))
	}
	parsed, err := patterns(root, b.Paths, b.PathsAt)
	errs = append(errs, err)
	layer := Layer{Name: b.Name, Paths: b.Paths, Patterns: parsed, After: b.After, Follows: b.Follows, At: b.At}
	if b.Environment != nil {
		layer.Environment = *b.Environment
		if strings.TrimSpace(layer.Environment) == "" || strings.ContainsFunc(layer.Environment, unicode.IsControl) {
			errs = append(errs, fault(b.EnvironmentAt, fmt.Sprintf("Invalid environment %.80q", layer.Environment), `Give its name in your CI system, such as "production".`))
		}
	}
	return layer, errors.Join(errs...)
}

func checkLayerNames(used, declared []string, at hcl.Range) error {
	var errs []error
	for _, name := range used {
		if !slices.Contains(declared, name) {
			errs = append(errs, fault(at, fmt.Sprintf("There is no layer %q", name), "%sThe layers are %s.", nearest.Hint(name, declared), strings.Join(declared, ", ")))
		}
	}
	return errors.Join(errs...)
}

func layerCycle(path []string, layers map[string]Layer) error {
	words, lists := []string{path[0]}, "after"
	for i, earlier := range path[1:] {
		verb := "is after"
		if !slices.Contains(layers[path[i]].After, earlier) {
			verb, lists = "follows", "after or follows"
		}
		words = append(words, verb, earlier)
	}
	return fault(layers[path[0]].At, "The layers form a cycle", "%s. Remove one of these from its %s list.", strings.Join(words, " "), lists)
}
