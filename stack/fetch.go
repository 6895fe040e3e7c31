package stack

import (
	"context"
	"errors"
	"fmt"
	"time"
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

// Fetching says how a project downloads what it needs before any unit's turn: stacks' sources, and units' modules.
type Fetching struct {
	// Timeout bounds each download; 0 means no limit.
	Timeout time.Duration
	// Update says that the run will replace what the working directories hold, so that no module is read there.
	Update bool
	// Unit, if set, downloads units' sources in place of [Project.Fetch].
	Unit UnitFetcher
}

// FetchWith sets how the project downloads. Call it before the first selection.
func (p *Project) FetchWith(how Fetching) { p.fetching.Store(&how) }

// inTime gives a download the project's timeout.
func (p *Project) inTime(ctx context.Context, fetch func(context.Context) (string, error)) (string, error) {
	limit := p.fetching.Load().Timeout
	if limit <= 0 {
		return fetch(ctx)
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	dir, err := fetch(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return "", fmt.Errorf("fetching its source timed out after %s. Check the server, or raise --timeout", limit)
	}
	return dir, err
}

// fetch downloads a module for the unit.
func (in *staticConfig) fetch(ctx context.Context, remote string) (string, error) {
	p := in.unit.project
	return p.inTime(ctx, func(ctx context.Context) (string, error) {
		if fetch := p.fetching.Load().Unit; fetch != nil {
			return fetch(ctx, in.unit, in.Config, remote)
		}
		return p.Fetch(ctx, remote)
	})
}

// fetchSource downloads the unit's own source, once.
func (in *staticConfig) fetchSource(ctx context.Context) (string, error) {
	return in.unit.download.get(func() outcome[string] { return outcomeOf(in.fetch(ctx, in.addressToFetch())) }).split()
}

// LimitStackFetches sets [Fetching.Timeout] alone.
func (p *Project) LimitStackFetches(limit time.Duration) {
	how := *p.fetching.Load()
	how.Timeout = limit
	p.FetchWith(how)
}

// UpdateSources is [Selection.FetchSources] with [Fetching.Update].
func (s *Selection) UpdateSources(ctx context.Context) Problems {
	s.Project.FetchWith(Fetching{Update: true})
	return s.FetchSources(ctx)
}
