package stack

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/nearest"
)

type declaredEdges struct {
	*lang.Outline
	err error
}

// declaredEdges reads the unit's edges as paths. Unlike link, it looks at no other unit.
func (u *Unit) declaredEdges(ctx context.Context) declaredEdges {
	return u.edges.get(func() declaredEdges {
		if u.Plain {
			return declaredEdges{Outline: &lang.Outline{Source: &Source{Dir: u.Dir}}}
		}
		file, err := u.open(ctx)
		if err != nil {
			return declaredEdges{err: err}
		}
		declared, err := file.Outline(ctx)
		return declaredEdges{declared, err}
	})
}

// link fills in the unit's dependencies and meta-targets, and returns its faults and warnings.
func (u *Unit) link(ctx context.Context) Problems {
	return u.linked.get(func() Problems {
		p := u.project
		_, err := p.layers.of(u.Dir)
		declared := u.declaredEdges(ctx)
		problems := slices.Concat(p.problems(u.Path, err), p.problems(u.Path, declared.err))
		if declared.err != nil {
			return problems
		}
		for _, found := range declared.Dependencies {
			d := &Dependency{Name: found.Name, At: found.At, Reads: found.Reads, ReadsAll: found.ReadsAll, target: found.Path, guessed: found.Incidental}
			if found.OrderOnly {
				d.Kind = Order
			}
			faults := u.addDependency(ctx, d)
			if found.OrderOnly && (found.Name != "" || exists(found.Path)) { // Terragrunt lets these pass
				faults = faults.asWarnings()
			}
			problems = append(problems, faults...)
		}
		for _, rule := range p.rules {
			if !rule.Pattern.Matches(u.Dir) {
				continue
			}
			for _, path := range rule.After {
				// A glob may well match the unit that the others are to follow.
				if target := glob.Literal(u.Dir, path).Base; target != u.Dir {
					problems = append(problems, u.addDependency(ctx, &Dependency{Kind: Order, At: p.loader.Position(rule.AfterAt), target: target})...)
				}
			}
			for _, address := range rule.MetaTargets {
				if !slices.Contains(u.MetaTargets, address) && u.staticFacts(ctx).mayHave(address) {
					u.MetaTargets = append(u.MetaTargets, address)
				}
			}
		}
		if u.mayReadRemoteState(declared.Outline) {
			problems = append(problems, u.addRemoteStateEdges(ctx)...)
		}
		return problems
	})
}

func (u *Unit) addDependency(ctx context.Context, d *Dependency) Problems {
	p := u.project
	var err error
	if d.Unit, err = u.unitBehind(ctx, d.target); err != nil {
		return p.problems(u.Path, err)
	}
	if d.Unit != nil {
		d.Unit = d.Unit.owner(ctx)
		u.Dependencies = append(u.Dependencies, d)
		return nil
	}
	if d.Kind == Order && d.Name == "" && isDir(d.target) { // a stack or a folder stands for its units
		members, err := (&search{project: p, generate: true}).unitsMatching(ctx, glob.Pattern{Base: u.behindLinks(d.target)})
		for _, member := range members {
			if member != u {
				u.Dependencies = append(u.Dependencies, &Dependency{Kind: Order, Unit: member, At: d.At})
			}
		}
		if err != nil || len(members) > 0 {
			return p.problems(u.Path, err)
		}
	}
	if problems, isStack := u.addStackDependency(ctx, d); isStack {
		return problems
	}
	summary := fmt.Sprintf("The dependency %s is not a unit", p.show(d.target))
	advice := "Its folder has no terragrunt.hcl. Correct the path."
	switch f, _ := p.readFolder(d.target); {
	case !exists(d.target):
		summary = fmt.Sprintf("The dependency %s does not exist", p.show(d.target))
		advice = p.hintBeside(ctx, d.target) + "The path starts at the unit's folder."
	case f.hasModule:
		name, _ := filepath.Rel(p.Root, d.target) // both are absolute
		advice = fmt.Sprintf("Add a terragrunt.hcl to its folder, or name it in stackrun.hcl: unit %q {}", name)
	}
	return Problems{p.problem(u.Path, d.At, summary, advice)}
}

// owner returns the unit that applies u's state: for a file of another name that
// keeps its state where the unit file beside it does, that one.
func (u *Unit) owner(ctx context.Context) *Unit {
	usual, _ := u.project.unitAt(ctx, u.Dir) // u's folder has been read
	if usual == nil || usual == u {
		return u
	}
	if state := u.staticFacts(ctx).state.State(); state.Name != "" && state == usual.staticFacts(ctx).state.State() {
		return usual
	}
	return u
}

// hintBeside offers, for a path that does not exist, the folder most like it below the nearest that does.
func (p *Project) hintBeside(ctx context.Context, path string) string {
	for dir := range upward(path) {
		if _, inArea := glob.Within(p.area, dir); !inArea {
			break
		}
		if !isDir(dir) {
			continue
		}
		typed, _ := glob.Within(dir, path)
		meant := nearest.Find(typed, p.nearby.get(dir, func() (names []string) {
			for _, f := range p.foldersBelow(ctx, dir) {
				name, _ := glob.Within(dir, f.dir)
				names = append(names, name)
			}
			return names
		}))
		if meant != "" {
			return nearest.Offer(p.show(filepath.Join(dir, meant)))
		}
		break
	}
	return ""
}

// load links units and all that they depend on, and returns them all, sorted.
func (p *Project) load(ctx context.Context, units []*Unit) ([]*Unit, error) {
	var all []*Unit
	var problems Problems
	seen := make(map[*Unit]bool, len(units))
	add := func(u *Unit) {
		if !seen[u] {
			seen[u] = true
			all = append(all, u)
		}
	}
	for _, u := range units {
		add(u)
	}
	for done := 0; done < len(all); {
		round := all[done:]
		done = len(all)
		p.prefetch(ctx, round)
		problems = append(problems, slices.Concat(inParallel(round, func(u *Unit) Problems { return u.link(ctx) })...)...)
		for _, u := range round {
			for _, d := range u.Dependencies {
				add(d.Unit)
			}
		}
	}
	return sortUnits(all), problems.tidy().Err()
}
