package check

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// FetchSources downloads the remote sources of the selected units, and of the producers whose outputs they
// name, so that [Checker.Preflight] then checks those modules as it does local ones. A source that a unit's
// working directory already holds is read there. The problems are the selected units' sources that cannot be fetched.
func (c *Checker) FetchSources(ctx context.Context) diag.Problems {
	units, needed := c.withNamedProducers()
	found := make([]diag.Problems, len(units))
	var fetches errgroup.Group
	fetches.SetLimit(unit.MaxFetches)
	for i, u := range units {
		if declared := unit.Declared(ctx, u); declared.Err != nil || declared.Source != nil && disk.IsDir(declared.Source.Dir) {
			continue
		}
		fetches.Go(func() error {
			found[i] = c.fetchSource(ctx, u, needed[u])
			return nil
		})
	}
	_ = fetches.Wait() // none returns an error
	return slices.Concat(found...).Tidy()
}

// withNamedProducers lists the selected units and the producers of the outputs that they need by name.
func (c *Checker) withNamedProducers() (units []*unit.Unit, needed map[*unit.Unit][]string) {
	units, needed = slices.Clone(c.Units), map[*unit.Unit][]string{}
	for _, u := range c.Units {
		for _, d := range u.Dependencies {
			for _, read := range d.Reads {
				if read.Optional {
					continue
				}
				if needed[d.Unit] == nil && !c.Selected[d.Unit] {
					units = append(units, d.Unit)
				}
				needed[d.Unit] = append(needed[d.Unit], read.Name)
			}
		}
	}
	return units, needed
}

func (c *Checker) fetchSource(ctx context.Context, u *unit.Unit, needed []string) diag.Problems {
	in := unit.Inspect(ctx, u)
	if in.AddressToFetch() == "" {
		return nil
	}
	// A working directory also holds what earlier runs put there, so it only confirms outputs and proves no fault.
	if dir := in.CurrentCopy(); dir != "" {
		if len(needed) == 0 {
			return nil
		}
		declared := in.ReadFrom(ctx, dir).Facts(ctx).Outputs
		if !slices.ContainsFunc(needed, func(name string) bool { return !slices.Contains(declared, name) }) {
			return nil
		}
	}
	dir, err := in.FetchSource(ctx)
	if err == nil {
		read := in.ReadFrom(ctx, dir).Facts(ctx)
		c.fetched.Get(u, func() *unit.Facts { return read })
		return nil
	}
	if !c.Selected[u] || in.Excludable || ctx.Err() != nil || errors.Is(err, unit.ErrFetchPostponed) {
		return nil
	}
	return diag.Problems{in.CannotFetch(err)}
}

// facts includes the unit's remote module, if that has been fetched.
func (c *Checker) facts(ctx context.Context, u *unit.Unit) *unit.Facts {
	if read, ok := c.fetched.Peek(u); ok {
		return read
	}
	return unit.FactsOf(ctx, u)
}
