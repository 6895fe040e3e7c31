// Package report turns the outcome of a run, or a graph of units, into documents.
//
// The JSON form of [runner.Report] is the one that is stored: [Read] opens what any
// release wrote, and [Merge] joins the reports of a pipeline's jobs. From a report
// come the [Markdown] of a review, which is cut to fit a comment with its deletions
// last to go, and one HTML file, which package page draws. A [Graph] is written in the
// same ways, and as DOT and Mermaid. Package text has the wording that all of these
// share with the console.
package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/stackrun/stackrun/runner"
)

// commentLimit leaves room for a few lines of the user's own in a GitHub
// comment of 65,536 characters.
const commentLimit = 65000

// Formats lists the formats of [Format].
var Formats = []string{"json", "markdown", "html"}

// Format writes r in one of the [Formats]. The page takes from g,
// which may be nil, what passes along the edges.
func Format(w io.Writer, format string, r *runner.Report, g *Graph) error {
	switch format {
	case "markdown":
		_, err := io.WriteString(w, Markdown(r, commentLimit))
		return err
	case "html":
		return writePage(w, g, r)
	default:
		return writeJSON(w, ForJSON(r))
	}
}

// Write writes Markdown if path ends in .md, a page if it ends in .html,
// and JSON otherwise.
func Write(path string, r *runner.Report, g *Graph) error {
	var b bytes.Buffer
	err := Format(&b, formatOf(path), r, g)
	if err == nil {
		err = replaceFile(path, b.Bytes())
	}
	if err != nil {
		return fmt.Errorf("write the report %s: %w", path, err)
	}
	return nil
}

// WriteAll is [Write] for each of the paths. One that fails does not stop the others.
func WriteAll(paths []string, r *runner.Report, g *Graph) error {
	var errs []error
	for _, path := range paths {
		errs = append(errs, Write(path, r, g))
	}
	return errors.Join(errs...)
}

func formatOf(path string) string {
	return map[string]string{".md": "markdown", ".html": "html"}[strings.ToLower(filepath.Ext(path))]
}

// IsPage reports whether [Write] writes a page to path.
func IsPage(path string) bool { return formatOf(path) == "html" }

func replaceFile(path string, content []byte) error {
	if isSpecial(path) {
		return os.WriteFile(path, content, 0o644)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(path, content, 0o644, renameio.WithTempDir(filepath.Dir(path)))
}

// isSpecial reports whether path is a link, a pipe or a device, which a rename
// would replace instead of writing to it.
func isSpecial(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && !info.Mode().IsRegular()
}

// CheckPaths makes the folders of reports and tries them, so that a bad path
// shows before a run and not after.
func CheckPaths(paths []string) error {
	for _, path := range paths {
		if err := checkPath(path); err != nil {
			return err
		}
	}
	return nil
}

func checkPath(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() || strings.HasSuffix(path, "/") {
		return fmt.Errorf("the report %s is a folder: name a file, such as %s", path, filepath.Join(path, "report.json"))
	}
	if isSpecial(path) {
		return nil
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("the report %s cannot be written: %w", path, err)
	}
	trial, err := renameio.TempFile(dir, path)
	if err != nil {
		return fmt.Errorf("the report %s cannot be written: %w", path, err)
	}
	return trial.Cleanup()
}

// Read reads a JSON report.
func Read(path string) (*runner.Report, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the report: %w", err)
	}
	var r runner.Report
	// A field of the wrong type does not keep the version from being read.
	err = json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &r)
	if r.Version != 0 && r.Version != runner.ReportVersion {
		return nil, fmt.Errorf("%s is a report of version %d, and this stackrun reads version %d: use the stackrun that wrote it", path, r.Version, runner.ReportVersion)
	}
	if err == nil {
		err = checkReport(&r)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a report (%w): write one with --report FILE.json", path, err)
	}
	return &r, nil
}

func checkReport(r *runner.Report) error {
	if r.Version == 0 {
		return errors.New(`it has no "version"`)
	}
	if r.Units == nil {
		return errors.New(`it has no "units"`)
	}
	for i, unit := range r.Units {
		if unit.Path == "" || unit.Status == "" {
			return fmt.Errorf(`unit %d lacks its "path" or "status"`, i+1)
		}
	}
	return nil
}

// ForJSON returns a copy of r with its version, and with no list that is null.
func ForJSON(r *runner.Report) *runner.Report {
	out := *r
	out.Version = runner.ReportVersion
	out.Units = make([]runner.Result, len(r.Units))
	for i, unit := range r.Units {
		out.Units[i] = UnitForJSON(unit)
	}
	return &out
}

// UnitForJSON is [ForJSON] for one result.
func UnitForJSON(unit runner.Result) runner.Result {
	unit.MetaTargets = list(unit.MetaTargets)
	return unit
}

// list keeps an empty list from being null in JSON.
func list(items []string) []string { return append([]string{}, items...) }

func writeJSON(w io.Writer, document any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}
