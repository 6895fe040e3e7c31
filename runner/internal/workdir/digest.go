package workdir

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/stack/lockfile"
)

// Contents identifies the files that Prepare put in a directory, and the modules and files outside it that
// they name. States, lock files and what engines or hooks made in a copy are no part of it.
type Contents []entry

type entry struct {
	name, origin, sum string
	executable        bool
}

// Contents reads the files that the engine reads in place as they are now.
func (d *Dir) Contents() (c Contents) {
	for _, files := range d.digested {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			it := files[name]
			if it.Mode.IsDir() || filepath.Base(name) == lockfile.Name || isStateName(name) {
				continue
			}
			if it.readInPlace {
				if now, _ := stat(it.origin); it.Sum == "" || now != it.From {
					it.Sum, _ = sumFile(it.origin) // one that cannot be read is of no use to the engine either
					it.From = now
					files[name] = it
				}
			}
			c = append(c, entry{name, it.origin, cmp.Or(it.digest, it.Sum), it.Mode&0o100 != 0})
		}
	}
	return c
}

// Digest is that of all the directory's [Contents].
func (d *Dir) Digest() string {
	return cmp.Or(d.lentDigest, d.Contents().Digest(func(string) bool { return false }))
}

// Digest is the same in every checkout. It leaves out the files whose absolute paths omit accepts.
func (c Contents) Digest(omit func(path string) bool) string {
	digest := sha256.New()
	for _, e := range c {
		if !omit(e.origin) {
			fmt.Fprintf(digest, "%q %t %q\n", e.name, e.executable, e.sum)
		}
	}
	return hex.EncodeToString(digest.Sum(nil))
}
