package proxy

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stackrun/stackrun/runner/internal/plugincache"
)

func TestOnlyALargeProviderCollectsLessOften(t *testing.T) {
	for name, c := range map[string]struct {
		size      int64
		env, want []string
	}{
		"large":                 {size: largeProgram, want: []string{"GOGC=400"}},
		"small":                 {size: 30 << 20},
		"the user's percentage": {size: largeProgram, env: []string{"GOGC=50"}},
		"the user's limit":      {size: largeProgram, env: []string{"GOMEMLIMIT=1GiB"}},
	} {
		program := filepath.Join(t.TempDir(), "provider")
		if err := errors.Join(os.WriteFile(program, nil, 0o600), os.Truncate(program, c.size)); err != nil {
			t.Fatal(err)
		}
		if got := fewerCollections(Launch{Package: plugincache.Package{Program: program}, Env: c.env}); !slices.Equal(got, c.want) {
			t.Errorf("%s: the provider gets %q, want %q", name, got, c.want)
		}
	}
}
