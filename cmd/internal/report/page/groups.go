package page

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/dag"
)

// The picture reads from top to bottom. The units of one folder share a box, and
// boxes that do not wait for each other share a shelf.
const (
	minBox = 3  // units that earn their folder a box
	maxBox = 16 // units above which a box is split by its folders
)

type shelf struct {
	// Caption names the layers that start here.
	Caption string
	Boxes   []*box
}

type box struct {
	// Title is what the paths of its units start with.
	Title string
	// Layer is given where the shelf has several.
	Layer string
	Nodes []*node
	// loose is set for units that have too few neighbours for a box of their folder.
	loose bool
}

func shelvesOf(nodes []*node, layers []Layer, reversed bool) []shelf {
	members := map[string][]*node{}
	for _, n := range nodes {
		members[n.Layer] = append(members[n.Layer], n)
	}
	var boxes []*box
	for _, layer := range layers {
		boxes = append(boxes, boxesOf(members[layer.Name])...)
	}
	var shelves []shelf
	for _, rank := range gatherLoose(ranked(boxes, layers)) {
		for _, b := range rank {
			b.name(slices.ContainsFunc(rank, func(other *box) bool { return other.layer() != b.layer() }))
		}
		slices.SortStableFunc(rank, func(a, b *box) int { return cmp.Compare(a.Title, b.Title) })
		shelves = append(shelves, shelf{Boxes: rank})
	}
	if reversed {
		slices.Reverse(shelves)
	}
	caption(shelves)
	return shelves
}

func pathsOf(nodes []*node) []string {
	paths := make([]string, len(nodes))
	for i, n := range nodes {
		paths[i] = n.Path
	}
	return paths
}

// boxesOf splits nodes by their folders or, if many have none, by the words of
// their names.
func boxesOf(nodes []*node) []*box {
	if len(nodes) == 0 {
		return nil
	}
	boxes := split(nodes, folderEnds)
	if len(nodes) > maxBox && len(boxes) == len(nodes) {
		return split(nodes, wordEnds)
	}
	return boxes
}

// split divides nodes by the first part in which their paths differ.
func split(nodes []*node, separators string) []*box {
	shared := commonStart(pathsOf(nodes), separators)
	parts := map[string][]*node{}
	for _, n := range nodes {
		part := strings.TrimPrefix(n.Path, shared)
		if end := strings.IndexAny(part, separators); end >= 0 {
			part = part[:end]
		}
		parts[part] = append(parts[part], n)
	}
	var boxes []*box
	for _, part := range slices.Sorted(maps.Keys(parts)) {
		switch members := parts[part]; {
		case len(members) < len(nodes) && (len(members) > maxBox || len(members) >= 2*minBox && hasNamesakes(members)):
			boxes = append(boxes, withinFolder(split(members, separators))...)
		case len(members) >= minBox:
			boxes = append(boxes, &box{Nodes: members})
		default:
			for _, n := range members {
				boxes = append(boxes, &box{Nodes: []*node{n}, loose: true})
			}
		}
	}
	return boxes
}

// withinFolder keeps the loose units of one folder together, if they are enough
// for a box, so that they do not mingle with those of another.
func withinFolder(boxes []*box) []*box {
	rest := &box{}
	for _, b := range boxes {
		if b.loose {
			rest.Nodes = append(rest.Nodes, b.Nodes...)
		}
	}
	if len(rest.Nodes) < minBox {
		return boxes
	}
	return append(slices.DeleteFunc(boxes, func(b *box) bool { return b.loose }), rest)
}

// hasNamesakes reports whether most names are there twice, as in a folder of
// environments.
func hasNamesakes(nodes []*node) bool {
	names := map[string]bool{}
	for _, n := range nodes {
		names[path.Base(n.Path)] = true
	}
	return 3*len(names) <= 2*len(nodes)
}

// layer is empty for a box with units of several layers, too.
func (b *box) layer() string {
	if slices.ContainsFunc(b.Nodes, func(n *node) bool { return n.Layer != b.Nodes[0].Layer }) {
		return ""
	}
	return b.Nodes[0].Layer
}

// ranked returns the boxes in waves. Boxes that wait for each other become one.
func ranked(boxes []*box, layers []Layer) [][]*box {
	for {
		byName := map[string]*box{}
		for i, b := range boxes {
			byName[strconv.Itoa(i)] = b
		}
		waves, err := orderOf(boxes, layers).Waves()
		cycle, cyclic := errors.AsType[*dag.CycleError](err)
		if !cyclic {
			ranks := make([][]*box, len(waves))
			for i, wave := range waves {
				for _, name := range wave {
					ranks[i] = append(ranks[i], byName[name])
				}
			}
			return ranks
		}
		joined, before := &box{}, len(boxes)
		for _, name := range cycle.Path {
			if i := slices.Index(boxes, byName[name]); i >= 0 {
				joined.Nodes = append(joined.Nodes, boxes[i].Nodes...)
				boxes = slices.Delete(boxes, i, i+1)
			}
		}
		if joined.Nodes != nil {
			boxes = append(boxes, joined)
		}
		if len(boxes) == before { // the layers contradict themselves, as a report written by hand may
			layers = nil
		}
	}
}

// orderOf names each box by its index. The layers are gates.
func orderOf(boxes []*box, layers []Layer) *dag.Graph {
	g := &dag.Graph{}
	boxOf := map[*node]string{}
	for i, b := range boxes {
		g.Add(strconv.Itoa(i))
		for _, n := range b.Nodes {
			boxOf[n] = strconv.Itoa(i)
		}
	}
	after := map[string][]string{}
	for _, layer := range layers {
		after[layer.Name] = layer.After
	}
	for i, b := range boxes {
		name, layer := strconv.Itoa(i), b.layer()
		g.Wait("layer "+layer, name)
		for _, earlier := range after[layer] {
			g.Wait(name, "layer "+earlier)
		}
		for _, n := range b.Nodes {
			for _, l := range n.Producers {
				if l.Node != nil && boxOf[l.Node] != name {
					g.Wait(name, boxOf[l.Node])
				}
			}
		}
	}
	return g
}

// gatherLoose puts a rank's loose units of one layer in one box, and joins ranks
// that then have nothing but such a box.
func gatherLoose(ranks [][]*box) [][]*box {
	var gathered [][]*box
	onlyLoose := func(rank []*box) bool { return len(rank) == 1 && rank[0].loose }
	for _, rank := range ranks {
		var boxes []*box
		looseOf := map[string]*box{}
		for _, b := range rank {
			if first := looseOf[b.layer()]; b.loose && first != nil {
				first.Nodes = append(first.Nodes, b.Nodes...)
				continue
			}
			if b.loose {
				looseOf[b.layer()] = b
			}
			boxes = append(boxes, b)
		}
		if n := len(gathered); n > 0 && onlyLoose(boxes) && onlyLoose(gathered[n-1]) && gathered[n-1][0].layer() == boxes[0].layer() {
			gathered[n-1][0].Nodes = append(gathered[n-1][0].Nodes, boxes[0].Nodes...)
		} else {
			gathered = append(gathered, boxes)
		}
	}
	return gathered
}

// name gives the box its title, and its nodes their labels.
func (b *box) name(withLayer bool) {
	slices.SortFunc(b.Nodes, func(x, y *node) int { return cmp.Compare(x.Path, y.Path) })
	shared, names := shorten(pathsOf(b.Nodes))
	b.Title = text.Line(shared)
	for i, n := range b.Nodes {
		n.Label = labelOf(names[i])
	}
	if withLayer {
		b.Layer = b.layer()
	}
}

// caption names each layer on the first shelf that has a unit of it.
func caption(shelves []shelf) {
	named := map[string]bool{"": true}
	for i := range shelves {
		var parts []string
		for _, b := range shelves[i].Boxes {
			for _, n := range b.Nodes {
				if named[n.Layer] {
					continue
				}
				named[n.Layer] = true
				part := "Layer " + n.Layer
				if len(n.LayersBefore) > 0 {
					part += ", after all of " + strings.Join(n.LayersBefore, ", ")
				}
				parts = append(parts, part)
			}
		}
		shelves[i].Caption = text.Line(strings.Join(parts, " · "))
	}
}
