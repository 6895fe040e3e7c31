package runner

import (
	"context"

	"github.com/stackrun/stackrun/runner/internal/credentials"
	"github.com/stackrun/stackrun/stack"
)

// fetchAsUnits has the selection and the preflight download each source as its unit's turn would.
func (r *Run) fetchAsUnits() {
	v := &r.services
	v.Project, v.Credentials = r.project, &credentials.Provider{Command: r.project.Credentials, Secret: r.secrets.Add}
	r.project.FetchWith(stack.Fetching{Timeout: r.options.Timeout, Update: r.options.UpdateSource, Unit: func(ctx context.Context, u *stack.Unit, config *stack.Config, remote string) (string, error) {
		return v.Prefetch(ctx, u, config, remote, func(text string) { r.notice(u.Path, "%s", text) })
	}})
}
