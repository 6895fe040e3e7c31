// Package dag orders and runs tasks that wait for one another. It knows
// nothing of Terraform.
//
// Besides tasks, a graph may hold gates: nodes that carry order but do no work.
// A gate lets m tasks wait for n others at the cost of m+n edges, and keeps the
// order through tasks that are left out of a run.
package dag

import (
	"cmp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/iterator"
	"gonum.org/v1/gonum/graph/simple"
	"gonum.org/v1/gonum/graph/topo"
)

// A Graph is a set of named nodes and who waits for whom. The zero value is
// empty. No result depends on the order in which the graph was built.
type Graph struct {
	index map[string]int
	nodes []node
}

type node struct {
	name     string
	task     bool
	waitsFor []int
	waiters  []int
}

// Add makes name a task.
func (g *Graph) Add(name string) {
	id := g.id(name)
	g.nodes[id].task = true
}

// Wait makes waiter start only after prerequisite has ended. A name that is
// never given to [Graph.Add] is a gate.
func (g *Graph) Wait(waiter, prerequisite string) {
	w, p := g.id(waiter), g.id(prerequisite)
	g.nodes[w].waitsFor = append(g.nodes[w].waitsFor, p)
	g.nodes[p].waiters = append(g.nodes[p].waiters, w)
}

func (g *Graph) id(name string) int {
	id, ok := g.index[name]
	if !ok {
		if g.index == nil {
			g.index = map[string]int{}
		}
		id = len(g.nodes)
		g.index[name] = id
		g.nodes = append(g.nodes, node{name: name})
	}
	return id
}

// Reverse returns a copy in which every edge points the other way.
func (g *Graph) Reverse() *Graph {
	reversed := &Graph{}
	for _, n := range g.nodes {
		if n.task {
			reversed.Add(n.name)
		}
		for _, p := range n.waitsFor {
			reversed.Wait(g.nodes[p].name, n.name)
		}
	}
	return reversed
}

// Waves groups the tasks so that each waits only for tasks of earlier waves
// and stands in the earliest wave possible. A wave is sorted by name. The only
// error is a [*CycleError].
func (g *Graph) Waves() ([][]string, error) {
	order, err := g.sorted()
	if err != nil {
		return nil, err
	}
	var waves [][]string
	tasksUpTo := make([]int, len(g.nodes)) // on the longest path that ends at the node
	for _, id := range order {
		n := g.nodes[id]
		for _, p := range n.waitsFor {
			tasksUpTo[id] = max(tasksUpTo[id], tasksUpTo[p])
		}
		if n.task {
			if tasksUpTo[id] == len(waves) {
				waves = append(waves, nil)
			}
			waves[tasksUpTo[id]] = append(waves[tasksUpTo[id]], n.name)
			tasksUpTo[id]++
		}
	}
	for _, wave := range waves {
		slices.Sort(wave)
	}
	return waves, nil
}

// Prerequisites returns, sorted, the tasks that name waits for directly or
// through gates alone.
func (g *Graph) Prerequisites(name string) []string {
	start, ok := g.index[name]
	if !ok {
		return nil
	}
	var tasks []string
	seen := map[int]bool{}
	for queue := slices.Clone(g.nodes[start].waitsFor); len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		if seen[id] {
			continue
		}
		seen[id] = true
		if n := g.nodes[id]; n.task {
			tasks = append(tasks, n.name)
		} else {
			queue = append(queue, n.waitsFor...)
		}
	}
	slices.Sort(tasks)
	return tasks
}

// A CycleError is a ring of nodes that wait for each other.
type CycleError struct {
	// Path starts and ends at the same node, and each node waits for the next.
	// It includes gates.
	Path []string
}

func (e *CycleError) Error() string { return "cycle: " + strings.Join(e.Path, " -> ") }

// sorted returns every node after all that it waits for.
func (g *Graph) sorted() ([]int, error) {
	order := make([]int, 0, len(g.nodes))
	tangled := -1
	// Tarjan's components come prerequisites first, and in linear time even
	// where the number of cycles is exponential.
	for _, component := range topo.TarjanSCC(gonumView{g: g}) {
		for _, member := range component {
			id := int(member.ID())
			order = append(order, id)
			inCycle := len(component) > 1 || slices.Contains(g.nodes[id].waitsFor, id)
			if inCycle && (tangled < 0 || g.byName(id, tangled) < 0) {
				tangled = id
			}
		}
	}
	if tangled >= 0 {
		return nil, &CycleError{Path: g.shortestCycle(tangled)}
	}
	return order, nil
}

// Tangles returns the groups of two or more nodes that all wait for each other, gates included. Each is sorted, as is the list.
func (g *Graph) Tangles() [][]string {
	var tangles [][]string
	for _, component := range topo.TarjanSCC(gonumView{g: g}) {
		if len(component) == 1 {
			continue
		}
		var names []string
		for _, member := range component {
			names = append(names, g.nodes[member.ID()].name)
		}
		tangles = append(tangles, slices.Sorted(slices.Values(names)))
	}
	slices.SortFunc(tangles, slices.Compare)
	return tangles
}

// byName sorts tasks before gates, so that a cycle is told from a task.
func (g *Graph) byName(a, b int) int {
	if g.nodes[a].task != g.nodes[b].task {
		if g.nodes[a].task {
			return -1
		}
		return 1
	}
	return cmp.Compare(g.nodes[a].name, g.nodes[b].name)
}

// shortestCycle searches breadth first from a node that lies on a cycle.
func (g *Graph) shortestCycle(start int) []string {
	reachedFrom := map[int]int{}
	for queue := []int{start}; ; queue = queue[1:] {
		for _, next := range slices.SortedFunc(slices.Values(g.nodes[queue[0]].waitsFor), g.byName) {
			if _, seen := reachedFrom[next]; !seen {
				reachedFrom[next] = queue[0]
				queue = append(queue, next)
			}
		}
		if last, closed := reachedFrom[start]; closed {
			path := []string{g.nodes[start].name}
			for id := last; id != start; id = reachedFrom[id] {
				path = append(path, g.nodes[id].name)
			}
			path = append(path, g.nodes[start].name)
			slices.Reverse(path)
			return path
		}
	}
}

// gonumView shows a Graph to gonum without copying it into gonum's maps, which
// would also refuse a node that waits for itself.
type gonumView struct {
	graph.Directed // TarjanSCC calls only Nodes and From
	g              *Graph
}

func (v gonumView) Nodes() graph.Nodes {
	return iterator.NewImplicitNodes(0, len(v.g.nodes), func(id int) graph.Node { return simple.Node(id) })
}

func (v gonumView) From(id int64) graph.Nodes {
	nodes := make([]graph.Node, len(v.g.nodes[id].waitsFor))
	for i, p := range v.g.nodes[id].waitsFor {
		nodes[i] = simple.Node(p)
	}
	return iterator.NewOrderedNodes(nodes)
}
