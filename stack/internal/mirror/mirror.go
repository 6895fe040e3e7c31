// Package mirror keeps a folder filled with the files of another, and leaves
// alone whatever else it holds: caches, state and the user's own files.
package mirror

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/copier"
)

// manifestName is the file that lists what [Sync] has written.
const manifestName = ".stackrun-generated"

const manifestVersion = 1

type manifest struct {
	Version int      `json:"version"`
	Files   []string `json:"files"`
}

// A File is the content of a file to write.
type File struct {
	Data []byte
	Mode fs.FileMode
}

var neverCopied = []string{".git", ".terraform", ".terragrunt-cache", ".terragrunt-stack", ".terragrunt-stack-manifest", ".stackrun", manifestName}

// Sync copies the files below source to target, with extra laid over them, and
// removes those that an earlier call wrote and that are gone from the source.
func Sync(source, target string, extra map[string]File) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(target)
	if err != nil {
		return err
	}
	defer root.Close()
	if source == target { // these files are the user's, and must never be listed as ours
		return writeAll(root, extra)
	}
	origins, err := list(source, target)
	if err != nil {
		return err
	}
	for name := range extra {
		origins[name] = ""
	}
	current := manifest{Version: manifestVersion, Files: slices.Sorted(maps.Keys(origins))}
	if err := removeDeparted(root, origins); err != nil {
		return err
	}
	for _, name := range current.Files {
		file, given := extra[name]
		if !given {
			if file, err = read(origins[name]); err != nil {
				return err
			}
		}
		if err := write(root, name, file); err != nil {
			return err
		}
	}
	text, err := json.Marshal(current)
	if err != nil {
		return err
	}
	return write(root, manifestName, File{text, 0o644})
}

func writeAll(root *os.Root, files map[string]File) error {
	for name, file := range files {
		if err := write(root, name, file); err != nil {
			return err
		}
	}
	return nil
}

// list maps each name below the target to the file to copy.
func list(source, target string) (map[string]string, error) {
	origins := map[string]string{}
	err := copier.Walk(source, func(e copier.Entry) (bool, error) {
		if e.Path == target || slices.Contains(neverCopied, filepath.Base(e.Name)) {
			return false, nil
		}
		if e.Err == nil && e.Info.Mode().IsRegular() && !isState(e.Name) {
			origins[e.Name] = e.Path
		}
		return true, e.Err
	})
	return origins, err
}

// isState keeps one unit's state from being copied to, or over that of, another.
func isState(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".backup"), ".tfstate")
}

func removeDeparted(root *os.Root, staying map[string]string) error {
	var previous manifest
	text, err := root.ReadFile(manifestName)
	if err != nil || json.Unmarshal(text, &previous) != nil || previous.Version != manifestVersion {
		return nil // without a list, nothing is known to be ours
	}
	for _, name := range previous.Files {
		if _, stays := staying[name]; stays || isState(name) {
			continue
		}
		if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func read(path string) (File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return File{}, err
	}
	data, err := os.ReadFile(path)
	return File{data, info.Mode().Perm() | 0o600}, err
}

// write leaves an equal file untouched.
func write(root *os.Root, name string, file File) error {
	if have, err := read(filepath.Join(root.Name(), name)); err == nil && have.Mode == file.Mode && bytes.Equal(have.Data, file.Data) {
		return nil
	}
	return copier.Write(root, name, file.Mode, bytes.NewReader(file.Data))
}
