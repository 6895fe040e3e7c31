package unit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/terramate"
)

// addTerramateEdges gives a unit the order of its Terramate stack. That holds through the stacks that are no units.
func (u *Unit) addTerramateEdges(ctx context.Context) diag.Problems {
	p := u.project
	root := terramate.Root(u.Dir, cmp.Or(p.Lang.RepoRoot(u.Dir), p.Root))
	order := p.terramate.Get(root, func() *terramate.Order { return terramate.Read(root) })
	problems := p.Problems("", order.Err)
	if !u.Plain { // Terragrunt runs it without them
		problems = problems.AsWarnings()
	}
	for _, lost := range order.Unmatched[u.Dir] {
		problems = append(problems, diag.Problems{p.Problem(u.Path, p.Lang.Position(lost.At), fmt.Sprintf("There is no Terramate stack in %s", p.Show(lost.Dir)),
			"It gives no order. Correct the path, or remove it.")}.AsWarnings()...)
	}
	seen := map[terramate.Wait]bool{}
	for queue := slices.Clone(order.Waits[u.Dir]); len(queue) > 0; queue = queue[1:] {
		wait := queue[0]
		key := terramate.Wait{Dir: wait.Dir, Implied: wait.Implied}
		if seen[key] || wait.Dir == u.Dir {
			continue
		}
		seen[key] = true
		earlier := u.namesakes(p.InstancesIn(ctx, wait.Dir))
		if only := p.LiveAt(ctx, wait.Dir); only != nil {
			earlier = []*Unit{only}
		}
		for _, other := range earlier {
			u.Dependencies = append(u.Dependencies, &Dependency{Kind: Order, Unit: other, At: p.Lang.Position(wait.At), Guessed: wait.Implied || !u.Plain})
		}
		if len(earlier) > 0 {
			continue
		}
		for _, next := range order.Waits[wait.Dir] {
			next.Implied = next.Implied || wait.Implied
			queue = append(queue, next)
		}
	}
	return problems
}
