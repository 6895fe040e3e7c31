package source

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stackrun/stackrun/stack/internal/enginetest"
)

// An entry's text is its content, or the target of a link.
type entry struct {
	kind       byte
	name, text string
}

func file(name, text string) entry      { return entry{tar.TypeReg, name, text} }
func symlink(name, target string) entry { return entry{tar.TypeSymlink, name, target} }

func tarGz(t testing.TB, entries ...entry) string {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	w := tar.NewWriter(compressed)
	var err error
	for _, e := range entries {
		header := &tar.Header{Typeflag: e.kind, Name: e.name, Mode: 0o755, Linkname: e.text}
		if e.kind == tar.TypeReg {
			header.Linkname, header.Size = "", int64(len(e.text))
		}
		err = errors.Join(err, w.WriteHeader(header))
		_, writeErr := io.WriteString(w, e.text[:header.Size])
		err = errors.Join(err, writeErr)
	}
	if err := errors.Join(err, w.Close(), compressed.Close()); err != nil {
		t.Fatal(err)
	}
	return packed.String()
}

func zipped(t testing.TB, entries ...entry) string {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name, Method: zip.Deflate}
		if e.kind == tar.TypeSymlink {
			header.SetMode(os.ModeSymlink | 0o777)
		}
		contents, err := w.CreateHeader(header)
		if err == nil {
			_, err = io.WriteString(contents, e.text)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.String()
}

func onDisk(t *testing.T, name, archive string) string {
	return "file://" + filepath.Join(enginetest.Write(t, files{name: archive}), name)
}

func TestArchives(t *testing.T) {
	f := newFetcher(t)
	want := files{"é/a": "1", "link": "1"}
	archive := zipped(t, file("é/", ""), file(`é\a`, "1"), symlink("link", "é/a"))
	wantFiles(t, f, onDisk(t, "m.zip", archive), want)
	wantFiles(t, f, onDisk(t, "m", archive)+fmt.Sprintf("?archive=zip&checksum=sha256:%x", sha256.Sum256([]byte(archive))), want)
	wantFiles(t, f, onDisk(t, "m.tgz", tarGz(t, entry{tar.TypeDir, "./", ""}, file("./é/a", "1"), entry{tar.TypeLink, "link", "./é/a"})), want)

	wantRefusal(t, f, onDisk(t, "m.zip", archive)+"?checksum="+strings.Repeat("0", 64), "checksum is sha256:")
	wantRefusal(t, f, onDisk(t, "m.zip", archive)+"?checksum=file:sums", "checksum is not supported")
	wantRefusal(t, f, onDisk(t, "m", archive), "?archive=zip")
	wantRefusal(t, f, onDisk(t, "m.zip", archive[:40]), "unpacking as zip")
	wantRefusal(t, f, onDisk(t, "m.tgz", "<html>a login page"), "unpacking as tgz")

	dir, _ := f.Fetch(t.Context(), onDisk(t, "m.tgz", tarGz(t, file("script", ""))))
	if info, err := os.Stat(filepath.Join(dir, "script")); err != nil || info.Mode()&0o100 == 0 {
		t.Errorf("the script is not executable: %v", err)
	}
}

func TestEntriesCannotLeaveTheirFolder(t *testing.T) {
	f, outside := newFetcher(t), enginetest.Write(t, files{"kept": "kept"})
	for _, entries := range [][]entry{
		{file("../escaped", "x")},
		{file(outside+"/kept", "x")},
		{symlink("l", outside)},
		{symlink("l", outside+"/absent")},
		{symlink("l", outside), file("l/kept", "x")},
		{symlink("l", outside+"/kept"), file("l", "x")},
		{symlink("up", "here/.."), symlink("here", ".")},
		{symlink("a", "b"), symlink("b", "a")},
	} {
		wantRefusal(t, f, onDisk(t, "m.tgz", tarGz(t, entries...)), "unpacking")
		wantRefusal(t, f, onDisk(t, "m.zip", zipped(t, entries...)), "unpacking")
	}
	wantRefusal(t, f, onDisk(t, "m.tgz", tarGz(t, entry{tar.TypeLink, "l", outside + "/kept"})), "unpacking")
	wantRefusal(t, f, onDisk(t, "m.tgz", tarGz(t, symlink("d/l", ".."), entry{tar.TypeLink, "l", "d/l"})), "leads outside")
	wantRefusal(t, f, onDisk(t, "m.tgz", tarGz(t, entry{tar.TypeFifo, "pipe", ""})), "not a file")
	wantFiles(t, f, "file://"+outside, files{"kept": "kept"})
	if left, err := os.ReadDir(f.root); err != nil || len(left) > 0 {
		t.Errorf("refused archives left %v, %v", left, err)
	}
}

func TestArchiveLimits(t *testing.T) {
	f := newFetcher(t)
	f.maxBytes, f.maxEntries = 1000, 2
	half := strings.Repeat("x", 500)
	for name, pack := range map[string]func(testing.TB, ...entry) string{"m.zip": zipped, "m.tgz": tarGz} {
		wantFiles(t, f, onDisk(t, name, pack(t, file("a", half), file("b", half))), files{"a": half, "b": half})
		wantRefusal(t, f, onDisk(t, name, pack(t, file("a", half), file("b", half+"x"))), "past the limit")
		wantRefusal(t, f, onDisk(t, name, pack(t, file("a", ""), file("b", ""), file("c", ""))), "past the limit")
	}
}

// FuzzArchive tries any bytes as each format, and well-formed archives with any names and links.
func FuzzArchive(f *testing.F) {
	entries := []entry{file("d/a", "1"), symlink("l", "d/a")}
	f.Add([]byte(zipped(f, entries...)), "fd/a\nld/l>..\nhl>d/l")
	f.Add([]byte(tarGz(f, entries...)), "lup>here/..\nlhere>.\nfup/a")
	f.Add([]byte{}, "ll>absent/../..\ndd/")
	kinds := map[byte]byte{'f': tar.TypeReg, 'd': tar.TypeDir, 'l': tar.TypeSymlink, 'h': tar.TypeLink}
	f.Fuzz(func(t *testing.T, raw []byte, listing string) {
		var packed bytes.Buffer
		w := tar.NewWriter(&packed)
		for line := range strings.FieldsFuncSeq(listing, func(r rune) bool { return r == '\n' }) {
			name, target, _ := strings.Cut(line[1:], ">")
			_ = w.WriteHeader(&tar.Header{Typeflag: kinds[line[0]], Name: name, Linkname: target}) // an invalid entry is left out
		}
		if err := w.Close(); err != nil {
			t.Skip(err)
		}
		checkUnpacking(t, "tar", packed.Bytes())
		for _, format := range []string{"zip", "tar", "tgz", "tbz2"} {
			checkUnpacking(t, format, raw)
		}
	})
}

// checkUnpacking wants a refusal that leaves nothing, or a folder within the limits that no link leaves.
func checkUnpacking(t *testing.T, format string, archive []byte) {
	f := NewFetcher()
	f.maxBytes, f.maxEntries, f.root = 10_000, 20, t.TempDir()
	dir, err := f.Fetch(t.Context(), onDisk(t, "m."+format, string(archive)))
	left, _ := os.ReadDir(f.root)
	if err != nil && len(left) > 0 || len(left) > 1 {
		t.Fatalf("%s: %v, and it left %v", format, err, left)
	}
	if err != nil {
		return
	}
	dir, _ = filepath.EvalSymlinks(dir)
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, syscall.ENAMETOOLONG) {
			return nil
		} else if err != nil {
			return err
		}
		if target, err := filepath.EvalSymlinks(path); err == nil && !strings.HasPrefix(target+"/", dir+"/") {
			return fmt.Errorf("%s leads to %s", path, target)
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() > f.maxBytes {
			return fmt.Errorf("%s has %d bytes", path, info.Size())
		}
		return nil
	})
	if err != nil {
		t.Fatalf("%s: %v", format, err)
	}
}
