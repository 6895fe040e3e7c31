package source

import (
	"archive/tar"
	"archive/zip"
	"compress/bzip2"
	"compress/gzip"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// archiveSuffix also knows formats that are not supported, so that they are refused by name.
var archiveSuffix = regexp.MustCompile(`\.(zip|tar|tar\.gz|tgz|tar\.bz2|tbz2|tar\.xz|txz|tar\.zst|tzst)$`)

func formatOf(name string) string {
	return strings.TrimPrefix(archiveSuffix.FindString(name), ".")
}

// format is the archive format of the address, or "" if it is no archive.
func (a address) format() string {
	switch format := a.query.Get("archive"); format {
	case "":
		return formatOf(a.url.Path)
	case "false":
		return ""
	default:
		return format
	}
}

func checkFormat(format string) error {
	switch format {
	case "zip", "tar", "tar.gz", "tgz", "tar.bz2", "tbz2":
		return nil
	case "":
		return errors.New("it is neither a folder nor named like an archive: add ?archive=zip (or tar.gz)")
	}
	return fmt.Errorf("%q archives are not supported: use zip, tar, tar.gz or tar.bz2", format)
}

func (f *Fetcher) errTooLarge() error {
	return fmt.Errorf("the archive is past the limit of %d MiB or %d files", f.maxBytes>>20, f.maxEntries)
}

// unpack extracts file, the archive that a names, into a new folder.
func (f *Fetcher) unpack(a address, file string) (string, error) {
	if err := checkFormat(a.format()); err != nil {
		return "", err
	}
	if a.query.Has("checksum") {
		if err := verify(file, a.query.Get("checksum")); err != nil {
			return "", err
		}
	}
	dir, err := f.tempDir()
	if err != nil {
		return "", err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	x := &extraction{root: root, bytesLeft: f.maxBytes, entriesLeft: f.maxEntries, tooLarge: f.errTooLarge()}
	if a.format() == "zip" {
		err = x.zip(file)
	} else {
		err = x.tar(file, a.format())
	}
	if err == nil {
		err = x.checkLinks()
	}
	if err != nil {
		return "", errors.Join(fmt.Errorf("unpacking as %s: %w", a.format(), err), os.RemoveAll(dir))
	}
	return dir, nil
}

// verify compares file with a checksum written "sha256:HEX", or "HEX" alone.
func verify(file, checksum string) error {
	kind, want, named := strings.Cut(checksum, ":")
	if !named {
		want = checksum
	}
	for name, h := range map[string]hash.Hash{"md5": md5.New(), "sha1": sha1.New(), "sha256": sha256.New(), "sha512": sha512.New()} {
		if len(want) != 2*h.Size() || named && name != kind {
			continue
		}
		in, err := os.Open(file)
		if err != nil {
			return err
		}
		defer in.Close()
		if _, err := io.Copy(h, in); err != nil {
			return err
		}
		if got := hex.EncodeToString(h.Sum(nil)); !strings.EqualFold(got, want) {
			return fmt.Errorf("the archive's checksum is %s:%s, not %s", name, got, want)
		}
		return nil
	}
	return errors.New("this checksum is not supported: write md5:, sha1:, sha256: or sha512: and the whole sum in hex")
}

// extraction writes an archive's entries below root, within limits.
type extraction struct {
	root        *os.Root
	bytesLeft   int64
	entriesLeft int
	tooLarge    error
	links       []string
}

func (x *extraction) zip(file string) error {
	archive, err := zip.OpenReader(file)
	if err != nil {
		return err
	}
	defer archive.Close()
	for _, entry := range archive.File {
		contents, err := entry.Open()
		if err != nil {
			return err
		}
		// Some Windows programs separate folders with a backslash.
		err = x.add(strings.ReplaceAll(entry.Name, `\`, "/"), entry.Mode(), entry.FileInfo().Size(), contents)
		if err := errors.Join(err, contents.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (x *extraction) tar(file, format string) error {
	in, err := os.Open(file)
	if err != nil {
		return err
	}
	defer in.Close()
	var stream io.Reader = in
	switch format {
	case "tar.gz", "tgz":
		if stream, err = gzip.NewReader(in); err != nil {
			return err
		}
	case "tar.bz2", "tbz2":
		stream = bzip2.NewReader(in)
	}
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch header.Typeflag {
		case tar.TypeXGlobalHeader:
			err = x.admit(".", 0)
		case tar.TypeSymlink:
			err = x.add(header.Name, fs.ModeSymlink, 0, strings.NewReader(header.Linkname))
		case tar.TypeLink:
			if err = x.admit(header.Name, 0); err == nil {
				err = x.root.Link(header.Linkname, header.Name)
				x.links = append(x.links, header.Name) // it may be a second name of a symbolic link
			}
		default:
			err = x.add(header.Name, header.FileInfo().Mode(), header.Size, archive)
		}
		if err != nil {
			return err
		}
	}
}

// admit counts an entry against the limits and makes its parent folder. Both
// readers fail on an entry that is longer than the size it declares.
func (x *extraction) admit(name string, size int64) error {
	if !filepath.IsLocal(name) {
		return fmt.Errorf("the entry %q lies outside the archive", name)
	}
	x.entriesLeft--
	x.bytesLeft -= size
	if size < 0 || x.entriesLeft < 0 || x.bytesLeft < 0 {
		return x.tooLarge
	}
	return x.root.MkdirAll(filepath.Dir(name), 0o755)
}

func (x *extraction) add(name string, mode fs.FileMode, size int64, contents io.Reader) error {
	if err := x.admit(name, size); err != nil {
		return err
	}
	switch {
	case mode.IsDir() || strings.HasSuffix(name, "/"):
		return x.root.MkdirAll(filepath.Clean(name), 0o755)
	case mode&fs.ModeSymlink != 0:
		target, err := io.ReadAll(io.LimitReader(contents, 4096))
		if err != nil {
			return err
		}
		x.links = append(x.links, name)
		return x.root.Symlink(string(target), name)
	case !mode.IsRegular():
		return fmt.Errorf("the entry %q is not a file, a folder or a link", name)
	}
	out, err := x.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode.Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, contents)
	return errors.Join(err, out.Close())
}

// checkLinks runs last, because a later link can change where an earlier one leads.
func (x *extraction) checkLinks() error {
	for _, name := range x.links {
		if _, err := x.root.Stat(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the link %q leads outside the archive, or in a circle", name)
		}
	}
	return nil
}
