package discover

import (
	"path/filepath"
	"regexp"
	"slices"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
)

// IsByproduct reports whether a run writes the file, which a tree need not have told git to ignore.
func (t *Tree) IsByproduct(path string) bool {
	name, _ := glob.Within(t.Lang.RepoRoot(t.Dir), path)
	return ByproductPattern.MatchString(name) || t.OriginOf(path).copied(path)
}

// ByproductPattern matches the paths of what runs write.
var ByproductPattern = regexp.MustCompile(`\.tfstate(\.[^/]*(backup|info))?$|(^|/)\.(terraform/|terragrunt-(cache|stack)/|stackrun)`)

// copied reports whether path is generated from the origin's source.
func (o *Origin) copied(path string) bool {
	if o == nil {
		return false
	}
	name, _ := glob.Within(o.dir, path)
	return lang.IsGenerated(name) || o.Source == "" || disk.Exists(filepath.Join(o.Source, name))
}

// IsByproductFolder reports whether runs, or git, make a folder and all in it.
func IsByproductFolder(dir string) bool {
	name := filepath.Base(dir)
	return slices.Contains(SkippedFolders, name) || name == lang.StackDir ||
		slices.ContainsFunc(WorkingDirMarks, func(mark string) bool { return disk.Exists(filepath.Join(dir, mark)) })
}
