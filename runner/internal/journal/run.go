package journal

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// keptRuns is how many runs keep their logs.
const keptRuns = 20

// A Run is the folder of one run.
type Run struct {
	ID  string
	dir string
	// alive is held until the run ends, however it ends.
	alive *flock.Flock
}

// StartRun makes a run's folder, and tidies up after earlier runs.
func StartRun(root string) (*Run, error) {
	if err := MakeIgnored(filepath.Join(root, folderName)); err != nil {
		return nil, err
	}
	runs := filepath.Join(root, folderName, "runs")
	// Without this, a run that has made its folder but not yet its lock would look dead.
	starting := flock.New(filepath.Join(root, folderName, "starting.lock"))
	if err := starting.Lock(); err != nil {
		return nil, err
	}
	defer starting.Close()
	prune(runs)
	id := time.Now().UTC().Format("20060102-150405.000") + "-" + strings.ToLower(rand.Text()[:4])
	run := &Run{ID: id, dir: filepath.Join(runs, id), alive: flock.New(filepath.Join(runs, id, ".alive"))}
	if err := os.MkdirAll(run.Private(), 0o700); err != nil {
		return nil, err
	}
	return run, run.alive.Lock()
}

// HasRun says whether the run with that ID was started in the project.
func HasRun(root, id string) bool {
	_, err := os.Stat(filepath.Join(root, folderName, "runs", id))
	return id != "" && err == nil
}

// prune removes old runs, and the secrets that killed ones left. What cannot be
// removed now is no reason to stop a run, and the next one tries again.
func prune(runs string) {
	entries, _ := os.ReadDir(runs)
	for i, entry := range entries {
		run := Run{dir: filepath.Join(runs, entry.Name())}
		alive := flock.New(filepath.Join(run.dir, ".alive"))
		if dead, _ := alive.TryLock(); !dead {
			continue
		}
		os.RemoveAll(run.Private())
		if i <= len(entries)-keptRuns {
			os.RemoveAll(run.dir)
		}
		alive.Close()
	}
}

// Private is the folder for files that hold secrets. Close removes it.
func (r *Run) Private() string { return filepath.Join(r.dir, ".private") }

// LogPath is where a unit's log goes, given its path from the project root.
func (r *Run) LogPath(unit string) string {
	if unit == "." {
		return filepath.Join(r.dir, "unit.log")
	}
	name := strings.ReplaceAll(unit, "/", "+")
	if strings.Contains(unit, "+") || len(name) > 200 || name == "unit" {
		name = fmt.Sprintf("%.40s-%.6x", filepath.Base(unit), sha256.Sum256([]byte(unit)))
	}
	return filepath.Join(r.dir, name+".log")
}

// Close ends the run. One without logs leaves nothing behind, so that commands
// that only read do not push others' logs out.
func (r *Run) Close() error {
	err := os.RemoveAll(r.Private())
	if entries, _ := os.ReadDir(r.dir); len(entries) == 1 {
		err = errors.Join(err, os.RemoveAll(r.dir))
	}
	return errors.Join(err, r.alive.Close())
}
