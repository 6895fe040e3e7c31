package settings

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// A Rule is a unit block.
type Rule struct {
	Label              string
	Pattern            glob.Pattern
	MetaTargets, After []string
	// BackendConfig holds absolute files and key=value pairs, and VarFiles absolute files.
	BackendConfig, VarFiles []string
	Workspace               string

	At, MetaTargetsAt, AfterAt, BackendConfigAt, VarFilesAt, WorkspaceAt hcl.Range
}

// PassesArguments reports whether the block gives the engine a backend setting, a variables file or a workspace.
func (r Rule) PassesArguments() bool {
	return len(r.BackendConfig)+len(r.VarFiles) > 0 || r.Workspace != ""
}

// IsEmpty reports whether the block sets nothing.
func (r Rule) IsEmpty() bool { return len(r.MetaTargets)+len(r.After) == 0 && !r.PassesArguments() }

type unitBlock struct {
	Glob            string    `hcl:"glob,label"`
	MetaTargets     []string  `hcl:"meta_targets,optional"`
	After           []string  `hcl:"after,optional"`
	BackendConfig   []string  `hcl:"backend_config,optional"`
	VarFiles        []string  `hcl:"var_files,optional"`
	Workspace       *string   `hcl:"workspace"`
	At              hcl.Range `hcl:",def_range"`
	MetaTargetsAt   hcl.Range `hcl:"meta_targets,attr_range"`
	AfterAt         hcl.Range `hcl:"after,attr_range"`
	BackendConfigAt hcl.Range `hcl:"backend_config,attr_range"`
	VarFilesAt      hcl.Range `hcl:"var_files,attr_range"`
	WorkspaceAt     hcl.Range `hcl:"workspace,attr_range"`
}

func (s *Settings) addRules(root string, blocks []unitBlock) error {
	var errs []error
	for _, b := range blocks {
		pattern, err := glob.Parse(root, b.Glob)
		if err != nil {
			errs = append(errs, fault(b.At, "Invalid pattern in the unit block", "%.80q: %v.", b.Glob, err))
		}
		for _, address := range b.MetaTargets {
			if !isAddress(address) {
				errs = append(errs, fault(b.MetaTargetsAt, fmt.Sprintf("Invalid meta-target %.80q", address),
					`Write an address as -target takes it, such as "module.meta" or "aws_iam_role.node".`))
			}
		}
		rule := Rule{
			Label: b.Glob, Pattern: pattern, MetaTargets: b.MetaTargets, After: b.After,
			At: b.At, MetaTargetsAt: b.MetaTargetsAt, AfterAt: b.AfterAt,
			BackendConfigAt: b.BackendConfigAt, VarFilesAt: b.VarFilesAt, WorkspaceAt: b.WorkspaceAt,
		}
		errs = append(errs, rule.addArguments(root, b))
		s.Rules = append(s.Rules, rule)
	}
	return errors.Join(errs...)
}

func (r *Rule) addArguments(root string, b unitBlock) error {
	var errs []error
	for _, value := range b.BackendConfig {
		key, _, isPair := strings.Cut(value, "=")
		if value == "" || isPair && !hclsyntax.ValidIdentifier(key) {
			errs = append(errs, fault(b.BackendConfigAt, "Invalid entry in backend_config", `Give a file, or a setting such as "region=eu-west-1", with no space around the equals sign.`))
		}
		if !isPair {
			value = glob.Literal(root, value).Base
		}
		r.BackendConfig = append(r.BackendConfig, value)
	}
	for _, file := range b.VarFiles {
		if file == "" {
			errs = append(errs, fault(b.VarFilesAt, "Empty entry in var_files", `Give a file, such as "config/prod.tfvars".`))
		}
		r.VarFiles = append(r.VarFiles, glob.Literal(root, file).Base)
	}
	if b.Workspace != nil {
		r.Workspace = *b.Workspace
		if !isWorkspaceName(r.Workspace) {
			errs = append(errs, fault(b.WorkspaceAt, fmt.Sprintf("Invalid workspace %.80q", r.Workspace), "Give a name without spaces or slashes, as `workspace new` takes it."))
		}
	}
	return errors.Join(errs...)
}

func isWorkspaceName(name string) bool {
	return name != "" && name != "." && name != ".." && name == url.PathEscape(name)
}

func isAddress(text string) bool {
	expr, diags := syntax.ParseExpression("address", []byte(text))
	reference, ok := expr.(*hclsyntax.ScopeTraversalExpr)
	return !diags.HasErrors() && ok && len(reference.Traversal) > 1
}
