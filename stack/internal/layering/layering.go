// Package layering says which layer a folder is in, and which layers come before and after it.
// The layers are those of stackrun.hcl. Without any, a folder that has both stacks/ and env/, or
// their like, has two default layers, which are found as units in them are.
package layering

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/settings"
)

// The folders of the default layers. The first name of each is also the layer's.
var (
	stackFolders       = []string{"stacks", "stack"}
	environmentFolders = []string{"environments", "envs", "env"}
)

func foldersIn(dir string, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !disk.IsDir(filepath.Join(dir, name)) })
}

func HasDefaults(dir string) bool {
	return len(foldersIn(dir, stackFolders)) > 0 && len(foldersIn(dir, environmentFolders)) > 0
}

// Set knows which layer a folder is in.
type Set struct {
	root     string
	Declared []settings.Layer

	mutex sync.Mutex
	pairs map[string][]settings.Layer // the default layers in a folder; nil if it lacks one of the two
}

func New(root string, declared []settings.Layer) *Set {
	l := &Set{root: root, Declared: declared, pairs: map[string][]settings.Layer{}}
	if declared == nil {
		l.pairIn(root)
	}
	return l
}

func (l *Set) pairIn(dir string) []settings.Layer {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	pair, looked := l.pairs[dir]
	if !looked && HasDefaults(dir) {
		pair = []settings.Layer{l.defaultLayer(dir, stackFolders), l.defaultLayer(dir, environmentFolders)}
		pair[1].After = []string{pair[0].Name}
	}
	l.pairs[dir] = pair
	return pair
}

func (l *Set) defaultLayer(dir string, names []string) settings.Layer {
	prefix, _ := glob.Within(l.root, dir)
	layer := settings.Layer{Name: filepath.Join(prefix, names[0])}
	for _, name := range foldersIn(dir, names) {
		layer.Paths = append(layer.Paths, filepath.Join(prefix, name, "**"))
		layer.Patterns = append(layer.Patterns, glob.Literal(dir, name))
	}
	return layer
}

func (l *Set) All() []settings.Layer {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	layers := slices.Clone(l.Declared)
	for _, dir := range slices.Sorted(maps.Keys(l.pairs)) {
		layers = append(layers, l.pairs[dir]...)
	}
	return layers
}

// Of returns the name of the layer that holds the unit in dir, or that instance of it; "" if none does.
func (l *Set) Of(dir, instance string) (string, error) {
	candidates := l.Declared
	if candidates == nil {
		candidates = l.outermostPair(dir)
	}
	var found *settings.Layer
	for i, layer := range candidates {
		if !glob.UnitCoveredBy(layer.Patterns, dir, instance) {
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
func (l *Set) outermostPair(dir string) (pair []settings.Layer) {
	for folder := range disk.Upward(dir) {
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

// Before returns the layers that the named ones wait for, directly or not.
func (l *Set) Before(names ...string) []settings.Layer {
	var earlier []settings.Layer
	var awaited []string
	for _, layer := range slices.Backward(l.All()) {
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

// After returns the layers that wait for the named ones, directly or not.
func (l *Set) After(names ...string) []settings.Layer {
	var later []settings.Layer
	awaited := slices.Clone(names)
	for _, layer := range l.All() {
		if slices.ContainsFunc(layer.After, func(name string) bool { return slices.Contains(awaited, name) }) {
			later = append(later, layer)
			awaited = append(awaited, layer.Name)
		}
	}
	return later
}

// Precedes reports whether a path of after and follows puts one layer before another.
func (l *Set) Precedes(first, second string) bool {
	awaited := []string{second}
	for _, layer := range slices.Backward(l.All()) {
		if slices.Contains(awaited, layer.Name) {
			awaited = slices.Concat(awaited, layer.After, layer.Follows)
		}
	}
	return slices.Contains(awaited[1:], first)
}
