package hold

import (
	"fmt"
	"strings"
	"testing"
)

// orderOf reads units, and edges such as "a>b", in which b depends on a. With "a-b" it only waits for it.
func orderOf(units, edges string) Order[string] {
	follow := func(kinds string, from, to int) func(string) []string {
		return func(u string) (next []string) {
			for edge := range strings.FieldsSeq(edges) {
				if strings.Contains(kinds, edge[1:2]) && edge[from:from+1] == u {
					next = append(next, edge[to:to+1])
				}
			}
			return next
		}
	}
	return Order[string]{strings.Split(units, ""), follow(">-", 2, 0), follow(">-", 0, 2), follow(">", 0, 2)}
}

func setOf(units string) map[string]bool {
	set := map[string]bool{}
	for _, u := range units {
		set[string(u)] = true
	}
	return set
}

func TestWhichGroupsAreReady(t *testing.T) {
	for name, c := range map[string]struct{ edges, paused, open, want string }{
		"a chain":                              {"a>b b>c", "a", "abcd", "[{[a b c] [a] [a b c]}]"},
		"not while another producer runs":      {"a>c b>c", "a", "abc", "[]"},
		"once that has ended":                  {"a>c b>c", "a", "ac", "[{[a c] [a] [a c]}]"},
		"or has paused too":                    {"a>c b>c", "ab", "abc", "[{[a b c] [a b] [a b c]}]"},
		"strangers go apart":                   {"a>c b>d", "ab", "abcd", "[{[a c] [a] [a c]} {[b d] [b] [b d]}]"},
		"a later layer alone is not previewed": {"a>b a-c", "a", "abc", "[{[a b c] [a] [a b]}]"},
	} {
		if got := fmt.Sprint(orderOf("abcd", c.edges).Ready(setOf(c.paused), setOf(c.open))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestWhoIsHeld(t *testing.T) {
	for name, c := range map[string]struct{ edges, destroys, failed, want string }{
		"a dependent fails, at any distance":    {"a>b b>c", "a", "c", "[{a c c}]"},
		"one that destroys nothing goes on":     {"a>b b>c", "", "c", "[]"},
		"a later layer holds nobody":            {"a>b a-c", "a", "c", "[]"},
		"a dependent waits for one that failed": {"a>c b>c", "a", "b", "[{a c b}]"},
		"or for one that is held":               {"a>c b>c b>d", "ab", "d", "[{b d d} {a c b}]"},
	} {
		o := orderOf("abcd", c.edges)
		destroys := func(u string) bool { return strings.Contains(c.destroys, u) }
		if got := fmt.Sprint(o.Decide(o.Units, destroys, map[string]string{c.failed: c.failed})); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
