package stack

import (
	"context"

	"github.com/stackrun/stackrun/stack/internal/lang"
)

// UnitFileNames lists the names that make a file a unit's, the strongest first.
// TG_CONFIG or a dependency can make a unit of a file with any other name.
func UnitFileNames() []string { return lang.UsualUnitFiles() }

// OtherUnitDirs lists the absolute folders of the other units of the project, selected or not.
func (u *Unit) OtherUnitDirs(ctx context.Context) []string {
	var dirs []string
	for _, other := range u.project.allUnits(ctx) {
		if other.Dir != u.Dir {
			dirs = append(dirs, other.Dir)
		}
	}
	return dirs
}
