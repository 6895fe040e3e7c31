package workdir

// A program may write where no code says, as a script builds ../dist/app.zip. Only the files tell, so the
// checkout and the temporary folders are searched for what has changed while it ran. Anything else may have
// changed such a file too. So none is put back on that sign alone, but only where the program writes it again.

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/runner/internal/hint"
)

const (
	// tempDepth is how many levels of a temporary folder are searched.
	tempDepth = 3
	// clockTick is how far a file's time may lag behind the clock.
	clockTick = 10 * time.Millisecond
	// restTime is how long a file is watched for another writer.
	restTime = 3 * time.Second
)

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

// changedBetween lists the files that were last changed in that time, and may be a build.
func (d *Dir) changedBetween(from, to time.Time, named []string) (paths []string) {
	files := d.snapshot([]string{d.run.checkout})
	for _, path := range slices.Concat(named, d.temporaryFiles()) {
		files[path], _ = lstat(path)
	}
	for path, file := range files {
		inTime := file.Changed >= from.Add(-clockTick).UnixNano() && file.Changed <= to.UnixNano()
		if inTime && file.isRegular() && filepath.Ext(path) != ".log" && !strings.HasPrefix(filepath.Base(path), "terraform-provider-") {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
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

func tracesAt(paths []string) Traces {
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

// WrittenBetween returns what may have been built in that time.
func (d *Dir) WrittenBetween(from, to time.Time) Traces {
	return tracesAt(d.changedBetween(from, to, nil))
}

// Replaced reports whether one of the files has been written over.
func (t Traces) Replaced() bool {
	for path, then := range t {
		if now, err := os.ReadFile(path); err == nil && sumOf(now) != then.sum && !then.grewInto(now) {
			return true
		}
	}
	return false
}

// A Build is a file that changed while a plan's programs ran, and is none of its artifacts.
// Its name leads there from the top of the checkout, or is absolute. Saved plans store it.
type Build struct {
	Artifact
	// Withheld says that only its sum is stored, as it may be another program's secret.
	Withheld bool `json:"withheld,omitempty"`
}

func (r *Run) pathOf(b Build) string { return hint.Below(r.checkout, b.Name) }

// KeepBuilds stores what may have been built since a plan began. applied are the strings that the plan gives to
// resources. Its apply reads only the files and folders that those name, unless it readsAny through a program.
func (d *Dir) KeepBuilds(began time.Time, artifacts []Artifact, applied []string, readsAny bool) (builds []Build, err error) {
	named := slices.DeleteFunc(slices.Collect(maps.Keys(d.externalNames(applied))), func(path string) bool { return path == "/" || isBelow(path, d.run.checkout) })
	if !readsAny && len(named) == 0 {
		return nil, nil
	}
	for _, path := range d.changedBetween(began, time.Now(), named) {
		if d.watches(path) || d.isAmong(artifacts, path) || !readsAny && !isBelowAny(named, path) {
			continue
		}
		text, mode, unreadable := contentsOf(path)
		if unreadable != nil || isState(text) {
			continue
		}
		name, inCheckout := strings.CutPrefix(path, d.run.checkout+"/")
		b := Build{Artifact{Name: name, Mode: mode, Sum: sumOf(text)}, !inCheckout && !slices.Contains(named, path)}
		if !b.Withheld {
			err = errors.Join(err, d.run.Store(b.Artifact, text))
		}
		builds = append(builds, b)
	}
	return builds, err
}

// Lasting leaves out the builds that are gone, such as a secret that a hook had unpacked for a while.
func (r *Run) Lasting(builds []Build) []Build {
	return slices.DeleteFunc(slices.Clone(builds), func(b Build) bool { return !exists(r.pathOf(b)) })
}

func (r *Run) tracesOf(builds []Build) Traces {
	paths := make([]string, len(builds))
	for i, b := range builds {
		paths[i] = r.pathOf(b)
	}
	return tracesAt(paths)
}

// InPlace reports whether all the builds are as their plan has left them.
func (r *Run) InPlace(builds []Build) bool {
	present := r.tracesOf(builds)
	return !slices.ContainsFunc(builds, func(b Build) bool { return present[r.pathOf(b)].sum != b.Sum })
}

// Rebuild calls plan, which runs the programs of a saved plan again, and puts back those of its builds that they
// write. It names the ones that have come out otherwise, and cannot be had as they were.
func (r *Run) Rebuild(builds []Build, plan func() error) (lost []string, err error) {
	before, stamps := r.tracesOf(builds), snapshot{}
	for _, b := range builds {
		path := r.pathOf(b)
		stamps[path], _ = lstat(path)
		if b.Withheld && before[path].sum == b.Sum {
			text, _ := os.ReadFile(path)
			_ = r.Store(b.Artifact, text) // or else it is lost
		}
	}
	if err := plan(); err != nil {
		return nil, err
	}
	for _, b := range builds {
		path := r.pathOf(b)
		now, _ := lstat(path)
		text, unreadable := os.ReadFile(path)
		if now == stamps[path] || unreadable != nil || sumOf(text) == b.Sum || before[path].grewInto(text) {
			continue
		}
		if saved, unsaved := os.ReadFile(r.ArtifactPath(b.Sum)); unsaved != nil {
			lost = append(lost, b.Name)
		} else if err := replaceFile(path, saved, b.Mode.Perm()); err != nil {
			return nil, err
		}
	}
	return lost, nil
}

// AtRest leaves out the builds that go on changing, as those are another program's files.
func (r *Run) AtRest(ctx context.Context, names []string) []string {
	since := time.Now()
	select {
	case <-time.After(restTime):
	case <-ctx.Done():
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return len(writtenSince(since, []string{hint.Below(r.checkout, name)})) > 0
	})
}
