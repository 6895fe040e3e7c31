// Package settings reads stackrun.hcl.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"

	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// FileName is the name of the file, which also marks the root of a project.
const FileName = "stackrun.hcl"

// Settings is the content of the file.
type Settings struct {
	Engine           string
	InferMetaTargets bool
	Credentials      []string
	Layers           []Layer // each after those that it waits for or follows
	Rules            []Rule
	Policies         []Policy
	Moves            []Move
	ResourceMoves    []ResourceMove
	// Unmet says that required_version rules out this stackrun. That is no fault in an earlier commit's file.
	Unmet error
}

// Default is what holds without a file.
func Default() *Settings { return &Settings{InferMetaTargets: true} }

type document struct {
	RequiredVersion  hcl.Expression `hcl:"required_version"`
	Engine           *string        `hcl:"engine"`
	InferMetaTargets *bool          `hcl:"infer_meta_targets"`
	Credentials      []string       `hcl:"credentials,optional"`
	Layers           []layerBlock   `hcl:"layer,block"`
	Units            []unitBlock    `hcl:"unit,block"`
	Policies         []policyBlock  `hcl:"policy,block"`
	Moves            []movedBlock   `hcl:"moved,block"`
}

// Read reads the file in the folder root. Faults in it are [lang.Error] values.
func Read(root string) (*Settings, error) {
	start := hcl.Range{Filename: filepath.Join(root, FileName)}
	src, err := syntax.ReadFile(start.Filename)
	if err != nil {
		return nil, err
	}
	file, diags := syntax.Parse(start.Filename, src)
	if diags.HasErrors() {
		return nil, lang.FromDiagnostics(diags[:1], start)
	}
	s := Default()
	s.Unmet = checkVersion(file.Body)
	var d document
	if diags := gohcl.DecodeBody(file.Body, nil, &d); diags.HasErrors() {
		return nil, cmp.Or(s.Unmet, lang.FromDiagnostics(diags, start))
	}
	if d.InferMetaTargets != nil {
		s.InferMetaTargets = *d.InferMetaTargets
	}
	if d.Engine != nil {
		s.Engine = program(root, *d.Engine)
	}
	if s.Credentials = d.Credentials; len(s.Credentials) > 0 {
		s.Credentials[0] = program(root, s.Credentials[0])
	}
	return s, errors.Join(s.addLayers(root, d.Layers), s.addRules(root, d.Units), s.addPolicies(root, d.Policies), s.addMoves(d.Moves))
}

// program makes a relative path hold from any working directory. A bare name is left for PATH.
func program(root, name string) string {
	if strings.Contains(name, "/") {
		return disk.Abs(root, name)
	}
	return name
}

func fault(at hcl.Range, summary, detail string, args ...any) error {
	return &lang.Error{Range: at, Summary: summary, Detail: fmt.Sprintf(detail, args...)}
}

// patterns parses the paths attribute of a block.
func patterns(root string, paths []string, at hcl.Range) ([]glob.Pattern, error) {
	var parsed []glob.Pattern
	var errs []error
	for _, path := range paths {
		pattern, err := glob.Parse(root, path)
		if err != nil {
			errs = append(errs, fault(at, "Invalid pattern in paths", "%.80q: %v.", path, err))
		}
		parsed = append(parsed, pattern)
	}
	return parsed, errors.Join(errs...)
}
