package workdir

// A plan may also write where nothing is watched, as with output_path = "/tmp/function.zip".
// Such an external file is known by two signs: a data source of the plan names it, and it
// changed while the plan ran. Several units may use the one path, and none knows that before
// its first plan. So plans that ran side by side compare their files afterwards.

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/runner/internal/hint"
)

// maxPath is the longest path that systems take.
const maxPath = 4096

// externalNames finds the paths that leave the watched folders in these strings, each of which may be a
// path or a shell command. It maps each absolute path to its name in an [Artifact], which is
// absolute only if the string is: the plan holds the string, wherever it is applied.
func (d *Dir) externalNames(texts []string) map[string]string {
	names := map[string]string{}
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'`;&|<>()=,", r) }
	for _, text := range texts {
		if len(text) > maxPath || !strings.Contains(text, "/") {
			continue
		}
		for _, word := range append(strings.FieldsFunc(text, isSeparator), text) {
			path := filepath.Clean(hint.Below(d.Path, word))
			isVirtual := isBelowAny([]string{"/dev", "/proc", "/sys"}, path) && !isBelow("/dev/shm", path) // those are always new
			if !d.watches(path) && !isVirtual && !d.isUnwatched(path) && !isCode(path) {
				names[path] = filepath.Clean(word)
			}
		}
	}
	return names
}

// NamesFileBeyond reports whether one of the strings names a file that is neither watched nor among the artifacts.
func (d *Dir) NamesFileBeyond(artifacts []Artifact, texts []string) bool {
	for path := range d.externalNames(texts) {
		if file, _ := lstat(path); file.isRegular() && !d.isAmong(artifacts, path) {
			return true
		}
	}
	return false
}

// writtenSince returns the regular files among the paths that have changed since then.
func writtenSince(then time.Time, paths []string) snapshot {
	files := snapshot{}
	for _, path := range paths {
		if file, _ := lstat(path); file.isRegular() && file.Changed >= then.UnixNano() {
			files[path] = file
		}
	}
	return files
}

// findExternal notes the external files that the plan of claim c has written, and returns their stamps.
func (d *Dir) findExternal(c *claim, dataStrings []string, failed bool) snapshot {
	names := d.externalNames(dataStrings)
	written := writtenSince(c.started, slices.Collect(maps.Keys(names)))
	r := d.run
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.external[d.name()] == nil {
		r.external[d.name()] = map[string]string{}
	}
	for path := range written {
		r.external[d.name()][path] = names[path]
	}
	c.external, c.failed = slices.Collect(maps.Keys(r.external[d.name()])), failed
	if failed { // its plan file may not name all that it wrote
		for _, known := range r.external {
			maps.Copy(r.byproducts, writtenSince(c.started, slices.Collect(maps.Keys(known))))
		}
	}
	return written
}

// externalOf returns the names, by path, of the external files that the plans in a working directory have written.
func (r *Run) externalOf(dir string) (names map[string]string, hasPlanned bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	names, hasPlanned = r.external[dir]
	return maps.Clone(names), hasPlanned
}

// externalInDoubt waits for the plans that ran beside that of c, which is released.
// It reports whether one of them may have written an external file of c too.
func (c *claim) externalInDoubt(ctx context.Context) (bool, error) {
	if len(c.external) == 0 {
		return false, nil
	}
	for _, other := range c.beside {
		select {
		case <-other.released:
		case <-ctx.Done():
			return false, ctx.Err()
		}
		if other.failed || len(overlap(c.external, other.external)) > 0 {
			return true, nil
		}
	}
	return false, nil
}
