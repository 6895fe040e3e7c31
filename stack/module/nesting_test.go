package module_test

import (
	"fmt"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack/internal/enginetest"
	"github.com/stackrun/stackrun/stack/module"
)

// askEverything makes each query that follows expressions, of a module that has one file.
func askEverything(t *testing.T, name, text string) error {
	module.Scan(func(dir string) map[string]module.ScanFile {
		return map[string]module.ScanFile{name: {Contents: []byte(text)}}
	}, nil)
	m, err := module.Open(enginetest.Write(t, files{name: text}), "", true)
	if err != nil {
		return err
	}
	m.WrittenBackend()
	m.BackendDigest()
	m.InitDigest()
	m.EarlyVariables()
	m.ProviderTypes()
	m.ProviderTargets()
	m.ProviderVariables()
	m.OutputsFrom(nil, true)
	m.Volatile("p.x")
	return nil
}

const usesLocal = "terraform {\n backend \"local\" { path = local.x }\n}\nprovider \"p\" { a = local.x }\nresource \"p\" \"x\" { a = local.x }\n"

// FuzzNesting nests two pieces far past the limit, on a stack that such depth would overflow.
func FuzzNesting(f *testing.F) {
	for _, pair := range [][2]string{
		{"[", "]"}, {`"${`, `}"`}, {"f(", ")"}, {"{a=", "}"}, {"a?b:", ""}, {"!", ""}, {"", ".a"}, {"", "[*]"}, {"", ".*"},
		{"[for a in ", ":a]"}, {"<<E\n${", "}\nE\n"}, {`{"a":`, "}"}, {"(/*)*/", ")"},
	} {
		f.Add(pair[0], pair[1], uint16(100))
		f.Add(pair[0], pair[1], uint16(30_000))
	}
	f.Fuzz(func(t *testing.T, opening, closing string, depth uint16) {
		defer debug.SetMaxStack(debug.SetMaxStack(128 << 20))
		nested := strings.Repeat(opening[:min(len(opening), 12)], int(depth)) + "1" + strings.Repeat(closing[:min(len(closing), 12)], int(depth))
		_ = askEverything(t, "main.tf", usesLocal+"locals {\n x = "+nested+"\n}\n")
		_ = askEverything(t, "main.tf.json", `{"provider": {"p": {"a": `+nested+`}}}`)
		_ = askEverything(t, "main.tf.json", fmt.Sprintf(`{"provider": {"p": {"a": %q}}}`, "${"+nested+"}"))
	})
}
