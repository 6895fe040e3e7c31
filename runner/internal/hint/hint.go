// Package hint words the parts that messages share: commands, paths and lists.
package hint

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stackrun/stackrun/stack"
)

var plainWord = regexp.MustCompile(`^[\pL\pN_./=:@+-]+$`)

// Command words a stackrun command, ready to be pasted into a shell.
func Command(words ...string) string {
	text := "`stackrun"
	for _, word := range words {
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		text += " " + word
	}
	return text + "`"
}

// Some lists at most so many items, and counts the rest.
func Some(items []string, most int) string {
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// Relative gives an absolute path as it is reached from dir.
func Relative(dir, path string) string {
	if rel, err := filepath.Rel(dir, path); err == nil {
		return rel
	}
	return path
}

// Below makes a path absolute, if it is relative to dir.
func Below(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// Headline is the first line of an error.
func Headline(err error) string {
	if problem, ok := errors.AsType[*stack.Problem](err); ok {
		return problem.Summary
	}
	line, _, _ := strings.Cut(strings.TrimSpace(err.Error()), "\n")
	return strings.TrimPrefix(line, "Error: ")
}
