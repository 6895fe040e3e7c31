// Package stack loads a project: its units, the edges and layers that order
// them, and each unit's configuration. It never starts an engine.
//
// [Open] finds the project, and [Project.Select] loads the units that a
// [Query] asks for and nothing that they do not need. The resulting [Selection]
// gives their order and their static faults, and [Unit.Evaluate] gives what it
// takes to run one.
package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/mattn/go-shellwords"

	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/source"
	"github.com/stackrun/stackrun/stack/terragrunt"
)

// A Project is a tree of units, seen from a working directory. It reads each
// file once, so open it anew to see changes, or after a cancelled call. It is safe for concurrent use.
type Project struct {
	// Root is the project's top folder, and Dir the working directory. Both are absolute.
	Root, Dir string
	// File is the absolute path of stackrun.hcl; "" if there is none.
	File string
	// Engine is the engine that stackrun.hcl asks for, or "".
	Engine           string
	InferMetaTargets bool
	// Features is [Options.Features].
	Features map[string]string
	// Credentials is the command that prints credentials, if there is one.
	Credentials []string
	// CredentialsPerUnit says that the command runs in each unit's folder.
	CredentialsPerUnit bool
	// Moves are the moved blocks of stackrun.hcl, in the file's order.
	Moves []Move

	options  Options
	policies []settings.Policy
	loader   *lang.Loader
	fetcher  *source.Fetcher
	fetching atomic.Pointer[Fetching]
	rules    []settings.Rule
	layers   *layering
	// area is where the units that matter to this one's may be. Where nothing
	// marks the root, it is the whole checkout.
	area string

	loading sync.Mutex // held while edges are added or dropped
	units   memo[string, *Unit]
	stacks  stacks
	plain   plainModules
	history history
	// What is found by looking at the whole area.
	everything lazy[[]*Unit]
	included   lazy[map[string][]string]
	awaited    lazy[map[string]bool]
	states     lazy[*stateIndex]
	catalogs   memo[string, bool]
	stateUses  memo[string, stateUse] // by a source's folder
	// unread holds the units with a remote module that could not be searched for remote states, and the cause.
	unread sync.Map
	// stateIsRead holds the folders that are no units, but whose local state a unit reads.
	stateIsRead sync.Map
	// named holds the units that the first query names, for which the command line's arguments are meant.
	named atomic.Pointer[[]*Unit]
	// resolvedPaths holds paths without their links, and aliases the dependencies that lead through one.
	resolvedPaths memo[string, string]
	aliases       sync.Map
	// nearby holds, by folder, the paths to suggest for one that does not exist.
	nearby memo[string, []string]
	// onlyTerraform says that terraform is on PATH and tofu is not.
	onlyTerraform lazy[bool]
	// selectable is the units and the folders above them, to suggest for a selector.
	selectable lazy[[]string]
}

// Open finds the project around the working directory dir, and reads stackrun.hcl.
// It loads no unit.
func Open(dir string, options Options) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if !isDir(dir) {
		return nil, fmt.Errorf("%s is not a folder", dir)
	}
	loader, err := lang.NewLoader(dir, options.Features)
	if err != nil {
		return nil, err
	}
	p := &Project{Dir: dir, Features: options.Features, options: options, loader: loader, fetcher: source.NewFetcher()}
	p.fetching.Store(&Fetching{})
	p.findRoot()
	s := settings.Default()
	if p.File != "" {
		if s, err = settings.Read(p.Root); err != nil {
			return nil, p.explain("", err)
		}
	}
	p.Engine, p.InferMetaTargets, p.Credentials = s.Engine, s.InferMetaTargets, s.Credentials
	p.rules, p.layers = s.Rules, newLayering(p.Root, s.Layers)
	p.fetcher.Engine = cmp.Or(options.Engine, terragrunt.Variable("TG_TF_PATH", "TERRAGRUNT_TFPATH"), s.Engine)
	p.policies, p.Moves = s.Policies, p.movesOf(s.Moves)
	if command := terragrunt.Variable("TG_AUTH_PROVIDER_CMD", "TERRAGRUNT_AUTH_PROVIDER_CMD"); command != "" && len(p.Credentials) == 0 {
		if p.Credentials, err = shellwords.Parse(command); err != nil {
			return nil, fmt.Errorf("TG_AUTH_PROVIDER_CMD is not a command: %w. Close its quotes", err)
		}
		p.CredentialsPerUnit = true
	}
	return p, nil
}

func (p *Project) findRoot() {
	checkout := p.loader.RepoRoot(p.Dir)
	for dir := range upward(p.Dir) {
		if file := filepath.Join(dir, settings.FileName); exists(file) {
			p.Root, p.area, p.File = dir, dir, file
			return
		}
	}
	for dir := range upward(p.Dir) {
		if hasDefaultLayers(dir) {
			p.Root, p.area = dir, dir
			return
		}
		if checkout == "" || dir == checkout {
			break
		}
	}
	p.Root, p.area = p.Dir, cmp.Or(checkout, p.Dir)
}

// Fetch returns a folder with the files of a [Source.Remote], downloaded once
// for the project. The caller must not change it.
func (p *Project) Fetch(ctx context.Context, remote string) (string, error) {
	return p.fetcher.Fetch(ctx, remote)
}

// Close removes what [Project.Fetch] has downloaded.
func (p *Project) Close() error { return errors.Join(p.fetcher.Close(), p.history.close()) }

// show returns an absolute path as users read and type it.
func (p *Project) show(path string) string {
	if relative, err := filepath.Rel(p.Dir, path); err == nil {
		return relative
	}
	return path
}

// upward yields dir and each folder above it.
func upward(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(dir) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
