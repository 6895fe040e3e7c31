package workdir

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/stackrun/stackrun/stack/copier"
	"github.com/stackrun/stackrun/stack/lockfile"
)

// item is something that belongs in the working directory.
type item struct {
	placed
	origin   string // the file to copy; "" if it is generated, kept, or not fetched in this run
	contents []byte // of a generated file
	secret   bool
	// digest stands in for Sum where the contents differ between checkouts.
	digest string
	// readInPlace says that the engine reads the original, so its Sum holds only while its stamp does.
	readInPlace bool
}

// listing holds items by their path from a root.
type listing map[string]item

func (l listing) omit(drop func(name string) bool) {
	maps.DeleteFunc(l, func(name string, _ item) bool { return drop(name) })
}

// resolve returns the name that a write to name ends up at, through the links among its folders.
func (l listing) resolve(name string) string {
	for range 40 {
		link := filepath.Dir(name)
		for link != "." && l[link].Mode&fs.ModeSymlink == 0 {
			link = filepath.Dir(link)
		}
		target := filepath.Join(filepath.Dir(link), l[link].Sum, strings.TrimPrefix(name, link))
		if link == "." || filepath.IsAbs(l[link].Sum) || !filepath.IsLocal(target) {
			break
		}
		name = target
	}
	return name
}

// walker lists a local folder by Terragrunt's copy rules: links are followed,
// and names that start with a dot are left out unless they are asked for.
type walker struct {
	layer            layer
	include, exclude []string
	ignore           []string // absolute paths
	// inPlace lists a folder that is not copied: its dotfiles count, and nothing in it is a fault.
	inPlace bool

	files listing
	// included holds the folders that a pattern has asked for, and with them all below.
	included map[string]bool
}

func (w walker) list(root string) (listing, error) {
	for _, patterns := range []*[]string{&w.include, &w.exclude} {
		*patterns = slices.Clone(*patterns)
		for i, pattern := range *patterns {
			if !doublestar.ValidatePattern(pattern) {
				return nil, fmt.Errorf("%q in include_in_copy or exclude_from_copy is not a valid pattern", pattern)
			}
			(*patterns)[i] = filepath.Join(".", strings.TrimPrefix(pattern, root+"/"))
		}
	}
	w.files, w.included = listing{}, map[string]bool{}
	err := copier.Walk(root, w.visit)
	switch {
	case errors.Is(err, copier.ErrLoop):
		return nil, fmt.Errorf("%w: remove the link, or name it in exclude_from_copy", err)
	case errors.Is(err, copier.ErrTooLarge):
		return nil, fmt.Errorf("%w: name a narrower source, or use exclude_from_copy", err)
	}
	return w.files, ignoreMissing(err)
}

func listInPlace(dir string, ignore []string) (listing, error) {
	return walker{layer: fromUnit, inPlace: true, ignore: ignore}.list(dir)
}

func (w *walker) visit(e copier.Entry) (enter bool, err error) {
	if isBookkeeping(filepath.Base(e.Name)) || slices.Contains(w.ignore, e.Path) || matchesAny(w.exclude, e.Name) {
		return false, nil
	}
	wanted := w.included[filepath.Dir(e.Name)] || matchesAny(w.include, e.Name)
	hidden := !wanted && w.hides(e)
	switch {
	case hidden && !w.mayIncludeBelow(e.Name), e.Err != nil && (w.inPlace || hidden):
		return false, nil
	case e.Err != nil:
		return false, ignoreMissing(e.Err) // a link to nothing
	case e.Info.IsDir():
		if !hidden {
			w.files[e.Name] = item{placed: placed{Layer: w.layer, Mode: fs.ModeDir}}
		}
		w.included[e.Name] = wanted
		// A record marks another unit's copy, in a download folder without a dot.
		return !exists(filepath.Join(e.Path, recordFile)), nil
	case e.Info.Mode().IsRegular() && !hidden:
		file, err := stat(e.Path)
		if err != nil {
			return false, ignoreMissing(err)
		}
		w.files[e.Name] = item{origin: e.Path, readInPlace: w.inPlace, placed: placed{Layer: w.layer, Mode: file.perm(), From: file, Recent: file.recent()}}
	}
	return false, nil
}

func (w *walker) hides(e copier.Entry) bool {
	dir, base := filepath.Dir(e.Name), filepath.Base(e.Name)
	if strings.Contains("/"+dir+"/", "/.") && dir != "." {
		return true
	}
	if base[0] != '.' || base == lockfile.Name || base == ".tflint.hcl" {
		return false
	}
	if !w.inPlace {
		return true
	}
	itself, _ := lstat(e.Path) // a link to a folder counts as the file that it is
	return itself.isDir()
}

// mayIncludeBelow reports whether a pattern could match something inside the hidden folder name.
func (w *walker) mayIncludeBelow(name string) bool {
	depth := strings.Count(name, "/") + 1
	return slices.ContainsFunc(w.include, func(pattern string) bool {
		parts := strings.Split(pattern, "/")
		if at := slices.Index(parts, "**"); at >= 0 && at < depth {
			return doublestar.MatchUnvalidated(strings.Join(parts[:at+1], "/"), name)
		}
		return len(parts) > depth && doublestar.MatchUnvalidated(strings.Join(parts[:depth], "/"), name)
	})
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) })
}

// isBookkeeping names what stackrun, Terragrunt and the engines keep for themselves. It is never copied.
func isBookkeeping(base string) bool {
	switch base {
	case defaultDownloadDir, ".terraform", sourceManifest, unitManifest, revisionFile, ".terragrunt-init-required":
		return true
	}
	return strings.HasPrefix(base, ownPrefix) || base[0] == '.' && strings.HasSuffix(base, ".lock.info")
}

// listFetched lists a download, which is taken whole: with its dotfiles, and its links as links.
func listFetched(root string) (listing, error) {
	files := listing{}
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if isBookkeeping(entry.Name()) || entry.Name() == ".git" {
			return skip(entry)
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		it := item{origin: filepath.Join(root, name), placed: placed{Layer: fromSource, Mode: entry.Type()}}
		switch entry.Type() {
		case fs.ModeDir:
		case fs.ModeSymlink:
			it.Sum, err = os.Readlink(it.origin)
		case 0:
			it.Mode = info.Mode().Perm()
			it.Sum, err = sumFile(it.origin)
		default:
			return nil
		}
		files[name] = it
		return err
	})
	return files, err
}

// skip passes over one entry of a walk, with all that is below it.
func skip(entry fs.DirEntry) error {
	if entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

func sumOf(contents []byte) string {
	sum := sha256.Sum256(contents)
	return hex.EncodeToString(sum[:])
}

func sumFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}
