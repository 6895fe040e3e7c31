package runner

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/gate"
	"github.com/stackrun/stackrun/runner/internal/hint"
)

// Masked returns the change with mask applied to its address. If that hides a part of
// it, the result has the Digest that [Options.Expect] and [Options.Approved] need.
func (c Change) Masked(mask func(string) string) Change {
	masked := mask(c.Address)
	if masked != c.Address && c.Digest == "" {
		c.Digest = gate.Digest(c.Address)
	}
	c.Address = masked
	return c
}

func (c Change) inEngine() engine.Change {
	return engine.Change{Address: c.Address, Action: engine.Action(c.Action)}
}

// readExpected returns, by unit, the changes that the reports of reviewed plans list.
func (r *Run) readExpected(flag string, paths ...string) (gate.Expected, error) {
	dir := r.project.Dir
	changes := gate.Expected{}
	for _, path := range paths {
		report, err := readPlanReport(path)
		if err == nil && report.Destroying && !r.mode.destroys {
			err = errors.New("is the plan of a destroy, which would allow every deletion")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %s %w\nGive it the file that `stackrun plan --report FILE.json` wrote", flag, hint.Relative(dir, path), err)
		}
		for _, unit := range report.Units {
			if report.Dir != "" { // the same path names another unit from another folder
				unit.Path = hint.Relative(dir, filepath.Join(r.project.Root, report.Dir, unit.Path))
			}
			for _, change := range unit.Changes {
				changes[unit.Path] = append(changes[unit.Path], gate.Reviewed{Change: change.inEngine(), Digest: change.Digest})
			}
		}
	}
	return changes, nil
}

func readPlanReport(path string) (*Report, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", errors.Unwrap(err))
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	// The version comes first, as a newer report may not fit these types.
	var head struct{ Version int }
	if err := json.Unmarshal(text, &head); err != nil || head.Version < 1 {
		return nil, errors.New("is no JSON report of stackrun")
	}
	if head.Version > ReportVersion {
		return nil, fmt.Errorf("has format version %d, and this stackrun reads version %d: it is from a newer one", head.Version, ReportVersion)
	}
	var report Report
	switch err := json.Unmarshal(text, &report); {
	case err != nil, report.Command == "":
		return nil, errors.New("is no JSON report of stackrun")
	case report.Command != Plan:
		return nil, fmt.Errorf("is the report of `stackrun %s`, not of a plan", report.Command)
	case report.Error != "":
		return nil, fmt.Errorf("is the report of a plan that stopped early: %s", hint.Headline(errors.New(report.Error)))
	}
	return &report, nil
}
