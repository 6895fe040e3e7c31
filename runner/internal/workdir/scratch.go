package workdir

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/stackrun/stackrun/stack/module"
)

// maxScratch bounds the scratch folders of one directory, so that leftovers are found without listing its parent.
const maxScratch = 8

func scratchPath(dir string, n int) string {
	return filepath.Join(filepath.Dir(dir), fmt.Sprintf("%s-scratch-%.10s-%d", ownPrefix, pathHash(filepath.Base(dir)), n))
}

// Scratch makes a private twin of the directory, at the same depth, in which the files named
// in replace have other contents. All else is linked, so it shares the state and needs no init.
func (d *Dir) Scratch(replace map[string][]byte) (path string, remove func(), err error) {
	for n := range maxScratch {
		path = scratchPath(d.name(), n)
		if err = os.Mkdir(path, 0o700); !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	if err != nil {
		return "", nil, fmt.Errorf("making a scratch folder: %w", err)
	}
	held, err := hold(path)
	if err != nil {
		return "", nil, err
	}
	remove = sync.OnceFunc(func() {
		_ = os.RemoveAll(path) // what is left is swept later
		held.Close()
	})
	if err := fillScratch(path, d.Path, d.hidingName(path, replace)); err != nil {
		remove()
		return "", nil, err
	}
	return path, remove, nil
}

// hidingName adds the changes that keep the twin's name out of the root module's values.
func (d *Dir) hidingName(twin string, replace map[string][]byte) map[string][]byte {
	files, all := map[string]module.ScanFile{}, map[string][]byte{}
	for _, name := range namesIn(d.Path) {
		files[name] = module.ScanFile{Path: filepath.Join(d.Path, name)}
	}
	for name, contents := range replace {
		files[name], all[name] = module.ScanFile{Contents: contents}, contents
	}
	maps.Copy(all, module.WithFolderName(files, filepath.Base(twin), filepath.Base(d.Path)))
	return all
}

func fillScratch(path, original string, replace map[string][]byte) error {
	for name, contents := range replace {
		if strings.Contains(name, "/") {
			return fmt.Errorf("%s is not a file of the root module", name)
		}
		if err := os.WriteFile(filepath.Join(path, name), contents, 0o600); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(original)
	for _, entry := range entries {
		// The manifest would make the folder pass for a former working directory.
		if _, replaced := replace[entry.Name()]; !replaced && !isManifest(entry.Name()) {
			err = errors.Join(err, os.Symlink(filepath.Join(original, entry.Name()), filepath.Join(path, entry.Name())))
		}
	}
	return err
}

// hold locks a folder for as long as the file is open or this process lives.
func hold(dir string) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		file.Close()
		return nil, fmt.Errorf("%s is in use", dir)
	}
	return file, nil
}

// sweepScratch removes the scratch folders of dir that a killed run left.
func sweepScratch(dir string) error {
	for n := range maxScratch {
		if held, err := hold(scratchPath(dir, n)); err == nil {
			if err := errors.Join(os.RemoveAll(held.Name()), held.Close()); err != nil {
				return err
			}
		}
	}
	return nil
}
