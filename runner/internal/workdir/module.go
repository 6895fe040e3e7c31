package workdir

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/args"
	"github.com/stackrun/stackrun/stack/module"
)

const (
	defaultState      = "terraform.tfstate"
	defaultWorkspaces = "terraform.tfstate.d"
	erroredState      = "errored.tfstate"
	// workspaceSelection holds what `workspace select` chose.
	workspaceSelection = ".terraform/environment"
)

var stateName = regexp.MustCompile(`\.tfstate(\.[^/]*backup)?$`)

func isStateName(name string) bool { return stateName.MatchString(name) }

// An outline is what has to be known of a root module before it is put anywhere.
type outline struct {
	backend backend
	// references are the literal paths that leave the module's folder, from that folder.
	references []module.NamedPath
}

// backend says where an engine keeps state, from its working directory.
type backend struct {
	remote           bool
	path, workspaces string
}

// holdsState reports whether name is anyone's state, or a backup of one.
func (b backend) holdsState(name string) bool { return isStateName(name) || b.owns(name) }

// owns reports whether name is a state that the engine writes for this module, or a backup of one.
func (b backend) owns(name string) bool {
	return name == b.path || strings.HasPrefix(name, b.path+".") && strings.HasSuffix(name, ".backup") ||
		strings.HasPrefix(name, b.workspaces+"/") && isStateName(name)
}

// set takes one setting of a local backend.
func (b *backend) set(name string, value cty.Value) {
	value, _ = value.Unmark()
	if value.IsNull() || !value.IsKnown() || value.Type() != cty.String || value.AsString() == "" {
		return
	}
	switch name {
	case "path":
		b.path = filepath.Clean(value.AsString())
	case "workspace_dir":
		b.workspaces = filepath.Clean(value.AsString())
	}
}

// scanFolder reads a module that is its unit's own folder.
func scanFolder(unit string, config *stack.Config) outline {
	return scanModule(config, func(dir string) map[string]module.ScanFile {
		files := map[string]module.ScanFile{}
		for _, base := range namesIn(filepath.Join(unit, dir)) {
			files[base] = module.ScanFile{Path: filepath.Join(unit, dir, base)}
		}
		for _, g := range config.Generate {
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
	return scanModule(p.Config, func(dir string) map[string]module.ScanFile {
		files := map[string]module.ScanFile{}
		for _, name := range folders[filepath.Dir(planned.resolve(filepath.Join(p.subdir, dir, "x")))] {
			it := planned[name]
			files[filepath.Base(name)] = module.ScanFile{Path: cmp.Or(it.origin, filepath.Join(p.root, name)), Contents: it.contents}
		}
		return files
	})
}

func scanModule(config *stack.Config, list func(dir string) map[string]module.ScanFile) outline {
	scan := module.Scan(list, config.Inputs)
	b := backend{remote: scan.Backend != nil && scan.Backend.Kind != "local", path: defaultState, workspaces: defaultWorkspaces}
	if scan.Backend != nil && !b.remote {
		for name, value := range scan.Backend.Settings {
			b.set(name, value)
		}
	}
	b.configure(config)
	return outline{b, scan.Outside}
}

// configure adds what reaches the backend through -backend-config.
func (b *backend) configure(config *stack.Config) {
	if b.remote = b.remote || slices.Contains(config.Unknown, "remote_state") || config.Backend != nil && config.Backend.Type != "local"; b.remote {
		return
	}
	if config.Backend != nil {
		for name, value := range config.Backend.Config {
			b.set(name, value)
		}
	}
	for _, extra := range config.ExtraArguments {
		for _, flag := range args.In(extra.Arguments).Only("backend-config") {
			if name, value, ok := flag.Assignment(); ok && slices.Contains(extra.Commands, "init") {
				b.set(name, cty.StringVal(value))
			}
		}
	}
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
