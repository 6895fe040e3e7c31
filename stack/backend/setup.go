package backend

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/args"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/module"
)

// A Setup is all that a unit's engine will be given.
type Setup struct {
	// Config is the unit's evaluated configuration.
	Config *lang.Config
	// Module is nil if it is remote or cannot be read. Whole says that it is there, and that a run will add no file to it.
	Module *module.Module
	Whole  bool
	// Plain is set for a root module without a unit file.
	Plain bool
	// Instance is "" unless the unit is one of several of its folder.
	Instance string
	// WorkingDir is where the engine will run; "" if that is not known.
	WorkingDir string
	// Dirs are the folders whose files it will find there, the strongest first. There is at least one.
	Dirs []string
	// BackendConfig, VarFiles and Workspace are what stackrun.hcl gives the unit.
	BackendConfig, VarFiles []string
	Workspace               string
	// Flags are those of the command line.
	Flags args.Flags
}

// backendFlags returns each -backend-config that init gets, the strongest last.
func (s Setup) backendFlags(env map[string]string) args.Flags {
	words := fromEnv(env, "init")
	for _, extra := range s.Config.ExtraArguments {
		if slices.Contains(extra.Commands, "init") {
			words = append(words, extra.Arguments...)
		}
	}
	return slices.Concat(args.Each("backend-config", s.BackendConfig), args.In(words), s.Flags).Only("backend-config")
}

// HasBackendFlags reports whether init gets any -backend-config from the user.
func (s Setup) HasBackendFlags() bool { return len(s.backendFlags(s.environment())) > 0 }

func fromEnv(env map[string]string, command string) []string {
	words, _ := args.FromEnv(env, command) // a run refuses what cannot be split
	return words
}

func getenv(env map[string]string) func(string) string {
	return func(name string) string { return cmp.Or(env[name], os.Getenv(name)) }
}

// FilesAmong drops the key=value pairs from values of -backend-config.
func FilesAmong(values []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" || strings.Contains(value, "=") })
}

// BackendFiles lists, as absolute paths, the files that init gets by -backend-config.
func (s Setup) BackendFiles() []string {
	files := FilesAmong(s.backendFlags(s.environment()).Values("backend-config"))
	for i, file := range files {
		files[i] = s.Find(file)
	}
	return files
}

// NamedFiles lists, as absolute paths, the files that the unit's arguments and hooks may name.
func (s Setup) NamedFiles() []string {
	env := s.environment()
	ofPlans := slices.Concat(s.Flags, args.In(fromEnv(env, "plan")), args.In(fromEnv(env, "apply")))
	files := slices.Concat(s.BackendFiles(), s.VarFiles, ofPlans.Values("var-file"))
	for _, extra := range s.Config.ExtraArguments {
		files = slices.Concat(files, extra.RequiredVarFiles, extra.OptionalVarFiles)
		for _, flag := range args.In(extra.Arguments) {
			if flag.Value != "" {
				files = append(files, flag.Value)
			}
		}
	}
	for _, hook := range s.Config.Hooks {
		files = append(files, hook.Execute...)
	}
	for i, file := range files {
		files[i] = s.Find(file)
	}
	return files
}

// Find returns the original of a file that is named from the working directory.
// If no folder has it, that is its path in the last.
func (s Setup) Find(file string) (path string) {
	for _, dir := range s.Dirs {
		if path = disk.Abs(dir, file); exists(path) {
			break
		}
	}
	return path
}

// fileValues reads the file of a -var-file or a -backend-config as the engine will find it.
func (s Setup) fileValues(file string) (map[string]cty.Value, error) {
	if g := s.generator(file); g != nil {
		return module.TextValues(file, []byte(g.Contents))
	}
	return module.FileValues(s.Find(file))
}

// generator returns the block that will write a file that is named from the working directory, or nil.
func (s Setup) generator(file string) *lang.Generate {
	for _, g := range slices.Backward(s.Config.Generate) {
		if filepath.Clean(g.Path) == filepath.Clean(file) && !g.Disable && (g.IfExists != "skip" || !exists(s.Find(file))) {
			return &g
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
