package state

import (
	"errors"
	"sync"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// A Cache holds the states that a run has pulled. The zero value is empty, and it is safe
// for concurrent use.
type Cache struct {
	// latest has, by a unit's folder, the state that the unit was last seen with.
	latest sync.Map
}

type entry struct {
	key   string
	state *engine.State
}

// Peek returns the state if that takes no engine, and otherwise nil.
func (c *Cache) Peek(id Identity) (*engine.State, error) {
	if id.File != "" {
		state, err := engine.ReadState(id.File)
		if err == nil {
			return state, nil
		}
		if !errors.Is(err, engine.ErrEncrypted) {
			return nil, &damagedError{id.File, err}
		}
	}
	if known, ok := c.latest.Load(id.Unit); ok && known.(entry).key == id.Key {
		return known.(entry).state, nil
	}
	return nil, nil
}

// Read returns the state, for which it calls pull if it has to.
func (c *Cache) Read(id Identity, pull func() (*engine.State, error)) (*engine.State, error) {
	if state, err := c.Peek(id); state != nil || err != nil {
		return state, err
	}
	state, err := pull()
	if err != nil {
		return nil, err
	}
	c.Remember(id, state)
	return state, nil
}

// Remember notes a state that an engine gave unasked, such as the one in a plan file.
func (c *Cache) Remember(id Identity, state *engine.State) {
	c.latest.Store(id.Unit, entry{id.Key, state})
}

// Forget drops the state of the unit in a folder, because something may have changed it.
func (c *Cache) Forget(unit string) { c.latest.Delete(unit) }
