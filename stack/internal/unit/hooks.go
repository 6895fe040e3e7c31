package unit

import (
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/lang"
)

// A hook that runs before the engine may write into the module, so what the files lack
// proves nothing, unless the hook's command shows what it writes.

// hooksMayWrite reports whether a hook that precedes the engine may write a file that matches.
func (in *Static) hooksMayWrite(matches func(file string) bool) bool {
	return lang.Lacks(in.Config, "hook.") || slices.ContainsFunc(in.Config.Hooks, func(h lang.Hook) bool {
		early := h.Kind == lang.BeforeHook || h.Kind == lang.AfterHook && h.SetsUp()
		if !early {
			return false
		}
		files, known := h.FilesWritten()
		return !known || slices.ContainsFunc(files, matches)
	})
}

func anyFile(string) bool { return true }

func isCode(file string) bool { return discover.IsModuleFile(filepath.Base(file)) }

// hookFacts say whether a unit's hooks may write code, set the unit up, or unpack or choose its state for a reader.
type hookFacts struct{ writeCode, setUp, openState bool }

func (in *Static) hookFacts() hookFacts {
	hooks, unknown := in.Config.Hooks, lang.Lacks(in.Config, "hook.")
	opensState := func(h lang.Hook) bool {
		return h.IsOpaque() && (slices.Contains(h.Commands, "output") || slices.Contains(h.Execute, "workspace"))
	}
	return hookFacts{
		writeCode: in.hooksMayWrite(isCode) && (unknown || slices.ContainsFunc(hooks, lang.Hook.MayWriteCode)),
		setUp:     unknown || slices.ContainsFunc(hooks, lang.Hook.SetsUp),
		openState: slices.ContainsFunc(hooks, opensState),
	}
}
