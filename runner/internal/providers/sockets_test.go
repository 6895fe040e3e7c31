package providers

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSocketPathIsNoURL(t *testing.T) {
	for _, name := range []string{"#1", "50%", "a?b"} {
		m := newMachine(t, "tofu")
		m.env["PROBE_SOCKETS"] = filepath.Join(scratch, name)
		check(os.MkdirAll(m.env["PROBE_SOCKETS"], 0o700))
		m.contains(m.unit(thing).applied(), "1 added")
	}
}
