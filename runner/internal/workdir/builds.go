package workdir

// A program may write where no code says, as a script builds ../dist/app.zip. Only the files' times tell, and
// anything else may have changed such a file too. So what is found here is never stored, or put back.

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// tempDepth is how many levels of a temporary folder are searched.
	tempDepth = 3
	// clockTick is how far a file's time may lag behind the clock.
	clockTick = 10 * time.Millisecond
)

// A Span is the time in which something ran.
type Span struct{ From, To time.Time }

func (s Span) holds(file stamp) bool {
	return file.Changed >= s.From.Add(-clockTick).UnixNano() && file.Changed <= s.To.UnixNano()
}

// SetProject names the project's root. Builds are sought in the git checkout that holds it, or else in itself.
func (r *Run) SetProject(root string) {
	r.checkout = root
	for dir := root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, ".git")) {
			r.checkout = dir
			return
		}
	}
}

// changedIn lists the files of the checkout, and with temporary those of the temporary folders, that were last changed in that time and may be a build.
func (d *Dir) changedIn(span Span, temporary bool) (paths []string) {
	roots := []string{cmp.Or(d.run.checkout, d.Path)} // a lent folder has no checkout
	if temporary {
		roots = append(roots, "/tmp", filepath.Clean(os.TempDir()))
	}
	for _, root := range slices.Compact(roots) {
		_ = filepath.WalkDir(root+"/", func(path string, entry fs.DirEntry, err error) error { // what cannot be read is no use to an apply
			switch {
			case err != nil || path == root+"/":
			case path == roots[0] || isIncidental(entry.Name()) || d.isUnwatched(path) || root == roots[0] && isCode(path):
				return skip(entry)
			case !entry.IsDir():
				if file, _ := lstat(path); file.isRegular() && span.holds(file) {
					paths = append(paths, path)
				}
			case root != roots[0] && strings.Count(path[len(root):], "/") == tempDepth, exists(filepath.Join(path, recordFile)):
				return filepath.SkipDir
			}
			return nil
		})
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// isIncidental names what editors and other programs write as they run, and the large folders of installed packages.
func isIncidental(name string) bool {
	return slices.Contains([]string{".idea", ".log", ".pyc", ".swp", ".venv", ".vscode"}, filepath.Ext(name)) ||
		name == "node_modules" || strings.HasPrefix(name, "terraform-provider-")
}

// Unsaved lists the files that changed while a plan ran, though no plan has them as artifacts.
// It looks in the checkout, and with temporary in the temporary folders too.
func (d *Dir) Unsaved(planned Span, temporary bool) []string {
	return slices.DeleteFunc(d.changedIn(planned, temporary), func(path string) bool { return d.watches(path) || d.run.IsByproduct(path) })
}

// Traces tell what some files held, by path.
type Traces map[string]trace

type trace struct {
	size int
	sum  string
}

// WrittenIn returns what may have been built in that time.
func (d *Dir) WrittenIn(span Span) Traces { return TracesOf(d.changedIn(span, true)) }

// TracesOf notes what the files hold now.
func TracesOf(paths []string) Traces {
	found := Traces{}
	for _, path := range paths {
		if text, err := os.ReadFile(path); err == nil {
			found[path] = trace{len(text), sumOf(text)}
		}
	}
	return found
}

// grewInto reports whether text has only been added to, as a log is.
func (t trace) grewInto(text []byte) bool {
	return t.size > 0 && len(text) > t.size && sumOf(text[:t.size]) == t.sum
}

// Replaced lists the files that have been written over.
func (t Traces) Replaced() (paths []string) {
	for path, then := range t {
		if now, err := os.ReadFile(path); err == nil && sumOf(now) != then.sum && !then.grewInto(now) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}
