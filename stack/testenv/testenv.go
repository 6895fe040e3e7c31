// Package testenv tells the tests of every package what this run covers.
//
// `make test` promises to need only Go and one engine. It names that engine in
// TEST_ENGINES, and passes -short. `make test-all` then names the other engine,
// and leaves out -short. A plain `go test` does all of it at once. Nothing here
// looks at what is installed, so a missing program fails the tests that need it.
package testenv

import (
	"os"
	"strings"
	"testing"
)

// Engines returns the engines that a test is to run on: those in TEST_ENGINES, or else both.
func Engines() []string {
	if named := strings.Fields(os.Getenv("TEST_ENGINES")); len(named) > 0 {
		return named
	}
	return BothEngines()
}

// BothEngines is for the tests that `make test` leaves out, which have only one run to cover both.
func BothEngines() []string { return []string{"tofu", "terraform"} }

// NeedsTools leaves a test to `make test-all`. It is for one that needs providers,
// an S3 server, a particular engine or another program.
func NeedsTools(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("`make test-all` runs it")
	}
}
