package unit

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/settings"
)

// mayBeKeptBy also returns the workspace in which it would be, if the unit has yet to choose that.
func (r stateRead) mayBeKeptBy(ctx context.Context, u *Unit) (workspace string, ok bool) {
	s := u.stateFacts(ctx)
	if u == r.reader || backend.CompareStores(r.location, s.State.Location) == backend.Different {
		return "", false
	}
	if name, fits := s.State.Pattern.Workspace(r.location.Key); fits && s.State.Config.Workspace == "" && name != "default" {
		return name, r.isServedBy(ctx, u)
	}
	switch {
	case backend.Compare(r.location, s.State.Location) == backend.Different:
		return "", false
	case r.location.Key != "" && s.State.Key != "":
		return "", true
	case r.location.Pattern != "" && s.State.Pattern != "" && r.location.Key == "":
		return "", r.location.Pattern == s.State.Pattern
	}
	// A tree with unit files has dependency blocks for its own states, so there it takes a likeness to raise doubt.
	return "", r.isServedBy(ctx, u) && (r.resembles(u) || r.reader.Plain && (!s.HasModule || len(s.Outputs) > 0))
}

// resembles reports whether the name of the unit's folder is a part of the key or of the data source's name, or that name a part of it.
func (r stateRead) resembles(u *Unit) bool {
	words := func(text string) string {
		return " " + strings.Join(strings.FieldsFunc(text, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }), " ") + " "
	}
	label := r.Address[strings.LastIndexByte(r.Address, '.')+1:]
	folder := words(filepath.Base(u.Dir))
	return strings.Contains(words(label+" "+r.location.Key), folder) || strings.Contains(folder, words(label))
}

// suspects returns the units that may keep the state, unless the reader waits for one of them anyway.
func (r stateRead) suspects(ctx context.Context) []*Unit {
	u, p := r.reader, r.reader.project
	var suspects, alike []*Unit
	for _, other := range p.stateIndex(ctx).withKey(ctx, r.location) {
		if _, ok := r.mayBeKeptBy(ctx, other); ok {
			suspects = append(suspects, other)
			if r.resembles(other) {
				alike = append(alike, other)
			}
		}
	}
	if len(alike) > 0 {
		suspects = alike
	}
	if u.waitsForOneOf(suspects) {
		return nil
	}
	return suspects
}

// ordersAfter returns an edge to each of the other units, along which no planned outputs are given.
func (r stateRead) ordersAfter(units []*Unit, match backend.Match) (edges []*Dependency) {
	for _, other := range units {
		if other != r.reader {
			d := r.edgeTo(other, match)
			d.Instance = ""
			edges = append(edges, d)
		}
	}
	return edges
}

// possibleReads is for a read that has no owner.
func (r stateRead) possibleReads(ctx context.Context) (reads []*Dependency) {
	for _, other := range r.reader.project.stateIndex(ctx).withKey(ctx, r.location) {
		_, suspect := r.mayBeKeptBy(ctx, other)
		named := slices.ContainsFunc(r.reader.Dependencies, func(d *Dependency) bool { return d.Unit == other && d.Kind == Order })
		fits := named && backend.Compare(r.location, other.stateFacts(ctx).State.Location) != backend.Different && r.isServedBy(ctx, other)
		if fits || suspect && r.reader.waitsForOneOf([]*Unit{other}) {
			reads = append(reads, r.ordersAfter([]*Unit{other}, backend.Possible)...)
		}
	}
	return reads
}

// waitsForOneOf reports whether an edge or the layers order u after whichever of the units it reads.
func (u *Unit) waitsForOneOf(units []*Unit) bool {
	// Among several, the edge of another data source says nothing about this one.
	hasEdge := slices.ContainsFunc(u.Dependencies, func(d *Dependency) bool {
		return slices.Contains(units, d.Unit) && (d.Kind != RemoteState || len(units) == 1)
	})
	earlier := u.project.Layers.Before(u.Layer)
	isUnordered := func(other *Unit) bool {
		return !slices.ContainsFunc(earlier, func(l settings.Layer) bool { return l.Name == other.Layer })
	}
	return hasEdge || !slices.ContainsFunc(units, isUnordered)
}

func (r stateRead) warning(ctx context.Context, suspects []*Unit) *diag.Problem {
	u, p := r.reader, r.reader.project
	from := func(other *Unit) string {
		path, _ := filepath.Rel(u.Dir, other.Dir) // both are absolute
		return path
	}
	slices.SortStableFunc(suspects, func(a, b *Unit) int { return cmp.Compare(strings.Count(from(a), "/"), strings.Count(from(b), "/")) })
	names := make([]string, len(suspects))
	for i, suspect := range suspects {
		names[i] = suspect.Path
	}
	nearest, whose := suspects[0], names[0]
	if len(names) > 1 {
		whose = "one of " + diag.ListSome(names)
	}
	detail := fmt.Sprintf("The files do not settle it, so %s has no edge for it. If it reads %s, add to stackrun.hcl: unit %q { after = [%q] }\n",
		u.Path, nearest.Path, p.Label(u.Dir), from(nearest))
	if workspace, _ := r.mayBeKeptBy(ctx, nearest); workspace != "" {
		detail += fmt.Sprintf("If %s runs in the workspace that it reads, say so instead: unit %q { workspace = %q }", nearest.Path, p.Label(nearest.Dir), workspace)
	} else {
		detail += "Or give the units what your scripts pass, as backend_config and var_files in a unit block, or as -backend-config and -var-file."
	}
	problem := p.Problem(u.Path, r.position(r.Range), fmt.Sprintf("%s may read the state of %s", r.Address, whose), detail)
	problem.Warning = true
	return problem
}
