package stack

import (
	"context"
	"errors"
)

// FetchAs is [Project.Fetch] with the variables that give a unit its identity, which are
// asked for only if something has to be downloaded. It does not remember a failure.
func (p *Project) FetchAs(ctx context.Context, remote string, credentials func(context.Context) (map[string]string, error)) (string, error) {
	return p.fetcher.FetchAs(ctx, remote, credentials)
}

// A UnitFetcher downloads a unit's source before the unit's turn. config is what the files alone tell.
type UnitFetcher func(ctx context.Context, u *Unit, config *Config, remote string) (dir string, err error)

// ErrFetchPostponed, within a [UnitFetcher]'s error, says that the failure is no fault
// of the unit yet: its turn tries again, with what only that has.
var ErrFetchPostponed = errors.New("it is tried again in the unit's turn")

// FetchUnitsWith makes selections and checks download units' sources through fetch, not [Project.Fetch].
func (p *Project) FetchUnitsWith(fetch UnitFetcher) { p.unitFetcher.Store(&fetch) }

func (in *staticConfig) fetch(ctx context.Context, remote string) (string, error) {
	if fetch := in.unit.project.unitFetcher.Load(); fetch != nil {
		return (*fetch)(ctx, in.unit, in.Config, remote)
	}
	return in.unit.project.Fetch(ctx, remote)
}
