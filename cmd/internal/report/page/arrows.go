package page

import "math/big"

// An arrow is an edge between two nodes of the page.
type arrow struct {
	Producer, Consumer int
	// Implied is set if other arrows lead from the one to the other too.
	Implied bool
}

// arrowsOf returns every edge between the nodes, and sets each node's depth.
// Merged reports of different commits can hold a cycle: the edge that closes it
// implies nothing.
func arrowsOf(nodes []*node) []arrow {
	var arrows []arrow
	above := make([]*big.Int, len(nodes)) // by ID, the set of all that a node depends on
	finished := make([]bool, len(nodes))
	var visit func(n *node)
	visit = func(n *node) {
		if above[n.ID] != nil {
			return
		}
		set := new(big.Int)
		above[n.ID] = set
		var producers []*node
		for _, l := range n.Producers {
			if l.Node == nil || l.Node == n {
				continue
			}
			visit(l.Node)
			producers = append(producers, l.Node)
			if finished[l.Node.ID] {
				set.Or(set, above[l.Node.ID])
				n.Depth = max(n.Depth, l.Node.Depth+1)
			}
		}
		for _, producer := range producers {
			arrows = append(arrows, arrow{producer.ID, n.ID, set.Bit(producer.ID) == 1})
		}
		for _, producer := range producers {
			set.SetBit(set, producer.ID, 1)
		}
		finished[n.ID] = true
	}
	for _, n := range nodes {
		visit(n)
	}
	return arrows
}
