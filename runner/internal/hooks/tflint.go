package hooks

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack"
)

// runTflint does what Terragrunt adds to such a hook: it finds the nearest
// configuration, installs its plugins, and passes the variables of extra_arguments.
func (r *Runner) runTflint(ctx context.Context, hook stack.Hook, command string) error {
	words := slices.DeleteFunc(slices.Clone(hook.Execute[1:]), func(arg string) bool { return arg == "--terragrunt-external-tflint" })
	var config []string
	if at := slices.Index(words, "--config"); at >= 0 && at+1 < len(words) {
		config = slices.Clone(words[at : at+2])
		words = slices.Delete(words, at, at+2)
	} else if file := nearestFile(r.UnitDir, ".tflint.hcl"); file != "" {
		config = []string{"--config", file}
	}
	hook.Execute = slices.Concat([]string{"tflint", "--init"}, config)
	if err := r.runProgram(ctx, hook, command); err != nil {
		return err
	}
	hook.Execute = slices.Concat([]string{"tflint"}, config)
	for _, flag := range r.Variables {
		hook.Execute = append(hook.Execute, "-"+flag.String())
	}
	hook.Execute = append(hook.Execute, words...)
	return r.runProgram(ctx, hook, command)
}

// nearestFile looks in dir and above it; "" if no folder has the file.
func nearestFile(dir, name string) string {
	file := filepath.Join(dir, name)
	if _, err := os.Stat(file); err == nil {
		return file
	}
	if parent := filepath.Dir(dir); parent != dir {
		return nearestFile(parent, name)
	}
	return ""
}
