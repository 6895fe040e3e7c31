package supervisor

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/proc"
)

// engineBelow returns the engine that runs command for the wrapper pid, or else pid.
// Many wrappers pass no interrupt on: a shell waits for its child, and others die.
// It needs Linux's /proc.
func engineBelow(pid int, command string) int {
	if isEngine(pid, command) {
		return pid
	}
	// The nearest, since an engine's provisioners may run engines of their own.
	for _, descendant := range proc.ReadTree(proc.Root, nil).Descendants(pid) {
		if isEngine(descendant, command) {
			return descendant
		}
	}
	return pid
}

func isEngine(pid int, command string) bool {
	program, _ := fs.ReadLink(proc.Root, proc.File(pid, "exe"))
	words, _ := fs.ReadFile(proc.Root, proc.File(pid, "cmdline"))
	name := filepath.Base(program)
	return (strings.HasPrefix(name, "tofu") || strings.HasPrefix(name, "terraform")) && slices.Contains(strings.Split(string(words), "\x00"), command)
}
