package stack

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// droppedComponents returns the folders of the components that stacks have lost
// through a change in a file that they include or read.
func (p *Project) droppedComponents(ctx context.Context, changes *git.Changes) []string {
	mayBeIncluded := func(path string) bool {
		name := filepath.Base(path)
		return filepath.Ext(name) == ".hcl" && name != lang.StackFile && !slices.Contains(p.loader.UnitFiles(), name)
	}
	if !slices.ContainsFunc(changes.Paths, mayBeIncluded) {
		return nil
	}
	earlier := p.loader.Reading(func(path string) ([]byte, error) {
		if _, changed := slices.BinarySearch(changes.Paths, path); !changed {
			return syntax.ReadFile(path)
		}
		if text, existed := changes.Before(ctx, path); existed {
			return text, nil
		}
		return nil, fs.ErrNotExist
	})
	s := search{project: p, tolerant: true}
	_ = s.run(ctx, p.area) // as in foldersBelow
	var dropped []string
	for _, dir := range s.stackDirs {
		path := filepath.Join(dir, lang.StackFile)
		old, oldErr := earlier.Open(path)
		current, err := p.loader.Open(path)
		if oldErr != nil || err != nil || p.isCopied(ctx, dir) || p.originOf(dir) != nil {
			continue
		}
		staying := current.ComponentDirs(ctx)
		dropped = append(dropped, slices.DeleteFunc(old.ComponentDirs(ctx), func(dir string) bool { return slices.Contains(staying, dir) })...)
	}
	return dropped
}

// isInCatalogStack reports whether dir is where a stack file that only runs as a copy would put a component.
func (p *Project) isInCatalogStack(ctx context.Context, dir string) bool {
	stackDir, _, generated := strings.Cut(dir+"/", "/"+lang.StackDir+"/")
	return generated && p.hasStackFile(stackDir) && p.stackPartKind(ctx, folder{dir: stackDir}) != "" && !p.wasGenerated(stackDir)
}

func (p *Project) wasGenerated(stackDir string) bool {
	_, done := p.stacks.generated.peek(stackDir)
	return done
}

// droppedFromNestedStacks returns the folders of the components that generated stacks have lost. Their source, its
// ref, their values or an autoinclude may be the cause, so each that the changes touch is generated as it was.
func (s *Selection) droppedFromNestedStacks(ctx context.Context, k *picker, changes *git.Changes) []string {
	p := s.Project
	changed := &changeSet{project: p, paths: slices.DeleteFunc(slices.Clone(changes.Paths), p.isByproduct)}
	var dropped []string
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(k.stackDirs))) {
		if p.originOf(dir) == nil || !changed.touchesStack(ctx, dir) {
			continue
		}
		before, err := p.componentsBefore(ctx, k.query.ChangedSince, dir)
		if err != nil {
			s.warnings = append(s.warnings, &Problem{Warning: true, Summary: fmt.Sprintf("It cannot be told whether the stack %s has lost units since %s", p.show(dir), k.query.ChangedSince),
				Detail: "As it was then, it cannot be generated: " + err.Error()})
		}
		if now := p.generate(ctx, dir); now.err == nil {
			dropped = append(dropped, slices.DeleteFunc(before, func(old string) bool { return slices.Contains(now.dirs, old) || p.movedTo(ctx, old) != nil })...)
		}
	}
	return dropped
}

// touchesStack reports whether a changed file bears on which components a generated stack has.
func (c *changeSet) touchesStack(ctx context.Context, dir string) bool {
	origins := []*origin{c.project.originOf(dir)}
	if own := c.project.generate(ctx, dir).dirs; len(own) > 0 {
		origins = append(origins, c.project.originOf(own[0])) // it has what the stack's own file read
	}
	for _, o := range origins {
		for ; o != nil; o = o.parent {
			if c.consulted(o.stack) != "" || o.source != "" && c.project.hasStackFile(o.source) && c.atOrBelow(o.source) != "" {
				return true
			}
		}
	}
	return false
}

// componentsBefore returns the folders of the components that the stack in dir had at the merge base with ref.
func (p *Project) componentsBefore(ctx context.Context, ref, dir string) ([]string, error) {
	base, err := p.baseOf(ctx, ref)
	if err != nil {
		return nil, err
	}
	past, err := p.at(ctx, base)
	if err != nil {
		return nil, err
	}
	then := past.history.prefix + dir
	if err := past.generateAround(ctx, then); err != nil || !exists(filepath.Join(then, lang.StackFile)) {
		return nil, err
	}
	generated := past.generate(ctx, then)
	var dirs []string
	for _, component := range generated.dirs {
		dirs = append(dirs, past.history.real(component))
	}
	return dirs, generated.err
}
