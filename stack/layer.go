package stack

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/settings"
)

// A Layer is a set of units that must all succeed before a later layer starts.
type Layer struct {
	Name string
	// Paths are its folders or globs, from [Project.Root].
	Paths []string
	// After names the layers that it waits for directly.
	After []string
	// Follows names the layers whose selected units run first. It selects nothing.
	Follows []string
	// Environment is the deployment environment whose approval a pipeline asks for before the layer, or "".
	Environment string
}

// Layers lists the layers, each after those that it waits for or follows. Default layers
// below the root are listed once a unit in them has been loaded.
func (p *Project) Layers() []Layer {
	var layers []Layer
	for _, l := range p.layers.all() {
		layers = append(layers, Layer{Name: l.Name, Paths: slices.Clone(l.Paths), After: slices.Clone(l.After), Follows: slices.Clone(l.Follows), Environment: l.Environment})
	}
	return layers
}

// The folders of the default layers. The first name of each is also the layer's.
var (
	stackFolders       = []string{"stacks", "stack"}
	environmentFolders = []string{"environments", "envs", "env"}
)

func foldersIn(dir string, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isDir(filepath.Join(dir, name)) })
}

func hasDefaultLayers(dir string) bool {
	return len(foldersIn(dir, stackFolders)) > 0 && len(foldersIn(dir, environmentFolders)) > 0
}

// layering knows which layer a folder is in.
type layering struct {
	root     string
	declared []settings.Layer

	mutex sync.Mutex
	pairs map[string][]settings.Layer // the default layers in a folder; nil if it lacks one of the two
}

func newLayering(root string, declared []settings.Layer) *layering {
	l := &layering{root: root, declared: declared, pairs: map[string][]settings.Layer{}}
	if declared == nil {
		l.pairIn(root)
	}
	return l
}

func (l *layering) pairIn(dir string) []settings.Layer {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	pair, looked := l.pairs[dir]
	if !looked && hasDefaultLayers(dir) {
		pair = []settings.Layer{l.defaultLayer(dir, stackFolders), l.defaultLayer(dir, environmentFolders)}
		pair[1].After = []string{pair[0].Name}
	}
	l.pairs[dir] = pair
	return pair
}

func (l *layering) defaultLayer(dir string, names []string) settings.Layer {
	prefix, _ := glob.Within(l.root, dir)
	layer := settings.Layer{Name: filepath.Join(prefix, names[0])}
	for _, name := range foldersIn(dir, names) {
		layer.Paths = append(layer.Paths, filepath.Join(prefix, name, "**"))
		layer.Patterns = append(layer.Patterns, glob.Literal(dir, name))
	}
	return layer
}

func (l *layering) all() []settings.Layer {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	layers := slices.Clone(l.declared)
	for _, dir := range slices.Sorted(maps.Keys(l.pairs)) {
		layers = append(layers, l.pairs[dir]...)
	}
	return layers
}

// of returns the name of the layer that holds dir; "" if none does.
func (l *layering) of(dir string) (string, error) {
	candidates := l.declared
	if candidates == nil {
		candidates = l.outermostPair(dir)
	}
	var found *settings.Layer
	for i, layer := range candidates {
		if !coveredBy(layer.Patterns, dir) {
			continue
		}
		if found != nil {
			return found.Name, &lang.Error{Range: layer.At, Summary: "The unit is in two layers", Detail: fmt.Sprintf(
				"The paths of %q (line %d) and of %q both match it. Narrow one of them.", found.Name, found.At.Start.Line, layer.Name)}
		}
		found = &candidates[i]
	}
	if found == nil {
		return "", nil
	}
	return found.Name, nil
}

// outermostPair finds default layers below the root too, so that the order is
// the same from whichever folder a run starts.
func (l *layering) outermostPair(dir string) (pair []settings.Layer) {
	for folder := range upward(dir) {
		if name, below := glob.Within(l.root, folder); !below || name == "" {
			break
		}
		if name := filepath.Base(folder); slices.Contains(stackFolders, name) || slices.Contains(environmentFolders, name) {
			if found := l.pairIn(filepath.Dir(folder)); found != nil {
				pair = found
			}
		}
	}
	return pair
}

// before returns the layers that the named ones wait for, directly or not.
func (l *layering) before(names ...string) []settings.Layer {
	var earlier []settings.Layer
	var awaited []string
	for _, layer := range slices.Backward(l.all()) {
		isEarlier := slices.Contains(awaited, layer.Name)
		if isEarlier {
			earlier = append(earlier, layer)
		}
		if isEarlier || slices.Contains(names, layer.Name) {
			awaited = append(awaited, layer.After...)
		}
	}
	return earlier
}

// after returns the layers that wait for the named ones, directly or not.
func (l *layering) after(names ...string) []settings.Layer {
	var later []settings.Layer
	awaited := slices.Clone(names)
	for _, layer := range l.all() {
		if slices.ContainsFunc(layer.After, func(name string) bool { return slices.Contains(awaited, name) }) {
			later = append(later, layer)
			awaited = append(awaited, layer.Name)
		}
	}
	return later
}

func coveredBy(patterns []glob.Pattern, dir string) bool {
	return slices.ContainsFunc(patterns, func(pattern glob.Pattern) bool { return pattern.Covers(dir) })
}
