package stack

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

	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/mirror"
)

// maxStackDepth is how deep stack files may generate other stack files.
const maxStackDepth = 16

// stacks holds what the stack files of a project have generated.
type stacks struct {
	generated memo[string, generation] // by the stack file's folder
	hasFile   memo[string, bool]
	sources   lazy[map[string]bool] // the local folders that are copied
	origins   sync.Map              // a component's folder -> *origin
}

type generation struct {
	components []lang.Component
	dirs       []string
	err        error
}

// An origin is what a generated folder was made from.
type origin struct {
	dir    string
	source string // the folder that was copied; "" if it was downloaded
	// stack is what the stack file consulted, itself included.
	stack  lang.Footprint
	parent *origin // of the stack file, if that is generated too
	depth  int
}

// originOf returns the origin of the innermost generated folder that holds path, or nil.
func (p *Project) originOf(path string) *origin {
	for dir := range upward(path) {
		if found, ok := p.stacks.origins.Load(dir); ok {
			return found.(*origin)
		}
	}
	return nil
}

func (p *Project) hasStackFile(dir string) bool {
	return p.stacks.hasFile.get(dir, func() bool { return exists(filepath.Join(dir, lang.StackFile)) })
}

// generateAround writes out the stacks above dir that put something in or around it, the outermost first.
func (p *Project) generateAround(ctx context.Context, dir string) error {
	for _, above := range slices.Backward(slices.Collect(upward(dir))[1:]) {
		if !p.hasStackFile(above) || !p.mayGenerate(ctx, above, dir) {
			continue
		}
		if err := p.generate(ctx, above).err; err != nil {
			return err
		}
	}
	return nil
}

func (p *Project) mayGenerate(ctx context.Context, stackDir, dir string) bool {
	if _, inside := glob.Within(filepath.Join(stackDir, lang.StackDir), dir); inside {
		return true
	}
	file, err := p.loader.Open(filepath.Join(stackDir, lang.StackFile))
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
func (p *Project) isAbandoned(ctx context.Context, dir string) bool {
	at := strings.LastIndex(dir+"/", "/"+lang.StackDir+"/")
	if at < 0 {
		return false
	}
	stackDir := filepath.Clean(dir[:at+1])
	return p.hasStackFile(stackDir) && !overlaps(p.generate(ctx, stackDir).dirs, dir)
}

// generate writes out the components of the stack file in dir, once.
func (p *Project) generate(ctx context.Context, dir string) generation {
	return p.stacks.generated.get(dir, func() generation {
		components, err := p.writeStack(ctx, dir)
		g := generation{components: components, err: p.explain("", err)}
		for _, c := range components {
			g.dirs = append(g.dirs, c.Dir)
		}
		return g
	})
}

func (p *Project) writeStack(ctx context.Context, dir string) ([]lang.Component, error) {
	file, err := p.loader.Open(filepath.Join(dir, lang.StackFile))
	if err != nil {
		return nil, err
	}
	if f, _ := p.readFolder(dir); f.unitFile != "" {
		return nil, &lang.Error{Range: hcl.Range{Filename: f.unitFile}, Summary: "The folder is both a unit and a stack",
			Detail: "Move this file or " + lang.StackFile + " to another folder."}
	}
	components, footprint, err := file.Components(ctx)
	if err != nil {
		return nil, err
	}
	parent, depth := p.originOf(dir), 1
	if parent != nil {
		depth += parent.depth
	}
	for _, c := range components {
		if depth > maxStackDepth {
			return nil, &lang.Error{Range: c.At, Summary: "Stacks are nested too deeply",
				Detail: fmt.Sprintf("The limit is %d levels. Look for a stack that has itself as a source.", maxStackDepth)}
		}
		if err := p.writeComponent(ctx, c); err != nil {
			return nil, &lang.Error{Range: c.At, Summary: fmt.Sprintf("%q cannot be generated", c.Name), Detail: "Cause: " + err.Error() + "."}
		}
		o := &origin{dir: c.Dir, stack: footprint, parent: parent, depth: depth}
		if c.Source.Remote == "" {
			o.source = filepath.Join(c.Source.Dir, c.Source.Subdir)
		}
		p.stacks.origins.Store(c.Dir, o)
	}
	return components, nil
}

func (p *Project) fetchComponent(ctx context.Context, remote string) (string, error) {
	p.fetcher.Remember(remote) // update_source_with_cas writes the address without its credentials
	return p.inTime(ctx, func(ctx context.Context) (string, error) { return p.Fetch(ctx, remote) })
}

func (p *Project) writeComponent(ctx context.Context, c lang.Component) error {
	from := c.Source.Dir
	if c.Source.Remote != "" {
		var err error
		if from, err = p.fetchComponent(ctx, c.Source.Remote); err != nil {
			return err
		}
		if !filepath.IsLocal(filepath.Join(".", c.Source.Subdir)) {
			return fmt.Errorf("the folder %q after // lies outside the source", c.Source.Subdir)
		}
	}
	from = filepath.Join(from, c.Source.Subdir)
	if !isDir(from) {
		return fmt.Errorf("its source, %s, is not a folder. The path starts at the folder of the stack file", p.show(from))
	}
	if f, err := p.readFolder(from); err != nil {
		return err
	} else if c.Validate && c.IsStack && !f.hasStack {
		return fmt.Errorf("its source has no %s. Correct the source, or set no_validation = true", lang.StackFile)
	} else if c.Validate && !c.IsStack && f.unitFile == "" {
		return errors.New("its source has no terragrunt.hcl. Correct the source, or set no_validation = true")
	}
	given, err := p.loader.Give(c, from)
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
