package stack

import "context"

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
