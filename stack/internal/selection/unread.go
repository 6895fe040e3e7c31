package selection

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// unreadModules refuses to order units by edges that may be incomplete for want of a source. It only
// warns of a module that the run may still get, or of a unit that the missing edges might have selected.
func (s *Selection) unreadModules(q Query) (problems diag.Problems) {
	var doubtful []*unit.Unit
	unread := s.Project.UnreadUnits()
	for u, cause := range unread {
		problem, certain := errors.AsType[*diag.Problem](cause)
		switch {
		case errors.Is(cause, unit.ErrOffline):
		case s.Selected[u] && len(s.Units) > 1 && certain:
			problems = append(problems, problem)
		case s.Selected[u] && len(s.Units) > 1, !s.Selected[u] && len(s.Units) > 0 && (q.WithDependents || q.ChangedSince != ""):
			doubtful = append(doubtful, u)
		}
	}
	slices.SortFunc(problems, func(a, b *diag.Problem) int { return strings.Compare(a.Unit, b.Unit) })
	if len(doubtful) > 0 {
		cause := unread[unit.SortUnits(doubtful)[0]]
		s.warnings = append(s.warnings, &diag.Problem{Warning: true, Summary: "A remote module cannot be read yet for " + diag.ListSome(unit.PathsOf(doubtful)),
			Detail: fmt.Sprintf("If it has a terraform_remote_state, that makes no edge, and gives order only among the selected units: add an `after` to stackrun.hcl. Cause: %v", cause)})
	}
	return problems.Tidy()
}

// Unread names the selected units whose remote modules [unit.Options.Offline] has left unread; "" if that costs no edge.
func (s *Selection) Unread() string {
	causes := s.Project.UnreadUnits()
	unread := slices.DeleteFunc(slices.Clone(s.Units), func(u *unit.Unit) bool {
		return !errors.Is(causes[u], unit.ErrOffline) || len(s.Units) == 1
	})
	return diag.ListSome(unit.PathsOf(unread))
}
