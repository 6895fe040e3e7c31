// Package inventory says what runs where, from the files alone: each unit's source and revision,
// its locked providers, its state, and the outputs that it reads. It downloads nothing.
package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/internal/parallel"
	"github.com/stackrun/stackrun/stack/internal/unit"
	"github.com/stackrun/stackrun/stack/lockfile"
	"github.com/stackrun/stackrun/stack/source"
)

// A Unit is what the files tell of one.
type Unit struct {
	Path string `json:"path"`
	Origin
	// Modules has, by address, the remote modules that a local source calls.
	Modules map[string]Origin `json:"modules"`
	// Providers has the locked version of each.
	Providers map[string]string `json:"providers"`
	// State is nil if the files do not settle where it is.
	State *string `json:"state"`
	// Reads has the outputs that it reads of each unit, with "*" if it may read any.
	Reads map[string][]string `json:"reads"`
}

// An Origin is where a module comes from. Both parts are nil if the files do not tell.
type Origin struct {
	// Source is an address without credentials, or a folder from the working directory.
	Source *string `json:"source"`
	// Revision is the ref or the version, and "" if there is none.
	Revision *string `json:"revision"`
}

// Of lists the selected units by path. The error is for lock files that cannot be read, whose units have nil Providers.
func Of(ctx context.Context, selection *stack.Selection) ([]Unit, error) {
	l := &lister{project: selection.Project.History().Project}
	selected := slices.SortedFunc(slices.Values(selection.Units), func(a, b *stack.Unit) int { return cmp.Compare(a.Path, b.Path) })
	units := parallel.Map(selected, func(u *stack.Unit) Unit { return l.describe(ctx, u) })
	slices.SortFunc(l.faults, func(a, b *stack.Problem) int { return cmp.Compare(a.Unit, b.Unit) })
	return units, cmp.Or(ctx.Err(), l.faults.Err())
}

type lister struct {
	project *unit.Project
	// versions is by a lock file's text, which most units share.
	versions sync.Map
	mu       sync.Mutex
	faults   stack.Problems
}

func (l *lister) describe(ctx context.Context, u *stack.Unit) Unit {
	facts := unit.FactsOf(ctx, u)
	listed := Unit{Path: u.Path, Modules: map[string]Origin{}, Reads: reads(u)}
	lockDirs := []string{u.Dir}
	if from := facts.Source; from != nil && from.Remote != "" {
		listed.Origin = remote(from.Remote, from.Subdir, "")
	} else if from != nil {
		dir := filepath.Join(from.Dir, from.Subdir)
		listed.Origin, lockDirs = Origin{new(l.project.Show(dir)), new("")}, append(lockDirs, dir)
	}
	for address, call := range facts.RemoteCalls {
		listed.Modules[address] = Origin{}
		if root, subdir := source.Split(call.Source); call.Source != "" {
			listed.Modules[address] = remote(root, subdir, call.Version)
		}
	}
	if name := facts.State.State().Name; name != "" && facts.State.Doubt == "" {
		if file, local := strings.CutPrefix(name, "local:"); local {
			name = "local:" + l.project.Show(file)
		}
		listed.State = &name
	}
	var err error
	if listed.Providers, err = l.providers(lockDirs); err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.faults = append(l.faults, &stack.Problem{Unit: u.Path, Summary: "its lock file cannot be read: " + err.Error(),
			Detail: "Restore it, or delete it and run `stackrun lock`."})
	}
	return listed
}

func remote(root, subdir, version string) Origin {
	address, query, _ := strings.Cut(source.WithoutCredentials(root), "?")
	if subdir != "" {
		address += "//" + subdir
	}
	values, _ := url.ParseQuery(strings.ReplaceAll(query, "+", "%2B")) // a run refuses a bad one
	return Origin{&address, new(cmp.Or(version, values.Get("ref"), values.Get("version")))}
}

// providers reads the first lock file that there is.
func (l *lister) providers(dirs []string) (map[string]string, error) {
	for _, dir := range dirs {
		text, err := os.ReadFile(filepath.Join(dir, lockfile.Name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if known, ok := l.versions.Load(string(text)); ok {
			return known.(map[string]string), nil
		}
		entries, err := lockfile.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s/%w", l.project.Show(dir), err)
		}
		versions := map[string]string{}
		for address, entry := range entries {
			versions[address] = entry.Version
		}
		l.versions.Store(string(text), versions)
		return versions, nil
	}
	return map[string]string{}, nil
}

func reads(u *stack.Unit) map[string][]string {
	outputs := map[string][]string{}
	for _, d := range slices.Concat(u.Dependencies, u.LateReads) {
		if d.Kind == stack.Order {
			continue
		}
		if d.ReadsAll {
			outputs[d.Unit.Path] = append(outputs[d.Unit.Path], "*")
		}
		for _, read := range d.Reads {
			outputs[d.Unit.Path] = append(outputs[d.Unit.Path], read.Name)
		}
	}
	for path := range outputs {
		outputs[path] = slices.Compact(slices.Sorted(slices.Values(outputs[path])))
	}
	return outputs
}
