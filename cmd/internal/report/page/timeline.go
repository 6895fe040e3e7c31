package page

import (
	"fmt"
	"math"
	"slices"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
)

const maxTicks = 8

// A timeline has a bar for each unit that started, earliest first. Positions
// are percentages of its width. A unit's tries make one bar, which ends with the last.
type timeline struct {
	Ticks []tick
	Bars  []bar
}

type tick struct{ Left, Label string }

type bar struct {
	Node        *node
	Left, Width string
}

// newTimeline returns nil if no unit started. Time counts from the first start,
// which leaves out a wait for approval.
func newTimeline(nodes []*node) *timeline {
	started := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n.Result.Started.IsZero() })
	if len(started) == 0 {
		return nil
	}
	slices.SortStableFunc(started, func(a, b *node) int { return a.Result.Started.Compare(b.Result.Started) })
	offset := func(n *node) float64 { return n.Result.Started.Sub(started[0].Result.Started).Seconds() }
	span := 0.1
	for _, n := range started {
		span = max(span, offset(n)+n.Result.IdleSeconds+n.Result.Seconds)
	}
	percent := func(seconds float64) string { return fmt.Sprintf("%.3f", 100*seconds/span) }

	t := &timeline{}
	for _, n := range started {
		t.Bars = append(t.Bars, bar{n, percent(offset(n) + n.Result.IdleSeconds), percent(n.Result.Seconds)})
	}
	step := tickStep(span)
	for at := 0.0; at < span; at += step {
		t.Ticks = append(t.Ticks, tick{percent(at), text.Seconds(at)})
	}
	return t
}

// tickStep returns a round number of seconds that divides span into at most
// maxTicks parts.
func tickStep(span float64) float64 {
	for _, step := range []float64{0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800} {
		if span <= step*maxTicks {
			return step
		}
	}
	return 3600 * math.Ceil(span/maxTicks/3600)
}
