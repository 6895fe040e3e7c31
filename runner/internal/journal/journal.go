// Package journal is what stackrun keeps on disk between runs, in folders
// named .stackrun that ignore themselves in git. None of it holds a secret
// once a run has ended.
//
// The project root has the last selection, the units' durations and each run's
// logs. A unit's folder has its locks and the record of its last apply, so that
// they are found from whichever folder stackrun is started.
package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// version is that of every file here.
const version = 1

const folderName = ".stackrun"

// MakeIgnored makes a private folder that git ignores.
func MakeIgnored(dir string) error {
	ignore := filepath.Join(dir, ".gitignore")
	if _, err := os.Stat(ignore); err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(ignore, []byte("*\n"), 0o600)
}

// A Journal is the last apply or destroy that was started in a project.
type Journal struct {
	Command string `json:"command"`
	// Series is shared by a run and those that resume it.
	Series string `json:"series"`
	// Units are relative to the project root.
	Units      []string          `json:"units"`
	Engine     string            `json:"engine,omitempty"`
	Features   map[string]string `json:"features,omitempty"`
	AllowMocks bool              `json:"allow_mocks,omitempty"`
	NoDestroy  bool              `json:"no_destroy,omitempty"`
	Ordered    bool              `json:"ordered,omitempty"`
	// Args is a digest of the words for the engine, which may hold secrets. It
	// is empty if there were none.
	Args string `json:"args,omitempty"`
	// Environment has a digest of each variable that can choose a state or an
	// account. It is nil in a journal that does not tell.
	Environment map[string]string `json:"environment"`
	// Expect has the absolute paths of the reports that bound the run.
	Expect []string `json:"expect,omitempty"`
}

// Last returns the project's journal, or nil if it has none.
func Last(root string) (*Journal, error) {
	return read[Journal](filepath.Join(root, folderName, "journal.json"))
}

// Save makes j the project's journal.
func (j *Journal) Save(root string) error {
	return write(filepath.Join(root, folderName, "journal.json"), j)
}

// Durations are the seconds that units last took, by command and then by path
// from the project root.
type Durations map[string]map[string]float64

// ReadDurations returns what is known. They only guide the scheduler, so a
// file that cannot be read counts as empty.
func ReadDurations(root string) Durations {
	durations, _ := read[Durations](filepath.Join(root, folderName, "durations.json"))
	if durations == nil || *durations == nil {
		return Durations{}
	}
	return *durations
}

// Set notes how long a unit took.
func (d Durations) Set(command, unit string, seconds float64) {
	if d[command] == nil {
		d[command] = map[string]float64{}
	}
	d[command][unit] = seconds
}

// Save writes the durations.
func (d Durations) Save(root string) error {
	return write(filepath.Join(root, folderName, "durations.json"), &d)
}

// TakeLastBuild names the saved plan whose programs were the last to run in the project, and forgets it, as others may now run.
func TakeLastBuild(root string) (plan string) {
	path := filepath.Join(root, folderName, "build.json")
	if name, _ := read[string](path); name != nil && os.Remove(path) == nil { // or else they only run again
		return *name
	}
	return ""
}

// SaveLastBuild is for [TakeLastBuild].
func SaveLastBuild(root, plan string) error {
	return write(filepath.Join(root, folderName, "build.json"), &plan)
}

// A Record is how a unit's last apply here ended.
type Record struct {
	// Unfinished is set from before the first change until the full apply has
	// succeeded, so it outlives a kill.
	Unfinished bool `json:"unfinished,omitempty"`
	// Series and Fingerprint are those of a success.
	Series      string `json:"series,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
	// Watched is a digest of the files outside the fingerprint that the unit
	// depends on. It is empty in a record that does not tell.
	Watched string `json:"watched,omitempty"`
	// SecretOutputs names outputs that pass on a secret without being marked.
	SecretOutputs []string `json:"secret_outputs,omitempty"`
	// UnmarkedSecrets names the variables that got a secret without its mark. "" stands for any other way.
	UnmarkedSecrets []string `json:"unmarked_secrets,omitempty"`
}

// recordPath keeps one record for each state, such as each workspace's.
func recordPath(unitDir, stateID string) string {
	return filepath.Join(unitDir, folderName, "applied-"+stateID+".json")
}

// ReadRecord returns the record of a unit's state, or nil if it has none.
func ReadRecord(unitDir, stateID string) (*Record, error) {
	return read[Record](recordPath(unitDir, stateID))
}

// RemoveRecord removes the record of a unit's state, if it has one.
func RemoveRecord(unitDir, stateID string) error {
	if err := os.Remove(recordPath(unitDir, stateID)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Save makes r the record of a unit's state.
func (r Record) Save(unitDir, stateID string) error { return write(recordPath(unitDir, stateID), &r) }

// An Attempt says which of a unit's states the last apply here went to.
type Attempt struct {
	Series string `json:"series"`
	State  string `json:"state"`
}

// LastAttempt returns the unit's, or nil if it has none.
func LastAttempt(unitDir string) (*Attempt, error) {
	return read[Attempt](filepath.Join(unitDir, folderName, "attempt.json"))
}

// Save makes a the unit's last attempt.
func (a Attempt) Save(unitDir string) error {
	return write(filepath.Join(unitDir, folderName, "attempt.json"), &a)
}

type envelope[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

func read[T any](path string) (*T, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var file envelope[json.RawMessage]
	var value T
	if err = json.Unmarshal(data, &file); err == nil && file.Version != version {
		return nil, fmt.Errorf("%s has format version %d, and this stackrun reads version %d. Upgrade stackrun, or delete the file", path, file.Version, version)
	}
	if err == nil {
		err = json.Unmarshal(file.Data, &value)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w). Delete it: it holds no state", path, err)
	}
	return &value, nil
}

func write[T any](path string, value *T) error {
	data, err := json.MarshalIndent(envelope[*T]{version, value}, "", "  ")
	if err != nil {
		return err
	}
	if err := MakeIgnored(filepath.Dir(path)); err != nil {
		return err
	}
	return renameio.WriteFile(path, append(data, '\n'), 0o600, renameio.WithTempDir(filepath.Dir(path)))
}
