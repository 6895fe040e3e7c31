// Package propose suggests the unit blocks of a first stackrun.hcl. It looks around each plain
// root module for the backend files, variable files and workspaces that scripts are likely to pass it,
// and joins siblings that agree under one glob.
package propose

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lazy"
	"github.com/stackrun/stackrun/stack/internal/unit"
	"github.com/stackrun/stackrun/stack/module"
)

// A Block is a unit block that the files of plain root modules suggest.
// Each list holds alternatives, the nearest first. Paths start at [Project.Root].
type Block struct {
	// Label is the block's glob.
	Label                               string
	BackendConfig, VarFiles, Workspaces []string
	// PassedOver says that the folders are no units without the block.
	PassedOver bool
}

// Blocks looks around the project's plain root modules for what scripts are likely to pass them.
func Blocks(ctx context.Context, project *stack.Project) []Block {
	p := project.History().Project
	units := p.AllEntries(ctx)
	var plain, others []string
	modulesIn := map[string]int{}
	for _, f := range p.FoldersBelow(ctx, p.Root) {
		modulesIn[filepath.Dir(f.Dir)]++
		if u := p.EntryIn(ctx, f); u == nil {
			others = append(others, f.Dir)
		} else if u.Plain {
			plain = append(plain, f.Dir)
		}
	}
	passedOver := slices.DeleteFunc(p.RootModulesAmong(ctx, others, units), p.IsSample)
	finder := &argumentFinder{project: p}
	siblings := map[string][]Block{}
	for _, dir := range slices.Concat(plain, passedOver) {
		proposal := finder.propose(dir)
		proposal.PassedOver = slices.Contains(passedOver, dir)
		if proposal.PassedOver || len(proposal.BackendConfig)+len(proposal.VarFiles)+len(proposal.Workspaces) > 0 {
			siblings[filepath.Dir(dir)] = append(siblings[filepath.Dir(dir)], proposal)
		}
	}
	var proposals []Block
	for _, parent := range slices.Sorted(maps.Keys(siblings)) {
		group := siblings[parent]
		if len(group) > 1 && len(group) == modulesIn[parent] && !slices.ContainsFunc(group, group[0].differsFrom) {
			group = group[:1]
			group[0].Label = filepath.Join(p.Label(parent), "*")
		}
		proposals = append(proposals, group...)
	}
	return proposals
}

func (a Block) differsFrom(b Block) bool {
	return a.PassedOver != b.PassedOver || !slices.Equal(a.BackendConfig, b.BackendConfig) ||
		!slices.Equal(a.VarFiles, b.VarFiles) || !slices.Equal(a.Workspaces, b.Workspaces)
}

// An argumentFile is a file of settings that the engine does not load unasked.
type argumentFile struct {
	path       string // from the root
	names      []string
	forBackend bool
}

type argumentFinder struct {
	project *unit.Project
	near    lazy.Map[string, []argumentFile]
}

func (a *argumentFinder) propose(dir string) Block {
	p := a.project
	proposal := Block{Label: p.Label(dir), Workspaces: workspacesIn(dir)}
	mod, err := p.ModuleIn(dir)
	if err != nil {
		return proposal
	}
	for folder := range disk.Upward(dir) {
		if _, inProject := glob.Within(p.Root, folder); !inProject {
			break
		}
		for _, file := range a.near.Get(folder, func() []argumentFile { return a.filesBelow(folder, 2) }) {
			if file.forBackend && file.completes(mod.Backend(nil)) && !slices.Contains(proposal.BackendConfig, file.path) {
				proposal.BackendConfig = append(proposal.BackendConfig, file.path)
			}
			if !file.forBackend && file.setsVariableOf(mod) && !slices.Contains(proposal.VarFiles, file.path) {
				proposal.VarFiles = append(proposal.VarFiles, file.path)
			}
		}
	}
	return proposal
}

// completes reports whether the file sets something that the backend block leaves out.
func (f argumentFile) completes(backend *module.Backend) bool {
	return backend != nil && backend.Kind != "cloud" && slices.ContainsFunc(f.names, func(name string) bool {
		_, written := backend.Settings[name]
		return !written
	})
}

func (f argumentFile) setsVariableOf(mod *module.Module) bool {
	return slices.ContainsFunc(mod.Variables(), func(v *module.Variable) bool { return slices.Contains(f.names, v.Name) })
}

// filesBelow lists the files in dir, and in the folders down to a depth that hold no module or unit.
func (a *argumentFinder) filesBelow(dir string, depth int) []argumentFile {
	p := a.project
	var own, deeper []argumentFile
	entries, _ := os.ReadDir(dir) // one that cannot be read suggests nothing
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !entry.IsDir() {
			own = append(own, a.read(path)...)
		} else if depth > 0 && !strings.HasPrefix(entry.Name(), ".") {
			if f, _ := p.ReadFolder(path); !f.HasModule && f.UnitFile == "" {
				deeper = append(deeper, a.filesBelow(path, depth-1)...)
			}
		}
	}
	return append(own, deeper...)
}

// read returns the file at path if it is one for -backend-config or -var-file.
func (a *argumentFinder) read(path string) []argumentFile {
	name := strings.TrimSuffix(filepath.Base(path), ".json")
	extension := filepath.Ext(name)
	mentionsBackend := strings.Contains(name, "backend") || strings.Contains(filepath.Base(filepath.Dir(path)), "backend")
	forBackend := extension == ".tfbackend" || mentionsBackend && slices.Contains([]string{".hcl", ".conf", ".config", ".cfg", ".tfvars"}, extension)
	if !forBackend && (extension != ".tfvars" || strings.HasSuffix(name, ".auto.tfvars")) {
		return nil
	}
	if f, _ := a.project.ReadFolder(filepath.Dir(path)); name == "terraform.tfvars" && f.HasModule {
		return nil
	}
	values, err := module.FileValues(path)
	if err != nil {
		return nil
	}
	fromRoot, _ := glob.Within(a.project.Root, path)
	return []argumentFile{{fromRoot, slices.Collect(maps.Keys(values)), forBackend}}
}

// workspacesIn lists the selected workspace of a root module, and then those with a local state.
func workspacesIn(dir string) []string {
	names := []string{backend.SelectedWorkspace(filepath.Join(dir, ".terraform"))}
	entries, _ := os.ReadDir(filepath.Join(dir, "terraform.tfstate.d")) // most roots have none
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != names[0] {
			names = append(names, entry.Name())
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" || name == "default" })
}
