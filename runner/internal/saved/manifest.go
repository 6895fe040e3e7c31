// Package saved is the folder that `plan --out` writes and `apply --plan`
// reads: a versioned manifest, and the engine's plan file of each unit. Both
// hold secrets, so the folder is private and ignores itself in git.
package saved

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/journal"
)

const (
	// Plans are written in the oldest version that can hold them. Version 2 has encrypted ones.
	firstVersion, encryptedVersion = 1, 2

	manifestName = "stackrun-plans.json"
	planSuffix   = ".tfplan"
)

// A Manifest describes the plans of one run.
type Manifest struct {
	Version int `json:"version"`
	// The settings with which deferred units are planned again.
	Args       []string          `json:"args,omitempty"`
	Engine     string            `json:"engine,omitempty"`
	Features   map[string]string `json:"features,omitempty"`
	AllowMocks bool              `json:"allow_mocks,omitempty"`
	// ArgsWithheld says that there were Args, which have to be given again: they set variables of encrypted plans.
	ArgsWithheld bool `json:"args_withheld,omitempty"`

	Units []Unit `json:"units"`
}

// A Unit is one unit's plan, and what it was made from.
type Unit struct {
	// Path is relative to the project root.
	Path        string      `json:"path"`
	Skipped     bool        `json:"skipped,omitempty"`
	Fingerprint Fingerprint `json:"fingerprint"`
	// State is the lineage and serial of the state.
	State   string          `json:"state,omitempty"`
	Changes []engine.Change `json:"changes,omitempty"`
	Offer   Offer           `json:"offer"`
	// Deferred is the reason of a unit that has no plan file.
	Deferred string `json:"deferred,omitempty"`
	// Encrypted says that the plan is, and so neither its Text nor a planned value is stored.
	Encrypted bool `json:"encrypted,omitempty"`

	// PlanFile is where Write takes the plan from. In the folder it is named after its Digest.
	PlanFile   string `json:"-"`
	Digest     string `json:"digest,omitempty"`
	HasChanges bool   `json:"has_changes,omitempty"`
	Text       string `json:"text,omitempty"`
	LockFile   string `json:"lock_file,omitempty"`
}

// An Offer is the outputs that a unit's consumers were planned with.
type Offer struct {
	// Planned is nil if they came from the state.
	Planned  map[string]engine.Output `json:"planned"`
	Declared []string                 `json:"declared,omitempty"`
	Changed  []string                 `json:"changed,omitempty"`
	Unread   bool                     `json:"unread,omitempty"`
	New      bool                     `json:"unborn,omitempty"`
	Partial  bool                     `json:"partial,omitempty"`
}

// A Fingerprint is all that goes into a plan but the state and the world outside.
type Fingerprint struct {
	Configuration string `json:"configuration,omitempty"`
	Inputs        string `json:"inputs,omitempty"`
	Engine        string `json:"engine,omitempty"`
	// Watched covers all the files that the unit depends on, and State the
	// identity of its state. Older plans have neither.
	Watched string `json:"watched,omitempty"`
	State   string `json:"state,omitempty"`
	// Variables is Inputs less what no plan holds: ephemeral variables, and those that the
	// module does not declare. Older plans lack it.
	Variables string `json:"variables,omitempty"`
	// Ephemeral names the ephemeral variables that are given a value, with spaces between.
	Ephemeral string `json:"ephemeral,omitempty"`
}

// Differences names the parts in which now differs.
func (f Fingerprint) Differences(now Fingerprint) []string {
	var parts []string
	if f.Configuration != now.Configuration || f.Watched != "" && f.Watched != now.Watched {
		parts = append(parts, "configuration")
	}
	if f.Variables != now.Variables && f.Variables != "" || f.Inputs != now.Inputs && f.Variables == "" {
		parts = append(parts, "inputs")
	}
	if f.Engine != now.Engine {
		parts = append(parts, fmt.Sprintf("engine (%s then, %s now)", f.Engine, now.Engine))
	}
	if f.State != "" && f.State != now.State {
		parts = append(parts, "backend or workspace")
	}
	return parts
}

// Clear readies dir for new plans, and removes older ones, which must not be
// applied in their place. It refuses a folder that holds anything else.
func Clear(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("--out: %w", err)
	}
	var old []string
	for _, entry := range entries {
		name := entry.Name()
		digest, isPlan := strings.CutSuffix(name, planSuffix)
		switch {
		case name == manifestName, isPlan && isDigest(digest):
			old = append(old, name)
		case name != ".gitignore":
			return fmt.Errorf("--out: %s holds %s, which is no saved plan. Name a new or empty folder", dir, name)
		}
	}
	for _, name := range old {
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	if err := journal.MakeIgnored(dir); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return os.Chmod(dir, 0o700)
}

func isDigest(text string) bool {
	raw, err := hex.DecodeString(text)
	return err == nil && len(raw) == sha256.Size
}

func digestOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// Write fills a folder that Clear has readied. The manifest comes last, so a
// folder that has one is whole.
func (m *Manifest) Write(dir string) error {
	m.Version, m.Args = firstVersion, WithoutVariables(m.Args, m.Ephemeral())
	for i, unit := range m.Units {
		if unit.Encrypted {
			m.withhold(&m.Units[i])
		}
		if unit.PlanFile == "" {
			continue
		}
		content, err := os.ReadFile(unit.PlanFile)
		if err != nil {
			return err
		}
		m.Units[i].Digest = digestOf(content)
		if err := os.WriteFile(filepath.Join(dir, m.Units[i].Digest+planSuffix), content, 0o600); err != nil {
			return err
		}
	}
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, manifestName), append(text, '\n'), 0o600, renameio.WithTempDir(dir))
}

// withhold drops all that an encrypted plan keeps secret. A deferred unit has no plan
// file, so the addresses of what it may destroy stay, to hold its apply to.
func (m *Manifest) withhold(unit *Unit) {
	m.Version = encryptedVersion
	if slices.ContainsFunc(m.Args, func(arg string) bool { return strings.HasPrefix(strings.TrimLeft(arg, "-")+"=", "var=") }) {
		m.Args, m.ArgsWithheld = nil, true
	}
	unit.Text = ""
	unit.Changes = slices.DeleteFunc(slices.Clone(unit.Changes), func(c engine.Change) bool { return unit.Deferred == "" || !c.Destroys() })
	unit.Offer.Planned = maps.Clone(unit.Offer.Planned)
	maps.DeleteFunc(unit.Offer.Planned, func(_ string, output engine.Output) bool { return output.Value.IsKnown() })
}

// Read reads the manifest in dir.
func Read(dir string) (*Manifest, error) {
	path := filepath.Join(dir, manifestName)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s holds no saved plans (%w). Make them with `stackrun plan --out DIR`", dir, errors.Unwrap(err))
	}
	m, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w. Make the plans again with `stackrun plan --out DIR`", path, err)
	}
	return m, nil
}

func parse(text []byte) (*Manifest, error) {
	var head struct{ Version int }
	var m Manifest
	err := json.Unmarshal(text, &head)
	if err == nil && head.Version != firstVersion && head.Version != encryptedVersion {
		return nil, fmt.Errorf("has format version %d, and this stackrun reads versions %d and %d", head.Version, firstVersion, encryptedVersion)
	}
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	if err != nil {
		return nil, fmt.Errorf("is damaged: %w", err)
	}
	for _, unit := range m.Units {
		if unit.Path == "" || !unit.Skipped && unit.Deferred == "" && !isDigest(unit.Digest) {
			return nil, fmt.Errorf("is damaged: the unit %q has no plan", unit.Path)
		}
	}
	return &m, nil
}

// CopyPlan copies the unit's plan file out of dir, if it is as it was saved.
func (u Unit) CopyPlan(dir, to string) error {
	path := filepath.Join(dir, u.Digest+planSuffix)
	content, err := os.ReadFile(path)
	if err != nil || digestOf(content) != u.Digest {
		return fmt.Errorf("the saved plan %s is missing or damaged\nMake the plans again with `stackrun plan --out DIR`", path)
	}
	return os.WriteFile(to, content, 0o600)
}
