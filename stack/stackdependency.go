package stack

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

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
	mocks mockNames
}

// stackAt returns the folder of the stack whose folder or file is at path; "" if there is none.
func (p *Project) stackAt(path string) string {
	if filepath.Base(path) == lang.StackFile {
		path = filepath.Dir(path)
	}
	if !exists(filepath.Join(path, lang.StackFile)) {
		return ""
	}
	return path
}

func (p *Project) canDependOn(ctx context.Context, path string) bool {
	u, err := p.unitAt(ctx, path)
	return u != nil || err != nil || p.stackAt(path) != ""
}

// membersOf generates a stack and those in it, and lists their units.
func (p *Project) membersOf(ctx context.Context, dir string, around []string) ([]stackMember, error) {
	generated := p.generate(ctx, dir)
	if generated.err != nil {
		return nil, generated.err
	}
	var members []stackMember
	for _, c := range generated.components {
		names := append(slices.Clone(around), c.Name)
		if p.stackAt(c.Dir) != "" && c.Dir != dir {
			nested, err := p.membersOf(ctx, c.Dir, names)
			if err != nil {
				return nil, err
			}
			members = append(members, nested...)
			continue
		}
		u, err := p.unitAt(ctx, c.Dir)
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
func (u *Unit) addStackDependency(ctx context.Context, d *Dependency) (problems Problems, isStack bool) {
	p := u.project
	dir := p.stackAt(u.behindLinks(d.target))
	if dir == "" {
		return nil, false
	}
	members, err := p.membersOf(ctx, dir, nil)
	if err != nil || len(members) == 0 {
		return p.problems(u.Path, err), err != nil
	}
	var written lang.Dependency
	for _, found := range u.declaredEdges(ctx).Dependencies {
		if found.Name == d.Name && found.Path == d.target {
			written = found
		}
	}
	mocks := u.staticConfig(ctx).Mocks[d.Name]
	for _, m := range members {
		if own := mocks.Of(m.names); own.Values != nil {
			m.mocks = mockNames{slices.Collect(maps.Keys(own.Values)), slices.Contains(own.Commands, "apply")}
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
	return slices.Concat(u.namesakes(d, members), u.unknownMembers(written, members)), true
}

// givesNothing reports whether a unit of which no output is named is only to be waited for:
// it has no outputs to give, or it may never run and none are needed.
func (m stackMember) givesNothing(ctx context.Context, readWhole bool) bool {
	if !readWhole {
		return m.unit.declaredEdges(ctx).mayExclude()
	}
	module := m.unit.staticFacts(ctx)
	return module.hasModule && module.allCode && len(module.outputs) == 0 && m.mocks.outputs == nil
}

// namesakes reports a unit and a nested stack whose outputs would lie under one name.
func (u *Unit) namesakes(d *Dependency, members []stackMember) Problems {
	units := map[string]bool{}
	for _, m := range members {
		units[fmt.Sprintf("%q", m.names)] = true
	}
	for _, m := range members {
		for depth := 1; depth < len(m.names); depth++ {
			if units[fmt.Sprintf("%q", m.names[:depth])] {
				return Problems{u.project.problem(u.Path, d.At, fmt.Sprintf("%s has a unit and a stack named %q", u.project.show(d.target), strings.Join(m.names[:depth], ".")),
					"Their outputs would lie under the same name. Rename one of the two blocks.")}
			}
		}
	}
	return nil
}

// unknownMembers reports the references that lead to no unit of the stack.
func (u *Unit) unknownMembers(written lang.Dependency, members []stackMember) Problems {
	var problems Problems
	for i, read := range written.Reads {
		name, known := unknownName(written.PathOf(i), members)
		if known != nil && !read.Optional {
			problems = append(problems, u.project.problem(u.Path, read.At, fmt.Sprintf("The stack %s has no unit %q", u.project.show(written.Path), name),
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

// mocksAlong returns the mocks that stand for the outputs of one edge.
func (u *Unit) mocksAlong(ctx context.Context, d *Dependency) mockNames {
	if d.member != nil {
		return d.member.mocks
	}
	return u.staticFacts(ctx).mocks[d.Name]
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
