package stack

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/tfmod"
)

type (
	// A ModuleFile is the file at Path, or has Contents if those are not nil.
	ModuleFile = tfmod.ScanFile
	// A NamedPath is a relative path that a module's code names, from the root module's folder.
	NamedPath = tfmod.NamedPath
)

// A ModuleScan is what has to be known of a root module before its working directory is written.
type ModuleScan struct {
	// Backend is "" for none, and "cloud" for a cloud block.
	Backend string
	// Settings are the backend's. Those that the files and the inputs do not settle are unknown.
	Settings map[string]cty.Value
	// Outside lists the paths that leave the module's folder, in it and in its local children.
	Outside []NamedPath
}

// ScanModule reads a module whose files need not lie together yet. list gives the files of one folder by
// name, for a path from the root module. Faults are passed over: [ReadModule] reports them.
func ScanModule(list func(dir string) map[string]ModuleFile, inputs map[string]cty.Value) ModuleScan {
	scan := parsedModuleFiles.Scan(list, inputs)
	if scan.Backend == nil {
		return ModuleScan{Outside: scan.Outside}
	}
	return ModuleScan{scan.Backend.Kind, scan.Backend.Settings, scan.Outside}
}

// WithFolderName gives those of a root module's files, by name, that have to change so that path.cwd and abspath,
// in a folder named actual, give what they would in one beside it named shown. Lines keep their numbers.
func WithFolderName(files map[string]ModuleFile, actual, shown string) map[string][]byte {
	return parsedModuleFiles.WithFolderName(files, actual, shown)
}
