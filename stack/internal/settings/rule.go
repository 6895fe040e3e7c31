package settings

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	addresses "github.com/stackrun/stackrun/stack/address"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
)

// A Rule is a unit block. What it gives may differ between the units that it matches: see [Rule.For].
type Rule struct {
	Label       string
	Pattern     glob.Pattern
	MetaTargets []string
	// New says that its units are to start without a state: where that cannot be checked, or after an edit of their backend.
	New bool
	// Instances is nil unless the block says which instances a root module has.
	Instances         *Instances
	At, MetaTargetsAt hcl.Range

	root  string
	block unitBlock
}

// Values are what a unit block gives one unit.
type Values struct {
	After []string
	// BackendConfig holds absolute files and key=value pairs, and VarFiles absolute files.
	BackendConfig, VarFiles []string
	Workspace               string

	AfterAt, BackendConfigAt, VarFilesAt hcl.Range
}

// PassesArguments reports whether the block gives the engine a backend setting, a variables file or a workspace.
func (r Rule) PassesArguments() bool {
	return isSet(r.block.BackendConfig) || isSet(r.block.VarFiles) || isSet(r.block.Workspace)
}

// IsEmpty reports whether the block sets nothing, unless that its units are new.
func (r Rule) IsEmpty() bool {
	return len(r.MetaTargets) == 0 && !isSet(r.block.After) && !r.PassesArguments() && r.Instances == nil
}

func isSet(a *hcl.Attribute) bool {
	if a == nil {
		return false
	}
	value, diags := a.Expr.Value(nil)
	return diags.HasErrors() || !value.IsNull() && !value.RawEquals(cty.EmptyTupleVal)
}

type unitBlock struct {
	Glob          string         `hcl:"glob,label"`
	MetaTargets   []string       `hcl:"meta_targets,optional"`
	New           bool           `hcl:"new,optional"`
	Instances     *hcl.Attribute `hcl:"instances,optional"`
	InstancesFrom *hcl.Attribute `hcl:"instances_from,optional"`
	After         *hcl.Attribute `hcl:"after,optional"`
	BackendConfig *hcl.Attribute `hcl:"backend_config,optional"`
	VarFiles      *hcl.Attribute `hcl:"var_files,optional"`
	Workspace     *hcl.Attribute `hcl:"workspace,optional"`
	At            hcl.Range      `hcl:",def_range"`
	MetaTargetsAt hcl.Range      `hcl:"meta_targets,attr_range"`
}

func (s *Settings) addRules(root string, blocks []unitBlock) error {
	var errs []error
	for _, b := range blocks {
		pattern, err := glob.Parse(root, b.Glob)
		if err != nil {
			errs = append(errs, fault(b.At, "Invalid pattern in the unit block", "%.80q: %v.", b.Glob, err))
		}
		for _, address := range b.MetaTargets {
			if _, err := addresses.Parse(address); err != nil {
				errs = append(errs, fault(b.MetaTargetsAt, fmt.Sprintf("Invalid meta-target %.80q", address),
					`Write an address as -target takes it, such as "module.meta" or "aws_iam_role.node".`))
			}
		}
		rule := Rule{Label: b.Glob, Pattern: pattern, MetaTargets: b.MetaTargets, New: b.New, At: b.At, MetaTargetsAt: b.MetaTargetsAt, root: root, block: b}
		rule.Instances, err = b.instances()
		_, invalid := rule.values(cty.UnknownVal(cty.String), cty.UnknownVal(cty.String))
		errs = append(errs, err, invalid)
		s.Rules = append(s.Rules, rule)
	}
	return errors.Join(errs...)
}

// For evaluates the block for the unit in dir. If instance is "", the attributes that use it are left out.
func (r Rule) For(dir, instance string) (Values, error) {
	path, _ := filepath.Rel(r.root, dir) // both are absolute
	name := cty.UnknownVal(cty.String)
	if instance != "" {
		name = cty.StringVal(instance)
	}
	return r.values(cty.StringVal(path), name)
}

// UseOfInstance returns where the block uses the variable instance, or nil.
func (r Rule) UseOfInstance() *hcl.Range {
	for _, a := range []*hcl.Attribute{r.block.BackendConfig, r.block.VarFiles, r.block.Workspace, r.block.After} {
		if a != nil && slices.ContainsFunc(a.Expr.Variables(), func(t hcl.Traversal) bool { return t.RootName() == "instance" }) {
			return &a.Range
		}
	}
	return nil
}

// values leaves out the attributes that are not known.
func (r Rule) values(path, instance cty.Value) (v Values, _ error) {
	var errs []error
	scope := &hcl.EvalContext{Variables: map[string]cty.Value{"instance": instance, "unit": cty.ObjectVal(map[string]cty.Value{"path": path})}}
	decode := func(a *hcl.Attribute, into any) hcl.Range {
		if a == nil {
			return hcl.Range{}
		}
		value, diags := a.Expr.Value(scope)
		if !diags.HasErrors() && value.IsWhollyKnown() {
			diags = gohcl.DecodeExpression(a.Expr, scope, into)
		}
		if diags.HasErrors() {
			errs = append(errs, lang.FromDiagnostics(diags, a.Range))
		}
		return a.Range
	}
	var workspace *string
	v.AfterAt, v.BackendConfigAt, v.VarFilesAt = decode(r.block.After, &v.After), decode(r.block.BackendConfig, &v.BackendConfig), decode(r.block.VarFiles, &v.VarFiles)
	workspaceAt := decode(r.block.Workspace, &workspace)
	if len(errs) > 0 {
		return Values{}, errors.Join(errs...)
	}
	for i, value := range v.BackendConfig {
		key, _, isPair := strings.Cut(value, "=")
		if value == "" || isPair && !hclsyntax.ValidIdentifier(key) {
			errs = append(errs, fault(v.BackendConfigAt, "Invalid entry in backend_config", `Give a file, or a setting such as "region=eu-west-1", with no space around the equals sign.`))
		}
		if !isPair {
			v.BackendConfig[i] = disk.Abs(r.root, value)
		}
	}
	for i, file := range v.VarFiles {
		if file == "" {
			errs = append(errs, fault(v.VarFilesAt, "Empty entry in var_files", `Give a file, such as "config/prod.tfvars".`))
		}
		v.VarFiles[i] = disk.Abs(r.root, file)
	}
	if workspace != nil {
		if v.Workspace = *workspace; !isWorkspaceName(v.Workspace) {
			errs = append(errs, fault(workspaceAt, fmt.Sprintf("Invalid workspace %.80q", v.Workspace), "Give a name without spaces or slashes, as `workspace new` takes it."))
		}
	}
	return v, errors.Join(errs...)
}

func isWorkspaceName(name string) bool {
	return name != "" && name != "." && name != ".." && name == url.PathEscape(name)
}
