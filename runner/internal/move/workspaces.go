package move

// A backend may have resources in workspaces that no unit uses.

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack"
)

// OtherWorkspaces lists those, but for the one in use, in which a unit has resources.
func (m *Mover) OtherWorkspaces(ctx context.Context, u *stack.Unit) (holding []string, err error) {
	if u.Instance != "" && u.Workspace != "" && m.Project.History().RootRemains(ctx, u) {
		return nil, nil // they are that root's
	}
	isLeft := func(name string) bool {
		return !slices.ContainsFunc(m.Removed, func(sibling *stack.Unit) bool { return sibling.Dir == u.Dir && sibling.Workspace == name })
	}
	err = m.Host.Open(ctx, u, func(s Site) (err error) {
		holding, err = m.unusedWorkspaces(ctx, u, s, isLeft)
		return err
	})
	return holding, err
}

// refuseMisnamed is for an instance without a state, whose workspace may really be "app-prod" or "production" where stackrun.hcl says "prod".
func (m *Mover) refuseMisnamed(ctx context.Context, u *stack.Unit, s Site) error {
	if u.Instance == "" || u.Workspace == "" || m.Project.History().IsDeclaredNew(u) {
		return nil
	}
	like, err := m.unusedWorkspaces(ctx, u, s, func(name string) bool { return isNamedAfter(name, u.Instance) })
	if len(like) == 0 {
		return err
	}
	return m.unknown(u, fmt.Sprintf("its workspace %q has no state, while %q has resources and is no unit's", u.Workspace, like[0]), "If that is the one, give it as the instance's workspace in stackrun.hcl.")
}

// isNamedAfter is false for "nonprod" and "prod".
func isNamedAfter(workspace, instance string) bool {
	startsWord := regexp.MustCompile(`(?i)(^|[-_.])` + regexp.QuoteMeta(instance))
	return startsWord.MatchString(workspace) || strings.HasPrefix(strings.ToLower(instance), strings.ToLower(workspace))
}

// unusedWorkspaces lists those of the wanted names that have resources.
func (m *Mover) unusedWorkspaces(ctx context.Context, u *stack.Unit, s Site, wanted func(string) bool) (holding []string, _ error) {
	current, _ := s.Workspace()
	names, err := s.Workspaces(ctx)
	for _, name := range names {
		if name == current || !wanted(name) || m.Project.History().IsWorkspaceTaken(ctx, u, name, nil) {
			continue
		}
		d, err := s.Pull(ctx, name)
		if err != nil {
			return nil, err
		}
		if len(d.Objects) > 0 {
			holding = append(holding, name)
		}
	}
	return holding, err
}
