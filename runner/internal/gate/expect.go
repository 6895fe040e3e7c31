package gate

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
	"sync"

	"github.com/stackrun/stackrun/runner/internal/engine"
)

// Expected is what reviewed plans change, by unit.
type Expected map[string][]Reviewed

// A Reviewed is a change as a report has it. Many instances can have the same masked
// address, so a masked one counts only by its Digest, and without that for nothing.
type Reviewed struct {
	engine.Change
	Digest string
}

// One salt serves a whole report, so that checking a plan takes one digest for each of its changes.
var salt = sync.OnceValue(rand.Text)

// Digest stands for an address that must not be shown. It has the form SALT:HASH.
func Digest(address string) string { return digest(salt(), address) }

func digest(salt, address string) string {
	// The rounds slow down guessing, and still let a plan have thousands of secret keys.
	const rounds = 4096
	hash, err := pbkdf2.Key(sha256.New, address, []byte(salt), rounds, 18)
	if err != nil { // a salt that is too short for FIPS mode
		return ""
	}
	return salt + ":" + base64.RawURLEncoding.EncodeToString(hash)
}

// lacks returns the changes that no review lists for the unit. A reviewed
// deletion covers a replacement, which does less; not the other way round.
func (e Expected) lacks(unit string, destroys []engine.Change) []engine.Change {
	if e == nil {
		return nil
	}
	listed, salts := map[Reviewed]bool{}, map[string]bool{}
	for _, change := range e[unit] {
		if salt, _, masked := strings.Cut(change.Digest, ":"); masked {
			change.Address, salts[salt] = "", true
		}
		listed[change] = true
	}
	covers := func(address, digest string, action engine.Action) bool {
		return listed[Reviewed{engine.Change{Address: address, Action: engine.Delete}, digest}] ||
			listed[Reviewed{engine.Change{Address: address, Action: action}, digest}]
	}
	return slices.DeleteFunc(slices.Clone(destroys), func(change engine.Change) bool {
		covered := covers(change.Address, "", change.Action)
		for salt := range salts {
			covered = covered || covers("", digest(salt, change.Address), change.Action)
		}
		return covered
	})
}
