package settings

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/stackrun/stackrun/dag"
)

// A Move is a moved block. Its paths are clean, and start at the root.
type Move struct {
	From, To string
	At       hcl.Range
}

type movedBlock struct {
	From   string    `hcl:"from"`
	To     string    `hcl:"to"`
	At     hcl.Range `hcl:",def_range"`
	FromAt hcl.Range `hcl:"from,attr_range"`
	ToAt   hcl.Range `hcl:"to,attr_range"`

	Resources   map[string]string `hcl:"resources,optional"`
	ResourcesAt hcl.Range         `hcl:"resources,attr_range"`
}

func (s *Settings) addMoves(blocks []movedBlock) error {
	var errs []error
	var chains dag.Graph
	byFrom, byTo := map[string]Move{}, map[string]Move{}
	for _, b := range blocks {
		if err := errors.Join(checkMovedPath(b.From, b.FromAt), checkMovedPath(b.To, b.ToAt)); err != nil {
			errs = append(errs, err)
			continue
		}
		move := Move{From: path.Clean(b.From), To: path.Clean(b.To), At: b.At}
		if !b.ResourcesAt.Empty() {
			errs = append(errs, s.addResourceMoves(move, b.Resources, b.ResourcesAt))
			continue
		}
		if first, twice := byFrom[move.From]; twice {
			errs = append(errs, fault(b.FromAt, fmt.Sprintf("%.200s is moved twice", move.From), "The block on line %d moves it to %s. Remove one of the two.", first.At.Start.Line, first.To))
		} else if first, twice := byTo[move.To]; twice {
			errs = append(errs, fault(b.ToAt, fmt.Sprintf("Two paths are moved to %.200s", move.To), "The block on line %d moves %s there. Remove one of the two, or name each unit in a block of its own.", first.At.Start.Line, first.From))
		}
		byFrom[move.From], byTo[move.To] = move, move
		chains.Add(move.From)
		chains.Wait(move.From, move.To)
		s.Moves = append(s.Moves, move)
	}
	return errors.Join(append(errs, cycleFault(&chains, func(from string) hcl.Range { return byFrom[from].At }), s.checkResourceMoves())...)
}

func cycleFault(chains *dag.Graph, blockOf func(string) hcl.Range) error {
	_, err := chains.Waves()
	if cycle, ok := errors.AsType[*dag.CycleError](err); ok {
		return fault(blockOf(cycle.Path[0]), "The moved blocks form a cycle", "%s. Keep only the move that is still to be applied.", strings.Join(cycle.Path, " moves to "))
	}
	return nil
}

func checkMovedPath(text string, at hcl.Range) error {
	switch {
	case !filepath.IsLocal(text):
		return fault(at, fmt.Sprintf("The path %.200q is not inside the project", text), "Give a path that starts at the folder of %s.", FileName)
	case strings.Contains(text, "*"):
		return fault(at, fmt.Sprintf("The path %.200q is a pattern", text), "Name one unit, or one folder of units.")
	}
	return nil
}
