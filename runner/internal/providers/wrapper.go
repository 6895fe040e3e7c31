package providers

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// A wrapper is a program that is started in the engine's place, such as a version
// manager's shim or a script that fetches credentials. Only the running engine
// shows what it has made of the environment, so no provider is started early.
type wrapper struct {
	// exists is false if the engine's path is the engine itself.
	exists bool
	// hasPlanned says that its engine has made a plan through the proxy.
	hasPlanned atomic.Bool
	// unfit is set once the wrapper has been seen to change more than variables, and says how.
	unfit atomic.Pointer[error]
}

func (s *Service) wrapper(e *engine.Engine) *wrapper {
	w, _ := s.wrappers.LoadOrStore(e.Path, &wrapper{exists: IsWrapper(e)})
	return w.(*wrapper)
}

// wrapperPaths has the answers of [IsWrapper].
var wrapperPaths sync.Map

// IsWrapper reports whether the engine's path is that of another program, which starts it.
func IsWrapper(e *engine.Engine) bool {
	find, _ := wrapperPaths.LoadOrStore(e.Path, sync.OnceValue(func() bool { return !isEngine(e.Path) }))
	return find.(func() bool)()
}

// isEngine reports whether the program is tofu or terraform itself. It looks for the main package's name, which Go writes near a program's end.
// It does without debug/buildinfo, which cannot read programs that conda has patched.
func isEngine(path string) bool {
	const chunk, overlap = 4 << 20, 100
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	buffer := make([]byte, min(size, chunk+overlap))
	for end := size; end > 0; end -= chunk {
		n, _ := file.ReadAt(buffer, max(end-chunk, 0))
		for _, name := range []string{"github.com/hashicorp/terraform", "github.com/opentofu/opentofu/cmd/tofu"} {
			if bytes.Contains(buffer[:n], []byte("path\t"+name+"\nmod\t")) {
				return true
			}
		}
	}
	return false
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
