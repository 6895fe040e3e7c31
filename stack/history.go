package stack

import (
	"errors"
	"os"
	"sync"
)

// history holds the temporary copies of a project as it was at earlier commits.
type history struct {
	mu   sync.Mutex
	dirs []string
}

func (h *history) close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var errs []error
	for _, dir := range h.dirs {
		errs = append(errs, os.RemoveAll(dir))
	}
	h.dirs = nil
	return errors.Join(errs...)
}
