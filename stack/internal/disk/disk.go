// Package disk has the few questions about paths that every package of stack asks.
package disk

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
)

// Upward yields dir and each folder above it.
func Upward(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(dir) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
		}
	}
}

// Abs returns a clean path: one that is absolute as it is, and any other from dir.
func Abs(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Exists is true of a symbolic link that leads nowhere too.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// WriteNew writes a file, and makes the folders above it.
func WriteNew(path string, text []byte, mode fs.FileMode) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, text, mode.Perm()))
}
