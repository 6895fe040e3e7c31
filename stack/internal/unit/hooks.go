package unit

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/lang"
)

// A hook that runs before the engine may write into the module, so what the files lack
// proves nothing, unless the hook's command shows what it writes.

// hooksMayWrite reports whether a hook that precedes the engine may write a file that matches.
func (in *Static) hooksMayWrite(matches func(file string) bool) bool {
	return lang.Lacks(in.Config, "hook.") || slices.ContainsFunc(in.Config.Hooks, func(h lang.Hook) bool {
		early := h.Kind == lang.BeforeHook || h.Kind == lang.AfterHook && setsUp(h)
		if !early {
			return false
		}
		files, known := h.FilesWritten()
		return !known || slices.ContainsFunc(files, matches)
	})
}

func anyFile(string) bool { return true }

func isCode(file string) bool { return discover.IsModuleFile(filepath.Base(file)) }

// setsUp reports whether a hook belongs to the making of the working directory, whatever the command.
func setsUp(h lang.Hook) bool {
	return slices.ContainsFunc(h.Commands, func(command string) bool {
		return strings.HasPrefix(command, "init") || command == "terragrunt-read-config"
	})
}

// hookFacts say whether a unit's hooks may write code, whether one names a file of code, and whether one may set the unit up.
type hookFacts struct{ writeCode, nameCode, setUp bool }

var codeFile = regexp.MustCompile(`\.(tf|tofu)\b`)

func (in *Static) hookFacts() hookFacts {
	hooks, writes := in.Config.Hooks, in.hooksMayWrite(isCode)
	names := slices.ContainsFunc(hooks, func(h lang.Hook) bool { return slices.ContainsFunc(h.Execute, codeFile.MatchString) })
	return hookFacts{writes, writes && names, lang.Lacks(in.Config, "hook.") || slices.ContainsFunc(hooks, setsUp)}
}
