package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"github.com/stackrun/stackrun/stack/args"
	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/module"
)

// A staticConfig is a unit's configuration and module, as far as the files tell. It is large, so it is made anew for each use.
type staticConfig struct {
	*lang.Inspection
	unit *Unit
	// module is nil if it is remote or cannot be read.
	module *module.Module
	// root is the folder or the archive that the module is read from: its local source, or a download.
	root string
	// fetchChild, if set, finds the modules that it calls by an address.
	fetchChild func(module.RemoteCall) string
	// children maps the folders that fetchChild has downloaded to their addresses.
	children *sync.Map
	// allCode says that the module will have no .tf files but these: none is generated from unknown
	// values, and no hook or copy rule can add or remove one. whole says the same of all other files too.
	allCode, whole bool
	faults         Problems
	// withheld are the command line's values of -backend-config that the unit does not get.
	withheld args.Flags
	// fetched says that the module is read from a download. What is withheld stays as it was without it.
	fetched bool
}

func (u *Unit) staticConfig(ctx context.Context) *staticConfig {
	p := u.project
	in := &staticConfig{unit: u, Inspection: &lang.Inspection{Config: p.loader.PlainConfig(u.Dir)}}
	if !u.Plain {
		if file, err := u.open(ctx); err != nil {
			in.Err = err
		} else {
			u.declaredEdges(ctx)
			in.Inspection = file.Inspect(ctx)
		}
	}
	in.root = in.Config.Source.Dir
	if in.faults = p.problems(u.Path, in.Err); in.root != "" && !in.isUnknown("terraform.source") {
		in.readModule()
	}
	in.faults = append(in.faults, in.argumentFileFaults()...)
	return in
}

func (in *staticConfig) isUnknown(prefixes ...string) bool {
	return slices.ContainsFunc(in.Config.Unknown, func(name string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
}

func (in *staticConfig) sourceDir() string {
	return filepath.Join(in.root, in.Config.Source.Subdir)
}

// workingDir is where the engine will run; "" if that is not known.
func (in *staticConfig) workingDir() string {
	if in.unit.Plain {
		return in.unit.Dir
	}
	if in.Err != nil || in.isUnknown("terraform.source", "download_dir") {
		return ""
	}
	dir, _ := lang.WorkingDir(in.unit.Dir, in.Config.DownloadDir, in.Config.Source) // "" for an address that the run will refuse
	return dir
}

// dataDir is where init installs the modules that the unit calls; "" if that is not known.
func (in *staticConfig) dataDir() string {
	dir := in.workingDir()
	if dir == "" {
		return ""
	}
	return glob.Literal(dir, cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform")).Base
}

func (in *staticConfig) readModule() {
	u, p, config := in.unit, in.unit.project, in.Config
	in.allCode = in.Err == nil && !in.hooksMayWrite(func(file string) bool { return isModuleFile(filepath.Base(file)) }) &&
		!config.Impure && len(config.ExcludeFromCopy) == 0 && !in.isUnknown("generate.", "exclude_from_copy")
	source := module.Source{Dirs: slices.Compact([]string{in.sourceDir(), u.Dir}), Generated: map[string][]byte{}, Tofu: p.mayBeTofu(config.Engine)}
	if in.fetchChild != nil {
		source.Fetch, source.DataDir = in.fetchChild, in.dataDir()
	}
	for _, g := range config.Generate {
		present := slices.ContainsFunc(source.Dirs, func(dir string) bool { return exists(filepath.Join(dir, g.Path)) })
		switch {
		case g.Disable:
			in.allCode = in.allCode && (!present || g.IfDisabled == "skip")
		case filepath.IsAbs(g.Path):
			in.allCode = false
		case !present || g.IfExists != "skip":
			source.Generated[path.Clean(g.Path)] = []byte(g.Contents)
		}
	}
	in.whole = in.allCode && !in.hooksMayWrite(anyFile)
	if exists(in.root) && !isDir(in.root) {
		return // an archive
	}
	var err error
	if !isDir(in.sourceDir()) {
		if !in.hooksMayWrite(anyFile) && !config.Impure {
			in.faults = append(in.faults, p.problem(u.Path, in.SourceAt, fmt.Sprintf("The source %s does not exist", p.show(in.sourceDir())), "The path starts at the unit's folder."))
		}
		return
	}
	in.module, err = module.Load(source)
	diags, inFile := errors.AsType[hcl.Diagnostics](err)
	switch {
	case err == nil || !in.whole:
	case inFile:
		in.faults = append(in.faults, p.problems(u.Path, lang.FromDiagnostics(diags[:1], hcl.Range{Filename: u.Dir}))...)
	case errors.Is(err, module.ErrNoModule):
		in.faults = append(in.faults, p.problem(u.Path, cmp.Or(in.SourceAt, Position{File: p.show(u.File)}), "The unit has no .tf files",
			"Set terraform.source, or put the module in the unit's folder. If the file only holds settings for other units, rename it to root.hcl."))
	default:
		in.faults = append(in.faults, p.problems(u.Path, err)...)
	}
}

// staticFacts is the little that is kept of a unit's staticConfig.
type staticFacts struct {
	faults Problems
	// outputs are the declared ones, if hasModule; others may come unless allCode.
	outputs            []string
	hasModule, allCode bool
	lacks              []string // of the meta-targets in stackrun.hcl
	mocks              map[string]mockNames
	excludable         bool
	runsPrograms       bool

	state    backend.Answer
	stateAt  Position
	withheld args.Flags
}

// mockNames is a dependency's mocks without their values.
type mockNames struct {
	outputs []string
	onApply bool
}

func (u *Unit) staticFacts(ctx context.Context) *staticFacts {
	return u.facts.get(func() *staticFacts { return u.staticConfig(ctx).facts(ctx) })
}

func (in *staticConfig) facts(ctx context.Context) *staticFacts {
	s := &staticFacts{faults: in.faults, hasModule: in.module != nil, allCode: in.allCode, excludable: in.Excludable, runsPrograms: in.Config.Impure,
		mocks: map[string]mockNames{}, withheld: in.withheld}
	for name, mocks := range in.Mocks {
		if mocks.Values != nil {
			s.mocks[name] = mockNames{slices.Collect(maps.Keys(mocks.Values)), slices.Contains(mocks.Commands, "apply")}
		}
	}
	in.locateState(ctx, s)
	if in.module == nil {
		return s
	}
	s.outputs = in.module.Outputs()
	for _, rule := range in.unit.project.rules {
		for _, address := range rule.MetaTargets {
			if in.allCode && !in.module.Has(address) {
				s.lacks = append(s.lacks, address)
			}
		}
	}
	return s
}

func (s *staticFacts) mayHave(address string) bool { return !slices.Contains(s.lacks, address) }
