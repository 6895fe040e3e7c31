package workdir

// A program may write where no code says, as a script builds ../dist/app.zip. Only the files' times tell, and
// anything else may have changed such a file too. So what is found here is never stored, or put back.

import (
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

// changedIn lists the files of the checkout, and those of others, that were last changed in that time and may be a build.
func (d *Dir) changedIn(span Span, others []string) (paths []string) {
	files := d.snapshot([]string{d.run.checkout})
	for _, path := range others {
		files[path], _ = lstat(path)
	}
	for path, file := range files {
		if span.holds(file) && file.isRegular() && !isIncidental(path) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// isIncidental names what programs write as they run, and nobody deploys.
func isIncidental(path string) bool {
	return slices.Contains([]string{".log", ".pyc"}, filepath.Ext(path)) || strings.HasPrefix(filepath.Base(path), "terraform-provider-")
}

// Unsaved lists the files that changed while a plan ran, though no plan has them as artifacts.
// It looks in the checkout, and with temporary in the temporary folders too.
func (d *Dir) Unsaved(planned Span, temporary bool) []string {
	var others []string
	if temporary {
		others = d.temporaryFiles()
	}
	return slices.DeleteFunc(d.changedIn(planned, others), func(path string) bool { return d.watches(path) || d.run.IsByproduct(path) })
}

func (d *Dir) temporaryFiles() (paths []string) {
	for _, root := range slices.Compact([]string{"/tmp", filepath.Clean(os.TempDir())}) {
		_ = filepath.WalkDir(root+"/", func(path string, entry fs.DirEntry, err error) error { // most cannot be read
			switch {
			case err != nil || path == root+"/":
			case path == d.run.checkout || d.isUnwatched(path) || entry.IsDir() && strings.Count(path[len(root):], "/") == tempDepth:
				return skip(entry)
			case !entry.IsDir():
				paths = append(paths, path)
			}
			return nil
		})
	}
	return paths
}

// Traces tell what some files held, by path.
type Traces map[string]trace

type trace struct {
	size int
	sum  string
}

// WrittenIn returns what may have been built in that time.
func (d *Dir) WrittenIn(span Span) Traces { return TracesOf(d.changedIn(span, d.temporaryFiles())) }

// TracesOf takes those of the files as they are now.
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
