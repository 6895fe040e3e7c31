// Package glob matches absolute paths against patterns that are written
// relative to a folder, whose own name is never taken for a pattern.
package glob

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/stackrun/stackrun/stack/internal/disk"
)

// The limits keep a match from taking exponential time.
const (
	maxLength       = 4096
	maxAlternatives = 1024
	maxRecursive    = 8
)

const special = `*?[{\`

// A Pattern is a fixed folder, and what must match below it.
type Pattern struct {
	// Base is absolute. Every match is Base or lies below it.
	Base string
	rest string
	// A pattern that ends in @NAME also matches the instances of that name in the folders before the @.
	instance, folderBase, folderRest string
}

// Literal returns the pattern that matches one path.
func Literal(dir, path string) Pattern { return Pattern{Base: disk.Abs(dir, path)} }

// Parse reads a pattern that starts at the absolute folder dir.
func Parse(dir, text string) (Pattern, error) {
	p, err := parse(dir, text)
	if err != nil {
		return p, err
	}
	return p.withInstance(dir, text), nil
}

func parse(dir, text string) (Pattern, error) {
	first := strings.IndexAny(text, special)
	switch {
	case text == "":
		return Pattern{}, errors.New("it is empty")
	case len(text) > maxLength:
		return Pattern{}, fmt.Errorf("it is longer than the limit of %d bytes", maxLength)
	case first < 0:
		return Literal(dir, text), nil
	case !doublestar.ValidatePattern(text):
		return Pattern{}, errors.New("a bracket or a brace is not closed")
	case strings.Count(text, "**") > maxRecursive:
		return Pattern{}, fmt.Errorf("it has ** more often than the limit of %d", maxRecursive)
	case alternatives(text) > maxAlternatives:
		return Pattern{}, fmt.Errorf("its braces give more than the limit of %d alternatives", maxAlternatives)
	}
	cut := strings.LastIndexByte(text[:first], '/') + 1
	p := Literal(dir, text[:cut])
	p.rest = strings.TrimRight(text[cut:], "/")
	return p, nil
}

// alternatives is an upper bound on the number of patterns that the braces stand for.
func alternatives(text string) int {
	product := 1
	for _, group := range strings.Split(text, "{")[1:] {
		if product *= strings.Count(group, ",") + 1; product > maxAlternatives {
			break
		}
	}
	return product
}

// Rest is the part of the pattern that must match below Base.
func (p Pattern) Rest() string { return p.rest }

// IsLiteral reports whether p matches one path alone.
func (p Pattern) IsLiteral() bool { return p.rest == "" }

// IsRecursive reports whether p matches at any depth.
func (p Pattern) IsRecursive() bool { return strings.Contains(p.rest, "**") }

// Matches reports whether p matches path itself.
func (p Pattern) Matches(path string) bool {
	name, below := Within(p.Base, path)
	switch {
	case !below || name == "":
		return below && (p.rest == "" || p.rest == "**")
	case p.rest == "":
		return false
	}
	return doublestar.MatchUnvalidated(p.rest, name)
}

// Covers reports whether p matches path or a folder above it.
func (p Pattern) Covers(path string) bool {
	if _, below := Within(p.Base, path); !below || p.rest == "" {
		return below
	}
	for ; !p.Matches(path); path = filepath.Dir(path) {
		if path == p.Base {
			return false
		}
	}
	return true
}

// Within reports whether the clean path is dir or lies below it, and returns the part below.
func Within(dir, path string) (name string, ok bool) {
	name, ok = strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	if !ok || name == "" {
		return "", ok
	}
	return name[1:], name[0] == '/'
}

// CoveredBy reports whether any of the patterns covers dir.
func CoveredBy(patterns []Pattern, dir string) bool {
	return slices.ContainsFunc(patterns, func(pattern Pattern) bool { return pattern.Covers(dir) })
}
