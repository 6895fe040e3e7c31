// Package filter reads the files with which a Terragrunt tree keeps units out
// of every run: .terragrunt-excludes and .terragrunt-filters.
package filter

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/syntax"
	"github.com/stackrun/stackrun/stack/terragrunt"
)

// A Filter says which units the files let through. The zero Filter lets all.
type Filter struct{ wanted, unwanted []glob.Pattern }

// Read reads the files in dir, if there are any.
func Read(dir string) (Filter, error) {
	var f Filter
	err := eachLine(filepath.Join(dir, ".terragrunt-excludes"), func(line string) error {
		pattern, err := glob.Parse(dir, line)
		f.unwanted = append(f.unwanted, pattern)
		return err
	})
	if err != nil || terragrunt.SwitchedOn("TG_NO_FILTERS_FILE") {
		return f, err
	}
	err = eachLine(filepath.Join(dir, ".terragrunt-filters"), func(line string) error {
		line, negated := strings.CutPrefix(line, "!")
		if strings.ContainsAny(line, "=|^!") || strings.Contains(line, "...") || strings.IndexAny(line, "[{") == 0 {
			return errors.New("only names, paths and their negations are supported. Use selectors for the rest")
		}
		if !strings.Contains(line, "/") && line != "." {
			line = "**/" + line
		}
		if folder, below := strings.CutSuffix(line, "/**"); below { // to Terragrunt, that is not the folder itself
			line = folder + "/*/**"
		}
		pattern, err := glob.Parse(dir, line)
		if negated {
			f.unwanted = append(f.unwanted, pattern)
		} else {
			f.wanted = append(f.wanted, pattern)
		}
		return err
	})
	return f, err
}

func eachLine(path string, use func(string) error) error {
	text, err := syntax.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if _, err := syntax.CheckEncoding(text); err != nil {
		return &lang.Error{Range: hcl.Range{Filename: path}, Summary: "The file cannot be read", Detail: err.Error()}
	}
	for i, line := range strings.Split(string(syntax.Clean(text)), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if err := use(line); err != nil {
			return &lang.Error{Range: hcl.Range{Filename: path, Start: hcl.Pos{Line: i + 1}}, Summary: "The filter cannot be used", Detail: fmt.Sprintf("%.80q: %v.", line, err)}
		}
	}
	return nil
}

// Allows reports whether the unit in the absolute folder dir may run.
func (f Filter) Allows(dir string) bool {
	matches := func(p glob.Pattern) bool { return p.Matches(dir) }
	return (f.wanted == nil || slices.ContainsFunc(f.wanted, matches)) && !slices.ContainsFunc(f.unwanted, matches)
}
