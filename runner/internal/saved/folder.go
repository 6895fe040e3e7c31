package saved

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/stackrun/stackrun/runner/internal/journal"
	"github.com/stackrun/stackrun/runner/internal/workdir"
)

// Plans are written in the oldest version that can hold them.
const (
	firstVersion = iota + 1
	encryptedVersion
	artifactsVersion
)

const (
	manifestName   = "stackrun-plans.json"
	planSuffix     = ".tfplan"
	artifactSuffix = ".artifact"

	planAgain = "Make the plans again with `stackrun plan --out DIR`"
)

// Artifacts keeps the contents of the files that plans wrote, for as long as a run lasts.
type Artifacts interface {
	ArtifactPath(sum string) string
	// Store fails if the contents are not the artifact's.
	Store(a workdir.Artifact, contents []byte) error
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
		suffix := filepath.Ext(name)
		switch {
		case name == manifestName, (suffix == planSuffix || suffix == artifactSuffix) && isDigest(strings.TrimSuffix(name, suffix)):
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
func (m *Manifest) Write(dir string, artifacts Artifacts) error {
	m.Version, m.Args = firstVersion, withoutVariables(m.Args, m.Ephemeral())
	if len(m.Byproducts) > 0 || slices.ContainsFunc(m.Units, func(u Unit) bool { return len(u.Artifacts) > 0 }) {
		m.Version = artifactsVersion
	}
	for i, unit := range m.Units {
		if unit.Encrypted {
			m.withhold(&m.Units[i])
		}
		if unit.PlanFile == "" {
			continue
		}
		for _, a := range unit.storedArtifacts() {
			if err := copyFile(artifacts.ArtifactPath(a.Sum), filepath.Join(dir, a.Sum+artifactSuffix)); err != nil {
				return err
			}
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

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o600)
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
		return nil, fmt.Errorf("%s %w. %s", path, err, planAgain)
	}
	return m, nil
}

func parse(text []byte) (*Manifest, error) {
	var head struct{ Version int }
	var m Manifest
	err := json.Unmarshal(text, &head)
	if err == nil && (head.Version < firstVersion || head.Version > artifactsVersion) {
		return nil, fmt.Errorf("has format version %d, and this stackrun reads versions %d to %d", head.Version, firstVersion, artifactsVersion)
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
		if slices.ContainsFunc(unit.Artifacts, func(a workdir.Artifact) bool { return !isDigest(a.Sum) }) {
			return nil, fmt.Errorf("is damaged: a file of the unit %q has no sum", unit.Path)
		}
	}
	return &m, nil
}

// Load copies the unit's plan out of dir to planFile, and gives its stored artifacts to the run, if all are as they were saved.
func (u Unit) Load(dir, planFile string, artifacts Artifacts) error {
	path := filepath.Join(dir, u.Digest+planSuffix)
	content, err := os.ReadFile(path)
	if err != nil || digestOf(content) != u.Digest {
		return fmt.Errorf("the saved plan %s is missing or damaged\n%s", path, planAgain)
	}
	for _, a := range u.storedArtifacts() {
		path := filepath.Join(dir, a.Sum+artifactSuffix)
		contents, err := os.ReadFile(path)
		if err == nil {
			err = artifacts.Store(a, contents)
		}
		if err != nil {
			return fmt.Errorf("%s, in which the saved plan keeps %s, cannot be used: %w\n%s", path, a.Name, err, planAgain)
		}
	}
	return os.WriteFile(planFile, content, 0o600)
}
