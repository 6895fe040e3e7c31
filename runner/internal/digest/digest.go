// Package digest hashes sequences of texts and files. Records and saved plans
// store its results, so they must not change between releases.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"os"
)

// A Digest hashes a sequence of texts.
type Digest struct{ hash hash.Hash }

// New starts a digest with the texts.
func New(texts ...string) Digest {
	d := Digest{sha256.New()}
	d.Add(texts...)
	return d
}

// Add appends texts.
func (d Digest) Add(texts ...string) {
	for _, text := range texts {
		fmt.Fprintf(d.hash, "%d:%s", len(text), text)
	}
}

// AddFiles appends contents, not paths, which differ between checkouts. A missing file is empty.
func (d Digest) AddFiles(paths ...string) {
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		d.Add(string(content))
	}
}

func (d Digest) String() string { return hex.EncodeToString(d.hash.Sum(nil)) }
