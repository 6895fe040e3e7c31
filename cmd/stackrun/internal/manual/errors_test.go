package manual

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// messages returns every string of the program's source, a line for each.
func messages(t *testing.T) string {
	t.Helper()
	var all strings.Builder
	collect := func(node ast.Node) bool {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			text, err := strconv.Unquote(literal.Value)
			must(t, err)
			all.WriteString(text + "\n")
		}
		return true
	}
	for _, folder := range []string{"cmd/internal", "dag", "runner", "stack"} {
		must(t, filepath.WalkDir(filepath.Join(root, folder), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err == nil {
				ast.Inspect(file, collect)
			}
			return err
		}))
	}
	return all.String()
}

// The first cell of each row quotes messages as code, with "…" for a name.
func TestQuotedMessagesAreTheRealOnes(t *testing.T) {
	source, quoted := messages(t), regexp.MustCompile("`([^`]+)`")
	rows := 0
	for line := range strings.Lines(readPage(t, "errors.md")) {
		if !strings.HasPrefix(line, "| ") || strings.HasPrefix(line, "| The message says ") {
			continue
		}
		rows++
		cell := strings.Split(line, "|")[1]
		quotes := quoted.FindAllStringSubmatch(cell, -1)
		if quotes == nil {
			t.Errorf("%q quotes no message", cell)
		}
		for _, quote := range quotes {
			for part := range strings.SplitSeq(quote[1], "…") {
				if !strings.Contains(source, strings.TrimSpace(part)) {
					t.Errorf("no message has %q", strings.TrimSpace(part))
				}
			}
		}
	}
	if rows == 0 {
		t.Error("the page has no table")
	}
}
