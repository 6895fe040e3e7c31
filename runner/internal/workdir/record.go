package workdir

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/stackrun/stackrun/stack/copier"
)

const (
	ownPrefix     = ".stackrun" // of every file and folder that stackrun keeps for itself
	recordFile    = ownPrefix + "-workdir.json"
	recordVersion = 1
)

// record is what earlier calls of Prepare did to one copy of a source.
type record struct {
	Version   int    `json:"version"`
	Unit      string `json:"unit"`
	UnitFile  string `json:"unit_file,omitempty"` // its name; "" in older records
	Downloads string `json:"downloads"`
	Subdir    string `json:"subdir"`
	// Files is what was put below the root of the copy.
	Files map[string]placed `json:"files"`
	// Outside is what was generated anywhere else, by its path from the unit.
	Outside map[string]placed `json:"outside"`
	// Fetched lists the remote source at Revision, so that it need not be fetched again.
	Fetched  map[string]placed `json:"fetched"`
	Revision string            `json:"revision,omitempty"`
	// Adopted says that Fetched was read off Terragrunt's copy, and may hold files that resources made.
	Adopted bool `json:"adopted,omitempty"`
	// Terragrunt holds the stamps of Terragrunt's own notes, which change when it runs.
	Terragrunt notes `json:"terragrunt"`
	// States holds the sums of the states that were copied. They are not among Files, as they are never removed.
	States map[string]string `json:"states"`
	// Superseded holds the states in former folders that have lost to the one in use. They are ignored until they change.
	Superseded map[string]stamp `json:"weighed"`

	saved []byte
}

// layer is where a file of the working directory comes from. Later ones hide earlier ones.
type layer string

const (
	fromSource layer = "source"
	fromUnit   layer = "unit"
	generated  layer = "generated"
)

// placed describes a file, folder or link of the working directory.
type placed struct {
	Layer layer       `json:"layer"`
	Block string      `json:"block,omitempty"` // the generate block
	Mode  fs.FileMode `json:"mode"`
	Sum   string      `json:"sum,omitempty"` // of a file's contents; the target of a link
	From  stamp       `json:"from,omitzero"` // the original, when it was read
	// Recent says that the original was so new that it could change again with the same stamp.
	Recent bool  `json:"recent,omitempty"`
	At     stamp `json:"at,omitzero"` // the copy, when it was written
	// Overwritten says that a plan or an apply has since written the copy, which stays until the original changes.
	Overwritten bool `json:"overwritten,omitempty"`
}

// loadRecord treats a missing, damaged or newer record as an empty one: all that is lost is time.
func loadRecord(root string) *record {
	r := &record{}
	text, err := os.ReadFile(filepath.Join(root, recordFile))
	if err == nil && json.Unmarshal(text, r) == nil && r.Version == recordVersion &&
		r.Files != nil && r.Outside != nil && r.States != nil && r.Superseded != nil {
		r.saved = text
		return r
	}
	return &record{Version: recordVersion, Files: map[string]placed{}, Outside: map[string]placed{},
		States: map[string]string{}, Superseded: map[string]stamp{}}
}

func (p *preparation) saveRecord() error {
	p.record.Unit, p.record.UnitFile, p.record.Downloads = p.unit, p.unitFile(), p.downloads
	return p.record.save(p.root)
}

func (r *record) save(root string) error {
	text, err := json.Marshal(r)
	if err != nil || bytes.Equal(text, r.saved) {
		return err
	}
	if err := replaceFile(filepath.Join(root, recordFile), text, 0o600); err != nil {
		return err
	}
	r.saved = text
	return nil
}

// replaceFile swaps in a whole new file, never writing through a link. It does not
// wait for the disk, so it is only for files that can be made again.
func replaceFile(path string, contents []byte, mode fs.FileMode) error {
	dir, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return copier.Write(dir, filepath.Base(path), mode, bytes.NewReader(contents))
}

// saveFile durably replaces a file that cannot be made again.
func saveFile(path string, contents []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(path, contents, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// stamp changes whenever a file does, even if its size and modification time are put back.
type stamp struct {
	Size    int64  `json:"size"`
	Changed int64  `json:"changed"`
	Inode   uint64 `json:"inode"`
	Mode    uint32 `json:"mode"`
}

func stat(path string) (stamp, error)  { return stampWith(unix.Stat, path) }
func lstat(path string) (stamp, error) { return stampWith(unix.Lstat, path) }

func stampWith(call func(string, *unix.Stat_t) error, path string) (stamp, error) {
	var s unix.Stat_t
	if err := call(path, &s); err != nil {
		return stamp{}, fmt.Errorf("%s: %w", path, err)
	}
	return stamp{s.Size, s.Ctim.Nano(), s.Ino, uint32(s.Mode)}, nil //nolint:unconvert // Mode is narrower on macOS.
}

func (s stamp) isDir() bool       { return s.Mode&unix.S_IFMT == unix.S_IFDIR }
func (s stamp) isRegular() bool   { return s.Mode&unix.S_IFMT == unix.S_IFREG }
func (s stamp) perm() fs.FileMode { return fs.FileMode(s.Mode).Perm() }

// recent allows for the coarsest clock that file systems have.
func (s stamp) recent() bool { return time.Since(time.Unix(0, s.Changed)) < 2*time.Second }
