package site

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/stackrun/stackrun/runner/internal/contents"
	"github.com/stackrun/stackrun/runner/internal/digest"
	"github.com/stackrun/stackrun/runner/internal/state"
	"github.com/stackrun/stackrun/stack/lockfile"
)

// Contents reads the whole state, attributes included. One that cannot be read is an error, never an empty one.
func (s *Site) Contents(ctx context.Context, id state.Identity) (*contents.State, error) {
	if s.OldState != nil {
		return contents.Parse(s.OldState.Text())
	}
	if id.File != "" {
		text, err := s.Backend().text(ctx, id)
		if err != nil || len(text) == 0 {
			return &contents.State{}, err
		}
		return contents.Parse(text)
	}
	document, err := s.Backend().Pull(ctx, id.Workspace)
	if err != nil {
		return nil, err
	}
	s.services.States.Remember(id, document.State)
	return contents.Parse(document.Text())
}

// A SchemaCache asks an engine once for the schemas of each set of providers. The zero value is ready.
type SchemaCache struct{ known sync.Map }

// Of returns those of a site's providers.
func (c *SchemaCache) Of(ctx context.Context, s *Site) (contents.Schemas, error) {
	if err := s.Initialized(ctx, nothing); err != nil {
		return nil, err
	}
	lockFile := filepath.Join(s.dir.Path, lockfile.Name)
	if !exists(lockFile) { // the engine's own provider marks nothing
		return nil, nil
	}
	text, err := os.ReadFile(lockFile)
	if err != nil {
		return nil, err
	}
	once, _ := c.known.LoadOrStore(digest.New(s.Engine.String(), string(text)).String(), sync.OnceValues(func() (contents.Schemas, error) {
		printed, err := s.Backend().capture(ctx, "", "providers", "schema", "-json")
		if err != nil {
			return nil, err
		}
		return contents.ParseSchemas(printed)
	}))
	return once.(func() (contents.Schemas, error))()
}
