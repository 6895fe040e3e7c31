package changes

import (
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/module"
)

// Consulted lists the files that the evaluation of a configuration has read or looked for.
func Consulted(config *lang.Config) (reads []module.FileRead) {
	for _, path := range config.Files {
		reads = append(reads, module.FileRead{Path: path})
	}
	for _, sought := range lang.Sought(config) {
		reads = append(reads, module.FileRead{Path: sought.Dir, Pattern: sought.Pattern})
	}
	return reads
}
