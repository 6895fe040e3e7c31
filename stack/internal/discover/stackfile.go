package discover

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/lazy"
	"github.com/stackrun/stackrun/stack/internal/mirror"
)

// maxStackDepth is how deep stack files may generate other stack files.
const maxStackDepth = 16

// stacks holds what the stack files of a project have generated.
type stacks struct {
	generated lazy.Map[string, generation] // by the stack file's folder
	hasFile   lazy.Map[string, bool]
	sources   lazy.Value[map[string]bool] // the local folders that are copied
	origins   sync.Map                    // a component's folder -> *Origin
}

type generation struct {
	Components []lang.Component
	Dirs       []string
	Err        error
}

// An Origin is what a generated folder was made from.
type Origin struct {
	dir    string
	Source string // the folder that was copied; "" if it was downloaded
	// Stack is what the stack file consulted, itself included.
	Stack  lang.Footprint
	Parent *Origin // of the stack file, if that is generated too
	depth  int
}

// OriginOf returns the origin of the innermost generated folder that holds path, or nil.
func (t *Tree) OriginOf(path string) *Origin {
	for dir := range disk.Upward(path) {
		if found, ok := t.stacks.origins.Load(dir); ok {
			return found.(*Origin)
		}
	}
	return nil
}

func (t *Tree) HasStackFile(dir string) bool {
	return t.stacks.hasFile.Get(dir, func() bool { return disk.Exists(filepath.Join(dir, lang.StackFile)) })
}

// GenerateAround writes out the stacks above dir that put something in or around it, the outermost first.
func (t *Tree) GenerateAround(ctx context.Context, dir string) error {
	for _, above := range slices.Backward(slices.Collect(disk.Upward(dir))[1:]) {
		if !t.HasStackFile(above) || !t.mayGenerate(ctx, above, dir) {
			continue
		}
		if err := t.Generate(ctx, above).Err; err != nil {
			return err
		}
	}
	return nil
}

func (t *Tree) mayGenerate(ctx context.Context, stackDir, dir string) bool {
	if _, inside := glob.Within(filepath.Join(stackDir, lang.StackDir), dir); inside {
		return true
	}
	file, err := t.Lang.Open(filepath.Join(stackDir, lang.StackFile))
	return err == nil && overlaps(file.ComponentDirs(ctx), dir)
}

// overlaps reports whether dir is, holds or lies in one of dirs.
func overlaps(dirs []string, dir string) bool {
	return slices.ContainsFunc(dirs, func(other string) bool {
		_, inside := glob.Within(other, dir)
		_, around := glob.Within(dir, other)
		return inside || around
	})
}

// isAbandoned reports whether dir is left from a component that its stack file no longer has.
func (t *Tree) isAbandoned(ctx context.Context, dir string) bool {
	at := strings.LastIndex(dir+"/", "/"+lang.StackDir+"/")
	if at < 0 {
		return false
	}
	stackDir := filepath.Clean(dir[:at+1])
	return t.HasStackFile(stackDir) && !overlaps(t.Generate(ctx, stackDir).Dirs, dir)
}

// Generate writes out the components of the stack file in dir, once.
func (t *Tree) Generate(ctx context.Context, dir string) generation {
	return t.stacks.generated.Get(dir, func() generation {
		components, err := t.writeStack(ctx, dir)
		g := generation{Components: components, Err: t.Explain("", err)}
		for _, c := range components {
			g.Dirs = append(g.Dirs, c.Dir)
		}
		return g
	})
}

func (t *Tree) writeStack(ctx context.Context, dir string) ([]lang.Component, error) {
	file, err := t.Lang.Open(filepath.Join(dir, lang.StackFile))
	if err != nil {
		return nil, err
	}
	if f, _ := t.ReadFolder(dir); f.UnitFile != "" {
		return nil, &lang.Error{Range: hcl.Range{Filename: f.UnitFile}, Summary: "The folder is both a unit and a stack",
			Detail: "Move this file or " + lang.StackFile + " to another folder."}
	}
	components, footprint, err := file.Components(ctx)
	if err != nil {
		return nil, err
	}
	parent, depth := t.OriginOf(dir), 1
	if parent != nil {
		depth += parent.depth
	}
	for _, c := range components {
		if depth > maxStackDepth {
			return nil, &lang.Error{Range: c.At, Summary: "Stacks are nested too deeply",
				Detail: fmt.Sprintf("The limit is %d levels. Look for a stack that has itself as a source.", maxStackDepth)}
		}
		if err := t.writeComponent(ctx, c); err != nil {
			return nil, &lang.Error{Range: c.At, Summary: fmt.Sprintf("%q cannot be generated", c.Name), Detail: "Cause: " + err.Error() + "."}
		}
		o := &Origin{dir: c.Dir, Stack: footprint, Parent: parent, depth: depth}
		if c.Source.Remote == "" {
			o.Source = filepath.Join(c.Source.Dir, c.Source.Subdir)
		}
		t.stacks.origins.Store(c.Dir, o)
	}
	return components, nil
}

func (t *Tree) fetchComponent(ctx context.Context, remote string) (string, error) {
	t.Fetcher.Remember(remote) // update_source_with_cas writes the address without its credentials
	return t.InTime(ctx, func(ctx context.Context) (string, error) { return t.Fetcher.Fetch(ctx, remote) })
}

func (t *Tree) writeComponent(ctx context.Context, c lang.Component) error {
	from := c.Source.Dir
	if c.Source.Remote != "" {
		var err error
		if from, err = t.fetchComponent(ctx, c.Source.Remote); err != nil {
			return err
		}
		if !filepath.IsLocal(filepath.Join(".", c.Source.Subdir)) {
			return fmt.Errorf("the folder %q after // lies outside the source", c.Source.Subdir)
		}
	}
	from = filepath.Join(from, c.Source.Subdir)
	if !disk.IsDir(from) {
		return fmt.Errorf("its source, %s, is not a folder. The path starts at the folder of the stack file", t.Show(from))
	}
	if f, err := t.ReadFolder(from); err != nil {
		return err
	} else if c.Validate && c.IsStack && !f.hasStack {
		return fmt.Errorf("its source has no %s. Correct the source, or set no_validation = true", lang.StackFile)
	} else if c.Validate && !c.IsStack && f.UnitFile == "" {
		return errors.New("its source has no terragrunt.hcl. Correct the source, or set no_validation = true")
	}
	given, err := t.Lang.Give(c, from)
	if err != nil {
		return err
	}
	extra := map[string]mirror.File{}
	for name, file := range given {
		mode := fs.FileMode(0o644)
		if file.Secret {
			mode = 0o600
		}
		extra[name] = mirror.File{Data: file.Text, Mode: mode}
	}
	return mirror.Sync(from, c.Dir, extra)
}

// WasGenerated reports whether the stack file in dir has been written out, or has failed to be.
func (t *Tree) WasGenerated(dir string) bool {
	_, done := t.stacks.generated.Peek(dir)
	return done
}
