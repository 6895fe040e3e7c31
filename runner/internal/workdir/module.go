package workdir

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/args"
	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/module"
)

const (
	defaultState      = "terraform.tfstate"
	defaultWorkspaces = "terraform.tfstate.d"
	// workspaceSelection holds what `workspace select` chose.
	workspaceSelection = ".terraform/environment"
)

var stateName = regexp.MustCompile(`\.tfstate(\.[^/]*backup)?$`)

func isStateName(name string) bool { return stateName.MatchString(name) }

// An outline is what has to be known of a root module before it is put anywhere.
type outline struct {
	backend stateFiles
	// references are the literal paths that leave the module's folder, from that folder.
	references []module.NamedPath
}

// stateFiles says where an engine keeps state, from its working directory.
type stateFiles struct {
	remote           bool
	path, workspaces string
}

// holdsState reports whether name is anyone's state, or a backup of one.
func (b stateFiles) holdsState(name string) bool { return isStateName(name) || b.owns(name) }

// owns reports whether name is a state that the engine writes for this module, or a backup of one.
func (b stateFiles) owns(name string) bool {
	return name == b.path || strings.HasPrefix(name, b.path+".") && strings.HasSuffix(name, ".backup") ||
		strings.HasPrefix(name, b.workspaces+"/") && isStateName(name)
}

// scanFolder reads a module that is its unit's own folder.
func (spec Spec) scanFolder(unit string) outline {
	return spec.scanModule([]string{unit}, func(dir string) map[string]module.ScanFile {
		files := map[string]module.ScanFile{}
		for _, base := range namesIn(filepath.Join(unit, dir)) {
			files[base] = module.ScanFile{Path: filepath.Join(unit, dir, base)}
		}
		for _, g := range spec.Config.Generate {
			base := filepath.Base(g.Path)
			_, present := files[base]
			if filepath.Dir(g.Path) == dir && !g.Disable && (!present || g.IfExists != "skip") {
				files[base] = module.ScanFile{Contents: append([]byte{}, g.Contents...)}
			}
		}
		return files
	})
}

// scanPlanned reads the module that the copy is about to hold.
func (p *preparation) scanPlanned(planned listing) outline {
	folders := map[string][]string{}
	for name := range planned {
		folders[filepath.Dir(name)] = append(folders[filepath.Dir(name)], name)
	}
	dirs := []string{p.unit}
	for _, name := range folders[filepath.Dir(planned.resolve(filepath.Join(p.subdir, "x")))] {
		if origin := planned[name].origin; origin != "" && !slices.Contains(dirs, filepath.Dir(origin)) {
			dirs = append(dirs, filepath.Dir(origin))
		}
	}
	return p.scanModule(append(dirs, p.copyPath()), func(dir string) map[string]module.ScanFile {
		files := map[string]module.ScanFile{}
		for _, name := range folders[filepath.Dir(planned.resolve(filepath.Join(p.subdir, dir, "x")))] {
			it := planned[name]
			files[filepath.Base(name)] = module.ScanFile{Path: cmp.Or(it.origin, filepath.Join(p.root, name)), Contents: it.contents}
		}
		return files
	})
}

// scanModule reads the module whose files list gives. It will find the files of dirs beside it.
func (spec Spec) scanModule(dirs []string, list func(dir string) map[string]module.ScanFile) outline {
	scan := module.Scan(list, spec.Config.Inputs)
	answer := backend.Setup{Config: spec.Config, Dirs: dirs, BackendConfig: spec.Unit.BackendConfig, Flags: spec.Flags}.ResolveBlock(scan.Backend)
	local, _ := answer.Config.LocalRecord() // a setting that is not known yet counts as unset
	path := cmp.Or(spec.stateByFlag(), local.LocalFile(backend.DefaultWorkspace))
	return outline{stateFiles{remote: !answer.IsLocal(), path: path, workspaces: local.WorkspaceDir()}, scan.Outside}
}

// stateByFlag returns the file that extra_arguments give an apply as -state, if that is from the working directory.
func (spec Spec) stateByFlag() (path string) {
	for _, extra := range spec.Config.ExtraArguments {
		if files := args.In(extra.Arguments).Values("state"); len(files) > 0 && slices.Contains(extra.Commands, "apply") {
			path = files[len(files)-1]
		}
	}
	if path == "" || filepath.IsAbs(path) {
		return ""
	}
	return filepath.Clean(path)
}

// outsideFiles lists the modules and files outside root that the module in dir names.
func (m outline) outsideFiles(dir, root string, ignore []string) listing {
	files := listing{}
	for _, r := range m.references {
		path := filepath.Join(dir, r.Path)
		file, err := stat(path)
		if _, inside := within(root, path); inside || err != nil || m.backend.holdsState(r.Path) {
			continue
		}
		if file.isRegular() {
			files[r.Path] = item{origin: path, readInPlace: true, placed: placed{Mode: file.perm(), From: file}}
		} else if _, listed := files[r.Path]; r.IsSource && !listed {
			files[r.Path] = item{placed: placed{Mode: fs.ModeDir}}
			below, _ := listInPlace(path, ignore)
			for name, it := range below {
				files[filepath.Join(r.Path, name)] = it
			}
		}
	}
	return files
}
