package lockfile

import (
	"fmt"
	"slices"
	"testing"
)

func TestWithEntriesOf(t *testing.T) {
	file := func(addresses ...string) []byte {
		text := []byte("# header\n")
		for _, address := range addresses {
			text = fmt.Appendf(text, "\nprovider %q {\n  version = \"1.0.0\"\n}\n", address)
		}
		return text
	}
	const first, last = "a.example/x/first", "z.example/x/last"
	got, added := WithEntriesOf(file("registry.opentofu.org/x/same"), file(first, "registry.terraform.io/x/same", last))
	if want := file(first, "registry.opentofu.org/x/same", last); string(got) != string(want) || !slices.Equal(added, []string{first, last}) {
		t.Errorf("added %q, and got\n%s\nwant\n%s", added, got, want)
	}
}
