package unit

import (
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/lang"
)

// A hook that runs before the engine may write into the module, so what the files lack
// proves nothing, unless the hook's command shows what it writes.

// hooksMayWrite reports whether a hook that precedes the engine may write a file that matches.
func (in *Static) hooksMayWrite(matches func(file string) bool) bool {
	return lang.Lacks(in.Config, "hook.") || slices.ContainsFunc(in.Config.Hooks, func(h lang.Hook) bool {
		early := h.Kind == lang.BeforeHook || h.Kind == lang.AfterHook && slices.ContainsFunc(h.Commands, func(command string) bool {
			return strings.HasPrefix(command, "init") || command == "terragrunt-read-config"
		})
		if !early {
			return false
		}
		files, known := h.FilesWritten()
		return !known || slices.ContainsFunc(files, matches)
	})
}

func anyFile(string) bool { return true }
