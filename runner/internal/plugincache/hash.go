package plugincache

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/mod/sumdb/dirhash"

	"github.com/stackrun/stackrun/runner/internal/cachedir"
	"golang.org/x/sync/singleflight"
	"golang.org/x/sys/unix"
)

const hashVersion = 1

// A stamp changes with any change to a package's files. It has each one's inode
// and change time, which unlike the modification time cannot be set back. It
// has no path, so that all links to one package share it.
type stamp struct {
	digest string
	// settled is when the clock has surely moved on from the last change. A
	// write before then might leave the change time as it is.
	settled time.Time
}

// How far apart two change times are at most, on file systems that keep
// fractions of a second and on those that do not.
const (
	fineTick   = 20 * time.Millisecond
	coarseTick = 2 * time.Second
)

func stampOf(dir string) (stamp, error) {
	names, err := dirhash.DirFiles(dir, "")
	if err != nil {
		return stamp{}, err
	}
	var s stamp
	var files []string
	for _, name := range names {
		var stat unix.Stat_t
		if err := unix.Stat(filepath.Join(dir, name), &stat); err != nil {
			return stamp{}, fmt.Errorf("%s: %w", filepath.Join(dir, name), err)
		}
		files = append(files, name, fmt.Sprint(stat.Dev, stat.Ino, stat.Size, stat.Mtim, stat.Ctim))
		tick := fineTick
		if stat.Ctim.Nsec == 0 {
			tick = coarseTick
		}
		if settled := time.Unix(stat.Ctim.Unix()).Add(tick); settled.After(s.settled) {
			s.settled = settled
		}
	}
	s.digest = digest(files...)
	return s, nil
}

type rememberedHash struct {
	Version int    `json:"version"`
	Hash    string `json:"hash"`
	// Check shows damage to the file.
	Check string `json:"check"`
}

var (
	hashing singleflight.Group
	// hashes has this run's hashes by stamp, since there may be no cache folder.
	hashes sync.Map
)

// hashOf returns the hash that a lock file has for the package in dir. It reads
// a package once, for as long as its files stay unchanged.
func hashOf(dir string) (string, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	s, err := stampOf(dir)
	if err != nil {
		return "", err
	}
	hash, err, _ := hashing.Do(s.digest, func() (any, error) {
		if hash, known := recallHash(s); known {
			return hash, nil
		}
		time.Sleep(min(time.Until(s.settled), fineTick))
		settled := !time.Now().Before(s.settled)
		hash, err := dirhash.HashDir(dir, "", dirhash.Hash1)
		if err != nil {
			return "", err
		}
		if after, err := stampOf(dir); err != nil || after.digest != s.digest {
			return "", errors.New("the package changed while it was being read")
		}
		if settled {
			rememberHash(s, hash)
		}
		return hash, nil
	})
	return hash.(string), err
}

func hashFile(s stamp) (string, error) {
	return cachedir.Join(filepath.Join("hashes", s.digest+".json"))
}

func recallHash(s stamp) (string, bool) {
	if hash, known := hashes.Load(s.digest); known {
		return hash.(string), true
	}
	path, err := hashFile(s)
	if err != nil {
		return "", false
	}
	text, _ := os.ReadFile(path)
	var r rememberedHash
	if json.Unmarshal(text, &r) != nil {
		return "", false
	}
	return r.Hash, r.Version == hashVersion && r.Check == digest(s.digest, r.Hash)
}

// rememberHash ignores faults: a lost hash is worked out again.
func rememberHash(s stamp, hash string) {
	hashes.Store(s.digest, hash)
	path, err := hashFile(s)
	if err != nil || os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return
	}
	text, _ := json.Marshal(rememberedHash{hashVersion, hash, digest(s.digest, hash)})
	_ = renameio.WriteFile(path, text, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}
