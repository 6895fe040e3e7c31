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

// hookFacts say whether a unit's hooks may write code, and whether one may set the unit up.
type hookFacts struct{ writeCode, setUp bool }

func (in *Static) hookFacts() hookFacts {
	return hookFacts{in.hooksMayWrite(isCode), lang.Lacks(in.Config, "hook.") || slices.ContainsFunc(in.Config.Hooks, lang.Hook.SetsUp)}
}
