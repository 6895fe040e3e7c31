package site

import (
	"github.com/stackrun/stackrun/runner/internal/hint"
	"github.com/stackrun/stackrun/stack/module"
)

// Given is what the engine hands the module.
func (s *Site) Given() module.Given {
	given, _ := s.Backend().setup().Given()
	return given
}

// VarFiles lists the absolute path of each -var-file.
func (s *Site) VarFiles() (paths []string) {
	for _, file := range s.Args.Flags.Values("var-file") {
		paths = append(paths, hint.Below(s.dir.Path, file))
	}
	return paths
}
