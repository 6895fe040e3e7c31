// Package discover finds the folders of a project that are units.
//
// A [Tree] is opened at a working directory, and finds the project's root and its settings. A [Search]
// walks folders, and writes out each stack file that it meets, since that makes more. A folder with
// a unit file, or with a root module (plain.go), becomes an [Entry], whose file is parsed once.
//
// Some unit files only serve to make other units: a parent that others include (included.go), or
// a catalog's entry, a template or scaffolding (template.go). Telling those apart is a guess, so
// each is handed to the caller as a [Part] to be named, and an empty unit block overrules it.
// The package reads a file's dependencies as paths, and knows nothing of edges, states or git.
package discover

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/layering"
	"github.com/stackrun/stackrun/stack/internal/lazy"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/source"
	"github.com/stackrun/stackrun/stack/terragrunt"
)

// A Tree is the folders of a project, seen from a working directory. It reads each
// file once, and is safe for concurrent use.
type Tree struct {
	diag.Reporter
	// Root is the project's absolute top folder.
	Root string
	// Area is where the units that matter to the project's own may be. Where nothing
	// marks the root, it is the whole checkout.
	Area string
	// File is the absolute path of stackrun.hcl; "" if there is none.
	File string
	// Settings is what that file says, or the defaults.
	Settings settings.Settings
	Layers   *layering.Set
	Fetcher  *source.Fetcher

	askedEngine  string       // by the command line or TG_TF_PATH
	fetchTimeout atomic.Int64 // a time.Duration
	entries      lazy.Map[string, *Entry]
	stacks       stacks
	plain        plainModules
	catalogs     lazy.Map[string, bool]   // by folder
	atmos        lazy.Map[string, string] // by folder
	// What is found by looking at the whole area.
	everything lazy.Value[[]*Entry]
	included   lazy.Value[map[string][]string]
	awaited    lazy.Value[map[string]bool]
	// stateIsRead holds the folders that are no units, but whose local state a unit reads.
	stateIsRead sync.Map
	// nearby holds, by folder, the paths to suggest for one that does not exist.
	nearby lazy.Map[string, []string]
	// selectable is the units and the folders above them, to suggest for a selector.
	selectable lazy.Value[[]string]
	// onlyTerraform says that terraform is on PATH and tofu is not.
	onlyTerraform lazy.Value[bool]
}

// Open finds the project around the working directory dir, and reads stackrun.hcl.
// features and engine are what the command line asks for.
func Open(dir string, features map[string]string, engine string) (*Tree, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if !disk.IsDir(dir) {
		return nil, fmt.Errorf("%s is not a folder", dir)
	}
	loader, err := lang.NewLoader(dir, features)
	if err != nil {
		return nil, err
	}
	engine = cmp.Or(engine, terragrunt.Variable("TG_TF_PATH", "TERRAGRUNT_TFPATH"))
	t := &Tree{Reporter: diag.Reporter{Dir: dir, Lang: loader}, Settings: *settings.Default(), askedEngine: engine, Fetcher: source.NewFetcher()}
	t.findRoot()
	if t.File != "" {
		read, err := settings.Read(t.Root)
		if err != nil {
			return nil, t.Explain("", err)
		}
		t.Settings = *read
	}
	t.Layers = layering.New(t.Root, t.Settings.Layers)
	t.Fetcher.Engine = cmp.Or(engine, t.Settings.Engine)
	return t, nil
}

func (t *Tree) findRoot() {
	checkout := t.Lang.RepoRoot(t.Dir)
	for dir := range disk.Upward(t.Dir) {
		if file := filepath.Join(dir, settings.FileName); disk.Exists(file) {
			t.Root, t.Area, t.File = dir, dir, file
			return
		}
	}
	for dir := range disk.Upward(t.Dir) {
		if layering.HasDefaults(dir) {
			t.Root, t.Area = dir, dir
			return
		}
		if checkout == "" || dir == checkout {
			break
		}
	}
	t.Root, t.Area = t.Dir, cmp.Or(checkout, t.Dir)
}

// LimitFetches bounds each download that comes before any unit's turn. 0 means no limit.
func (t *Tree) LimitFetches(limit time.Duration) { t.fetchTimeout.Store(int64(limit)) }

// InTime gives a download the project's timeout.
func (t *Tree) InTime(ctx context.Context, fetch func(context.Context) (string, error)) (string, error) {
	limit := time.Duration(t.fetchTimeout.Load())
	if limit <= 0 {
		return fetch(ctx)
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	dir, err := fetch(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return "", fmt.Errorf("fetching its source timed out after %s. Check the server, or raise --timeout", limit)
	}
	return dir, err
}
