package workdir

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// emptyCopy removes all from the copy but the states, the choice of workspace, and the notes
// that tell whose they are. It also spares generated files that cannot be made again yet.
func (p *preparation) emptyCopy(files listing) error {
	maps.DeleteFunc(p.record.Files, func(_ string, file placed) bool { return !p.awaitsOutputs(file) })
	if err := p.saveRecord(); err != nil { // or a killed run would leave files that pass for deleted by a hook
		return err
	}
	var folders []string
	err := filepath.WalkDir(p.root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, _ := within(p.root, path)
		base := entry.Name()
		_, awaits := p.record.Files[name]
		switch {
		case name == ".":
		case awaits || base == defaultWorkspaces || isBookkeeping(base) && base != ".terraform":
			return skip(entry)
		case entry.IsDir():
			folders = append(folders, path)
		case strings.Contains(base, ".tfstate") || strings.HasSuffix(name, workspaceSelection) || p.holdsState(name):
		case files[name].Layer == "" && entry.Type().IsRegular() && holdsAState(path): // a -backend-config file can give it any name
		default:
			return os.Remove(path)
		}
		return nil
	})
	for _, folder := range slices.Backward(folders) {
		_ = os.Remove(folder) // it fails for one that holds a state
	}
	return err
}

func holdsAState(path string) bool {
	if strings.Contains(path, "/.terraform/providers/") { // hundreds of megabytes
		return false
	}
	s, _ := readState(path)
	return s.valid()
}

// rescueGeneratedConfig moves to the unit's folder what an engine that another tool ran has
// written for -generate-config-out. Code that only the copy has is missing from every other checkout.
func (p *preparation) rescueGeneratedConfig(files listing) (found bool, err error) {
	for _, base := range namesIn(p.dir.Path) {
		name, from, to := filepath.Join(p.subdir, base), filepath.Join(p.dir.Path, base), filepath.Join(p.unit, base)
		_, wanted := files[name]
		if _, copied := p.record.Files[name]; wanted || copied || !isCode(base) || exists(to) {
			continue
		}
		if text, _ := os.ReadFile(from); bytes.HasPrefix(text, []byte("# __generated__ by ")) {
			if err := replaceFile(to, text, 0o644); err != nil {
				return found, err
			}
			p.notice("%s, which -generate-config-out wrote, was only in the working copy. It is now in the unit's folder: commit it", base)
			found = true
		}
	}
	return found, nil
}
