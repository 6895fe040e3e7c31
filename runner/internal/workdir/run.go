package workdir

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// A Run is what the working directories of one run share. It is safe for concurrent use.
type Run struct {
	// Saving says that the run saves its plans. Set it before the first Prepare.
	Saving bool

	store    string // the private folder for the contents of artifacts
	checkout string // where builds are sought
	started  time.Time

	mu               sync.Mutex
	prepared, frozen map[string]bool // by working directory
	// planned holds, for each working directory, the paths that its plans have written.
	planned map[string]map[string]bool
	// byproducts holds the files in the user's folders that plans and their hooks
	// have written, with the stamp that each had then, if that was in this run.
	byproducts map[string]stamp
	// contested holds the folders that plans are known to write to.
	contested []string
	claims    []*claim
	// external holds, for each working directory that has been planned, the names of its external files by their paths.
	external map[string]map[string]string
}

// NewRun starts a run that keeps the contents of artifacts in the folder store.
func NewRun(store string) *Run {
	return &Run{store: store, started: time.Now(), prepared: map[string]bool{}, frozen: map[string]bool{}, planned: map[string]map[string]bool{},
		byproducts: map[string]stamp{}, external: map[string]map[string]string{}}
}

func (r *Run) hasPrepared(dir string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.prepared[dir]
}

func (r *Run) notePrepared(dir string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.prepared[dir] = true
}

// Freeze makes later calls of Prepare in this run copy nothing, though an original has changed.
func (d *Dir) Freeze() {
	d.run.mu.Lock()
	defer d.run.mu.Unlock()
	d.run.frozen[d.Path] = true
}

func (r *Run) isFrozen(dir string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.frozen[dir]
}

// Byproducts lists the files in the user's folders that planning has written. They make no saved plan stale.
func (r *Run) Byproducts() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.byproducts))
}

// AddByproducts adds to [Run.Byproducts].
func (r *Run) AddByproducts(paths ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, path := range paths {
		if _, known := r.byproducts[path]; !known {
			r.byproducts[path] = stamp{}
		}
	}
}

// IsByproduct reports whether [Run.Byproducts] lists path.
func (r *Run) IsByproduct(path string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, ok := r.byproducts[path]
	return ok
}

func (r *Run) contestedAmong(folders []string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return overlap(folders, r.contested)
}

func (r *Run) noteByproducts(paths []string, now snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, path := range paths {
		r.byproducts[path] = now[path]
	}
}

// plannedIn lists the byproducts in these folders that the plans of this run have written.
func (r *Run) plannedIn(folders []string) (paths []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for path, written := range r.byproducts {
		if written != (stamp{}) && len(overlap(folders, []string{path})) > 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

// notePlan records what a plan in d has written, and returns all that the plans there have written in this run.
func (r *Run) notePlan(d *Dir, written []string, now snapshot) []string {
	r.noteByproducts(d.usersAmong(written), now)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.planned[d.Path] == nil {
		r.planned[d.Path] = map[string]bool{}
	}
	for _, path := range written {
		r.planned[d.Path][path] = true
	}
	r.contested = slices.Compact(slices.Sorted(slices.Values(append(r.contested, overlap(d.folders, d.usersAmong(written))...))))
	return slices.Collect(maps.Keys(r.planned[d.Path]))
}

// writtenByOthers reports whether something other than a plan has written the file since the run began.
func (r *Run) writtenByOthers(path string) bool {
	now, err := lstat(path)
	r.mu.Lock()
	defer r.mu.Unlock()
	return err == nil && now.Changed > r.started.UnixNano() && now != r.byproducts[path]
}
