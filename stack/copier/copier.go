// Package copier holds the two steps of copying a folder that generated stacks and
// working directories share: listing it through its links, and writing one file whole.
// What is copied, and what is removed later, is for the caller to say.
package copier

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// maxEntries stops links that multiply a tree, and a source that is far too wide.
const maxEntries = 200_000

var (
	// ErrLoop says that a symbolic link leads to itself, or to a folder that it lies in.
	ErrLoop = errors.New("the symbolic link leads into a loop")
	// ErrTooLarge says that a folder holds more than can be copied.
	ErrTooLarge = fmt.Errorf("the source has more than the limit of %d files", maxEntries)
)

// An Entry is a file or a folder that [Walk] has found.
type Entry struct {
	// Name is the path from the root, and Path that joined to the root.
	Name, Path string
	// Info describes what a link leads to. It is nil if Err is set.
	Info fs.FileInfo
	Err  error
}

// Walk visits all below root in order of name, following symbolic links. It enters a folder if
// visit says so, and visits it again, with Err set, if it then cannot be listed or is a loop.
func Walk(root string, visit func(Entry) (enter bool, err error)) error {
	w := walk{visit: visit}
	info, err := os.Stat(root)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(root)
	if err != nil {
		return err
	}
	return w.entries(Entry{Name: ".", Path: root}, entries, []fs.FileInfo{info})
}

type walk struct {
	visit   func(Entry) (bool, error)
	visited int
}

// entries visits what dir holds. above has the folders that they lie in.
func (w *walk) entries(dir Entry, entries []fs.DirEntry, above []fs.FileInfo) error {
	for _, entry := range entries {
		e := Entry{Name: filepath.Join(dir.Name, entry.Name()), Path: filepath.Join(dir.Path, entry.Name())}
		w.visited++
		if w.visited > maxEntries {
			return fmt.Errorf("%s: %w", e.Path, ErrTooLarge)
		}
		e.Info, e.Err = os.Stat(e.Path)
		if errors.Is(e.Err, syscall.ELOOP) {
			e.Err = fmt.Errorf("%s: %w", e.Path, ErrLoop)
		}
		enter, err := w.visit(e)
		if err == nil && enter && e.Err == nil && e.Info.IsDir() {
			err = w.enter(e, above)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) enter(dir Entry, above []fs.FileInfo) error {
	entries, err := os.ReadDir(dir.Path)
	if slices.ContainsFunc(above, func(other fs.FileInfo) bool { return os.SameFile(other, dir.Info) }) {
		err = fmt.Errorf("%s: %w", dir.Path, ErrLoop)
	}
	if err != nil {
		_, err = w.visit(Entry{Name: dir.Name, Path: dir.Path, Err: err})
		return err
	}
	return w.entries(dir, entries, append(above, dir.Info))
}

// Write replaces the file name below root, and makes its folders. A failure leaves the old file as it
// was, and no link can lead the write out of root. It does not wait for the disk, so it is only for
// files that can be made again.
func Write(root *os.Root, name string, mode fs.FileMode, contents io.Reader) error {
	return replace(root, name, func(draft string) error {
		out, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, contents)
		return errors.Join(err, out.Chmod(mode), out.Close())
	})
}

// Link is [Write] for a symbolic link.
func Link(root *os.Root, name, target string) error {
	return replace(root, name, func(draft string) error { return root.Symlink(target, draft) })
}

func replace(root *os.Root, name string, create func(draft string) error) error {
	draft := filepath.Join(filepath.Dir(name), ".stackrun-new-"+rand.Text())
	err := root.MkdirAll(filepath.Dir(name), 0o755)
	if err == nil {
		err = create(draft)
	}
	if err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		_ = root.Remove(draft) // it may not have been made
		return fmt.Errorf("writing %s: %w", filepath.Join(root.Name(), name), err)
	}
	return nil
}
