package unit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/nearest"
)

// A dependency block on a stack becomes one edge for each unit that the stack generates,
// so that whoever runs units sees nothing but units. Their outputs are put together here.

// A stackMember is one unit of a stack, as a dependency on that stack sees it.
type stackMember struct {
	// names are those of the nested stacks around the unit, and then its own.
	names []string
	unit  *Unit
	mocks MockNames
}

// membersOf generates a stack and those in it, and lists their units.
func (p *Project) membersOf(ctx context.Context, dir string, around []string) ([]stackMember, error) {
	generated := p.Generate(ctx, dir)
	if generated.Err != nil {
		return nil, generated.Err
	}
	var members []stackMember
	for _, c := range generated.Components {
		names := slices.Concat(around, c.Names)
		if p.StackAt(c.Dir) != "" && c.Dir != dir {
			nested, err := p.membersOf(ctx, c.Dir, names)
			if err != nil {
				return nil, err
			}
			members = append(members, nested...)
			continue
		}
		u, err := p.UnitAt(ctx, c.Dir)
		if err != nil {
			return nil, err
		}
		if u != nil {
			members = append(members, stackMember{names: names, unit: u})
		}
	}
	return members, nil
}

// addStackDependency adds the edges of d if its target is a stack that has units.
func (u *Unit) addStackDependency(ctx context.Context, d *Dependency) (problems diag.Problems, isStack bool) {
	p := u.project
	dir := p.StackAt(u.behindLinks(d.target))
	if dir == "" {
		return nil, false
	}
	members, err := p.membersOf(ctx, dir, nil)
	if err != nil || len(members) == 0 {
		return p.Problems(u.Path, err), err != nil
	}
	var written lang.Dependency
	for _, found := range Declared(ctx, u).Dependencies {
		if found.Name == d.Name && found.Path == d.target {
			written = found
		}
	}
	mocks := Inspect(ctx, u).Mocks[d.Name]
	for _, m := range members {
		if own := mocks.Of(m.names); own.Values != nil {
			m.mocks = MockNames{slices.Collect(maps.Keys(own.Values)), slices.Contains(own.Commands, "apply")}
		}
		edge := *d
		edge.Unit, edge.member = m.unit, &m
		edge.Reads, edge.ReadsAll = written.ReadsOf(m.names)
		if len(edge.Reads) == 0 && m.givesNothing(ctx, edge.ReadsAll) {
			edge.Kind, edge.ReadsAll = Order, false
		}
		u.Dependencies = append(u.Dependencies, &edge)
	}
	if d.Kind == Order {
		return nil, true
	}
	return slices.Concat(u.nameClashes(d, members), u.unknownMembers(written, members)), true
}

// givesNothing reports whether a unit of which no output is named is only to be waited for:
// it has no outputs to give, or it may never run and none are needed.
func (m stackMember) givesNothing(ctx context.Context, readWhole bool) bool {
	if !readWhole {
		return Declared(ctx, m.unit).Excludable()
	}
	module := FactsOf(ctx, m.unit)
	return module.HasModule && module.AllCode && len(module.Outputs) == 0 && m.mocks.Outputs == nil
}

// nameClashes reports a unit and a nested stack whose outputs would lie under one name.
func (u *Unit) nameClashes(d *Dependency, members []stackMember) diag.Problems {
	units := map[string]bool{}
	for _, m := range members {
		units[fmt.Sprintf("%q", m.names)] = true
	}
	for _, m := range members {
		for depth := 1; depth < len(m.names); depth++ {
			if units[fmt.Sprintf("%q", m.names[:depth])] {
				return diag.Problems{u.project.Problem(u.Path, d.At, fmt.Sprintf("%s has a unit and a stack named %q", u.project.Show(d.target), strings.Join(m.names[:depth], ".")),
					"Their outputs would lie under the same name. Rename one of the two blocks.")}
			}
		}
	}
	return nil
}

// unknownMembers reports the references that lead to no unit of the stack.
func (u *Unit) unknownMembers(written lang.Dependency, members []stackMember) diag.Problems {
	var problems diag.Problems
	for i, read := range written.Reads {
		name, known := unknownName(written.PathOf(i), members)
		if known != nil && !read.Optional {
			problems = append(problems, u.project.Problem(u.Path, read.At, fmt.Sprintf("The stack %s has no unit %q", u.project.Show(written.Path), name),
				nearest.Hint(name, known)+"A stack's outputs lie under the names of its blocks. Here those are "+strings.Join(known, ", ")+"."))
		}
	}
	return problems
}

// unknownName returns the first name of a path that no member has, and the names that could stand there; nil if there is no such name.
func unknownName(path []string, members []stackMember) (name string, known []string) {
	for depth, name := range path {
		var names []string
		for _, m := range members {
			if len(m.names) > depth && slices.Equal(m.names[:depth], path[:depth]) {
				names = append(names, m.names[depth])
			}
		}
		if !slices.Contains(names, name) {
			slices.Sort(names)
			return name, slices.Compact(names)
		}
	}
	return "", nil
}

// MocksAlong returns the mocks that stand for the outputs of one edge.
func MocksAlong(ctx context.Context, u *Unit, d *Dependency) MockNames {
	if d.member != nil {
		return d.member.mocks
	}
	return FactsOf(ctx, u).mocks[d.Name]
}

// stackOutputs asks for the outputs of the units that are read, and nests them under their
// names from the given depth on. As in Terragrunt, what has no outputs is left out.
func stackOutputs(edges []*Dependency, depth int, outputs func(*Dependency) (cty.Value, error)) (cty.Value, error) {
	if len(edges) == 1 && len(edges[0].member.names) == depth {
		return outputs(edges[0])
	}
	groups := map[string][]*Dependency{}
	for _, d := range edges {
		if (d.ReadsAll || len(d.Reads) > 0) && len(d.member.names) > depth {
			name := d.member.names[depth]
			groups[name] = append(groups[name], d)
		}
	}
	values := map[string]cty.Value{}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		value, err := stackOutputs(groups[name], depth+1, outputs)
		if err != nil {
			return cty.NilVal, err
		}
		if !value.RawEquals(cty.EmptyObjectVal) {
			values[name] = value
		}
	}
	return cty.ObjectVal(values), nil
}
