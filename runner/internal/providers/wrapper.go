package providers

import (
	"debug/buildinfo"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// A wrapper is a program that is started in the engine's place, such as a version
// manager's shim or a script that fetches credentials. Only the running engine
// shows what it has made of the environment, so no provider is started early.
type wrapper struct {
	exists bool
	unfit  atomic.Pointer[error]
}

func (s *Service) wrapper(e *engine.Engine) *wrapper {
	known, ok := s.wrappers.Load(e.Path)
	if !ok {
		known, _ = s.wrappers.LoadOrStore(e.Path, &wrapper{exists: !isEngine(e.Path)})
	}
	return known.(*wrapper)
}

func isEngine(path string) bool {
	built, err := buildinfo.ReadFile(path)
	return err == nil && (built.Path == "github.com/hashicorp/terraform" || strings.HasPrefix(built.Path, "github.com/opentofu/opentofu/"))
}

// giveUp leaves this step, and the wrapper's later ones, to the engine.
func (w *wrapper) giveUp(reason string) error {
	err := fmt.Errorf("another program starts it, and %s", reason)
	w.unfit.Store(&err)
	return declined{err}
}

func (w *wrapper) obstacle() error {
	if err := w.unfit.Load(); err != nil {
		return *err
	}
	return nil
}
