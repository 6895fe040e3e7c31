package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/module"
)

// Instances is the instances or the instances_from of a unit block.
type Instances struct {
	// Names are listed, unless From is set. That is a path from each root's folder, whose * is the name.
	Names []string
	From  string
	At    hcl.Range
}

func (b unitBlock) instances() (*Instances, error) {
	switch {
	case b.Instances != nil && b.InstancesFrom != nil:
		return nil, fault(b.InstancesFrom.Range, "The unit block has both instances and instances_from", "Keep one of the two.")
	case b.Instances != nil:
		i := &Instances{At: b.Instances.Range}
		if diags := gohcl.DecodeExpression(b.Instances.Expr, nil, &i.Names); diags.HasErrors() {
			return nil, lang.FromDiagnostics(diags, i.At)
		}
		return i, i.check(i.Names)
	case b.InstancesFrom != nil:
		i := &Instances{At: b.InstancesFrom.Range}
		if diags := gohcl.DecodeExpression(b.InstancesFrom.Expr, nil, &i.From); diags.HasErrors() {
			return nil, lang.FromDiagnostics(diags, i.At)
		}
		if strings.Count(i.From, "*") != 1 {
			return nil, fault(i.At, fmt.Sprintf("Invalid instances_from %.80q", i.From), `Give a path from the root module's folder with one * for the name, such as "env/*/backend.tfvars".`)
		}
		return i, nil
	}
	return nil, nil
}

var instanceName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}$`)

// IsInstanceName reports whether a name is safe in a path, a selector, a shell and a CI job's name.
func IsInstanceName(name string) bool { return instanceName.MatchString(name) }

func (i *Instances) check(names []string) error {
	var errs []error
	seen := map[string]string{}
	for _, name := range names {
		if !IsInstanceName(name) {
			errs = append(errs, fault(i.At, fmt.Sprintf("Invalid instance name %.80q", name),
				"A name becomes part of paths and of CI jobs. It has up to 63 of A-Z, a-z, 0-9, _, - and ., and starts with none of the last two."))
		} else if first, twice := seen[strings.ToLower(name)]; twice { // some file systems ignore case
			errs = append(errs, fault(i.At, fmt.Sprintf("The instances %q and %q have the same name", first, name), "Keep one of the two."))
		}
		seen[strings.ToLower(name)] = name
	}
	return errors.Join(errs...)
}

// Of returns the names for the root module in dir.
func (i *Instances) Of(dir string) ([]string, error) {
	if i.From == "" {
		return i.Names, nil
	}
	before, after, _ := strings.Cut(i.From, "*")
	parent, prefix := filepath.Split(before)
	suffix, below, _ := strings.Cut(after, "/")
	parent = disk.Abs(dir, parent)
	entries, err := os.ReadDir(parent)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, fault(i.At, "The instances cannot be listed", "%v.", err)
	}
	var names []string
	for _, entry := range entries {
		name, starts := strings.CutPrefix(entry.Name(), prefix)
		name, ends := strings.CutSuffix(name, suffix)
		path := filepath.Join(parent, entry.Name(), below)
		if filepath.Dir(path) == dir && module.IsLoadedUnasked(entry.Name()) {
			continue
		}
		// As in a shell, a * matches no hidden file, and a slash only a folder.
		if starts && ends && name != "" && (prefix != "" || name[0] != '.') && disk.Exists(path) && (!strings.HasSuffix(after, "/") || disk.IsDir(path)) {
			names = append(names, name)
		}
	}
	return names, i.check(names)
}
