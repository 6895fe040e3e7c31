package discover

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/nearest"
)

// Pattern reads a selector. What exists is taken literally, brackets and all.
func (t *Tree) Pattern(selector string) (glob.Pattern, error) {
	if literal := glob.Literal(t.Dir, selector); selector != "" && disk.Exists(literal.Base) {
		if slices.Contains(t.Lang.UnitFiles(), filepath.Base(literal.Base)) && !disk.IsDir(literal.Base) {
			literal.Base = filepath.Dir(literal.Base)
		}
		return literal, nil
	}
	pattern, err := glob.Parse(t.Dir, selector)
	if err != nil {
		return pattern, &diag.Problem{Summary: fmt.Sprintf("Invalid selector %.80q: %v", selector, err), Detail: `Give a folder, or a glob such as "env/*/dns".`}
	}
	return pattern, nil
}

// Patterns reads several selectors.
func (t *Tree) Patterns(selectors []string) ([]glob.Pattern, error) {
	var patterns []glob.Pattern
	for _, selector := range selectors {
		pattern, err := t.Pattern(selector)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

func (t *Tree) MatchesAnything(ctx context.Context, pattern glob.Pattern) bool {
	if _, ok := pattern.Instances(); ok {
		if found, _ := (&Search{Tree: t, Tolerant: true}).EntriesMatching(ctx, pattern); len(found) > 0 { // it is tolerant
			return true
		}
	}
	return pattern.IsLiteral() && disk.Exists(pattern.Base) ||
		slices.ContainsFunc(t.FoldersBelow(ctx, pattern.Base), func(f Folder) bool { return pattern.Covers(f.Dir) })
}

const PlainAdvice = "A folder of .tf files is a unit if it has a terragrunt.hcl, which may be empty, or if a unit block in stackrun.hcl names it. " +
	"In a tree without unit files, a backend block is enough."

// ExplainNoMatch explains a selector that matches no unit, and suggests one that does. flag is what precedes it on the command line.
func (t *Tree) ExplainNoMatch(ctx context.Context, selector, flag string) *diag.Problem {
	path := disk.Abs(t.Dir, selector)
	if disk.IsDir(path) {
		for _, f := range append(t.FoldersBelow(ctx, path), Folder{Dir: path}) {
			if err := t.RefuseAtmos(f.Dir); err != nil {
				return t.Problems("", err)[0]
			}
		}
		problem := &diag.Problem{Summary: fmt.Sprintf("There is no unit in or below %q", selector), Detail: PlainAdvice}
		if path == t.Dir {
			problem.Summary = "There is no unit in or below the working directory"
		}
		return problem
	}
	folders := t.selectable.Get(func() []string {
		var folders []string
		for _, unit := range t.unitPaths(ctx, t.Root) {
			for dir := range disk.Upward(filepath.Join(t.Dir, unit)) {
				if name, _ := glob.Within(t.Root, dir); name == "" {
					break
				}
				folders = append(folders, t.Show(dir))
			}
		}
		slices.Sort(folders)
		return slices.Compact(folders)
	})
	hint := cmp.Or(t.ExplainInstances(ctx, path), nearest.Hint(t.Show(path), folders))
	if same := slices.IndexFunc(folders, func(f string) bool { return filepath.Base(f) == filepath.Base(path) }); hint == "" && same >= 0 {
		hint = nearest.Offer(folders[same])
	}
	return &diag.Problem{Summary: fmt.Sprintf("No unit matches %s%.200q", flag, selector), Detail: hint + "To list the units, run: stackrun list"}
}

// SuggestPath offers, for a path that does not exist, the folder most like it below the nearest that does.
func (t *Tree) SuggestPath(ctx context.Context, path string) string {
	for dir := range disk.Upward(path) {
		if _, inArea := glob.Within(t.Area, dir); !inArea {
			break
		}
		if !disk.IsDir(dir) {
			continue
		}
		typed, _ := glob.Within(dir, path)
		meant := nearest.Find(typed, t.nearby.Get(dir, func() (names []string) {
			for _, f := range t.FoldersBelow(ctx, dir) {
				name, _ := glob.Within(dir, f.Dir)
				names = append(names, name)
			}
			return names
		}))
		if meant != "" {
			return nearest.Offer(t.Show(filepath.Join(dir, meant)))
		}
		break
	}
	return ""
}
