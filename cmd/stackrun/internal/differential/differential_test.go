package differential

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/sandbox"
)

var (
	histories = flag.Int("differential.histories", 3, "how many histories to run; one with -short")
	firstSeed = flag.Uint64("differential.seed", 1, "the seed of the first history; the others count on from it")
	binary    = flag.String("differential.binary", "stackrun", "the absolute path of another stackrun to try, such as a release")
	keep      = flag.Bool("differential.keep", false, "leave each history's folders in place")

	box *sandbox.Sandbox
)

const roundsPerHistory = 4

func TestMain(m *testing.M) {
	var err error
	if box, err = sandbox.New(); err != nil {
		log.Fatal(err)
	}
	defer box.Close()
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDifferential(t *testing.T) {
	if testing.Short() {
		*histories = 1
	}
	total := &tally{counts: map[string]int{}}
	t.Cleanup(func() { t.Log("what was compared:", total) })
	for n := range uint64(*histories) {
		t.Run(fmt.Sprint(*firstSeed+n), func(t *testing.T) {
			t.Parallel()
			h := newHistory(t, *firstSeed+n, total)
			for round := 1; round <= roundsPerHistory; round++ {
				if round > 1 {
					h.betweenRounds()
				}
				h.round(round == roundsPerHistory)
			}
			t.Logf("CPU time: stackrun %v, the reference %v", h.ours.cpu.Round(time.Millisecond), h.theirs.cpu.Round(time.Millisecond))
		})
	}
}

// A tally shows how much the histories have put to the test.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string) { t.addSome(what, 1) }

func (t *tally) addSome(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[what] += n
}

func (t *tally) String() (text string) {
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		text += fmt.Sprintf("\n%6d %s", t.counts[what], what)
	}
	return text
}
