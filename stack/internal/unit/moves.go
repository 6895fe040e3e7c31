package unit

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/mend"
	"github.com/stackrun/stackrun/stack/internal/settings"
)

// A Move says that a unit, or a folder of units, was at From and is at To. Both are clean slash paths
// from [Project.Root]. Moves may form a chain, and one path may lie below the other.
type Move struct {
	From, To string
	At       diag.Position
}

func (p *Project) movesOf(blocks []settings.Move) []Move {
	var moves []Move
	for _, move := range blocks {
		moves = append(moves, Move{From: move.From, To: move.To, At: p.Lang.Position(move.At)})
	}
	return moves
}

// KeepMoves gives a past project its own moved blocks.
func (p *Project) KeepMoves() { p.Moves = p.movesOf(p.Settings.Moves) }

// A Hop is a folder to which the moved blocks lead, and the block that leads there.
type Hop struct {
	Dir string
	At  diag.Position
}

// FollowMoves applies the moved blocks to a folder or a unit's ID, each at most once and the narrowest first.
func (p *Project) FollowMoves(dir string, backward bool) []Hop {
	var hops []Hop
	ends := func(m Move) mend.Move {
		if backward {
			m.From, m.To = m.To, m.From
		}
		return mend.Move{From: filepath.Join(p.Root, m.From), To: filepath.Join(p.Root, m.To)}
	}
	unused := slices.Clone(p.Moves)
	slices.SortStableFunc(unused, func(a, b Move) int { return len(ends(b).From) - len(ends(a).From) })
	for {
		i := slices.IndexFunc(unused, func(m Move) bool { return p.moved(ends(m), dir) != dir })
		if i < 0 {
			return hops
		}
		dir = p.moved(ends(unused[i]), dir)
		hops = append(hops, Hop{dir, unused[i].At})
		unused = slices.Delete(unused, i, i+1)
	}
}

// moved returns where one move takes an ID. An instance goes with its folder.
func (p *Project) moved(m mend.Move, id string) string {
	dir, instance := glob.SplitInstance(id)
	if to := m.Path(id); to != id || instance == "" || disk.IsDir(id) || m.Path(dir) == dir {
		return to
	}
	return p.IDOf(m.Path(dir), instance)
}

// MovedTo returns the unit to which the moved blocks lead from a folder, or nil.
func (p *Project) MovedTo(ctx context.Context, dir string) *Unit {
	for _, next := range slices.Backward(p.FollowMoves(dir, false)) {
		if u := p.LiveAt(ctx, next.Dir); u != nil {
			return u
		}
	}
	return nil
}

// Moved reports whether a moved block gives the unit an earlier path.
func (u *Unit) Moved() bool { return len(u.project.FollowMoves(u.ID, true)) > 0 }
