package runner

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack"
)

// findings gathers problems from several goroutines.
type findings struct {
	mu       sync.Mutex
	problems stack.Problems
}

func (f *findings) add(problems ...*stack.Problem) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.problems = append(f.problems, problems...)
}

func (f *findings) addError(u *unit, err error) {
	if err != nil {
		f.add(u.problems(err)...)
	}
}

// sorted returns the problems in a fixed order. A cause that many units share is told once.
func (f *findings) sorted() stack.Problems {
	slices.SortStableFunc(f.problems, func(a, b *stack.Problem) int {
		return cmp.Or(cmp.Compare(a.Unit, b.Unit), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	var distinct stack.Problems
	sharers := map[[2]string][]string{}
	for _, p := range f.problems {
		cause := [2]string{p.Summary, p.Detail}
		if sharers[cause] = append(sharers[cause], p.Unit); len(sharers[cause]) == 1 {
			distinct = append(distinct, p)
		}
	}
	for _, p := range distinct {
		if units := slices.Compact(sharers[[2]string{p.Summary, p.Detail}]); len(units) > 1 {
			p.Detail = strings.TrimSpace(p.Detail + "\nThe same goes for " + hint.Some(units[1:], mostNamed) + ".")
		}
	}
	return distinct
}

// problems words an error of the unit as problems that name it.
func (u *unit) problems(err error) stack.Problems {
	if many, ok := errors.AsType[stack.Problems](err); ok {
		return many
	}
	if one, ok := errors.AsType[*stack.Problem](err); ok {
		named := *one
		named.Unit = cmp.Or(named.Unit, u.Path)
		return stack.Problems{&named}
	}
	summary, detail, _ := strings.Cut(err.Error(), "\n")
	return stack.Problems{{Unit: u.Path, Summary: summary, Detail: strings.TrimSpace(detail)}}
}
