package lang

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// A schema says what a file or a block may hold.
type schema struct {
	required, optional map[string]cty.Type
	blocks             map[string]*schema
	labelled           bool     // the block has a name, and may be repeated under other names
	assignable         bool     // the block may also be written as an attribute that holds an object
	repeatable         bool     // several may have one name
	blind              []string // variables that are worked out later than the block
	free               bool     // any attribute is allowed
	lax                bool     // other attributes are passed over
	ignored            bool     // the block has no effect on a run
	deferred           bool     // the block is written to a file, and evaluated from there
}

type types = map[string]cty.Type

var (
	text     = cty.String
	boolean  = cty.Bool
	number   = cty.Number
	texts    = cty.List(cty.String)
	textMap  = cty.Map(cty.String)
	anything = cty.DynamicPseudoType
	// mapping stands for any map or object, which is kept as it is.
	mapping = cty.Map(cty.DynamicPseudoType)
)

var (
	allButValues   = []string{"local", "include", "feature", "dependency"}
	onlyDependency = []string{"dependency"}
)

var hookSchema = &schema{
	labelled: true, repeatable: true,
	required: types{"commands": texts, "execute": texts},
	optional: types{"working_dir": text, "run_on_error": boolean, "suppress_stdout": boolean, "if": boolean},
}

var unitSchema = &schema{
	optional: types{
		"inputs": mapping, "download_dir": text, "prevent_destroy": boolean,
		"terraform_binary": text, "terraform_version_constraint": text, "terragrunt_version_constraint": text,
		"iam_role": text, "iam_assume_role_duration": number, "iam_assume_role_session_name": text, "iam_web_identity_token": text,
		"skip": boolean, "retryable_errors": texts, "retry_max_attempts": number, "retry_sleep_interval_sec": number,
	},
	blocks: map[string]*schema{
		"locals":  {free: true, blind: onlyDependency},
		"catalog": {ignored: true},
		"engine":  {ignored: true}, // refused by the parser, with a better message than HCL's
		"include": {
			labelled: true, repeatable: true, blind: allButValues,
			required: types{"path": text},
			optional: types{"expose": boolean, "merge_strategy": text},
		},
		"feature": {labelled: true, repeatable: true, blind: allButValues, required: types{"default": anything}},
		"exclude": {
			blind:    onlyDependency,
			required: types{"if": boolean, "actions": texts},
			optional: types{"exclude_dependencies": boolean, "no_run": boolean},
		},
		"dependencies": {blind: onlyDependency, required: types{"paths": texts}},
		"dependency": {labelled: true, repeatable: true, blind: onlyDependency, blocks: map[string]*schema{"expansion": expansionSchema}, optional: types{
			"config_path": text, "enabled": boolean, "skip_outputs": boolean,
			"mock_outputs": anything, "mock_outputs_allowed_terraform_commands": texts,
			"mock_outputs_merge_with_state": boolean, "mock_outputs_merge_strategy_with_state": text,
		}},
		"terraform": {
			optional: types{
				"source": text, "version": text, "include_in_copy": texts, "exclude_from_copy": texts, "copy_terraform_lock_file": boolean,
				"mutable": boolean, "update_source_with_cas": boolean,
			},
			blocks: map[string]*schema{
				"before_hook": hookSchema,
				"after_hook":  hookSchema,
				"error_hook": {
					labelled: true, repeatable: true,
					required: types{"commands": texts, "execute": texts, "on_errors": texts},
					optional: types{"working_dir": text, "suppress_stdout": boolean},
				},
				"extra_arguments": {
					labelled: true, repeatable: true,
					required: types{"commands": texts},
					optional: types{"arguments": texts, "required_var_files": texts, "optional_var_files": texts, "env_vars": textMap},
				},
			},
		},
		"remote_state": {
			assignable: true,
			required:   types{"backend": text},
			optional: types{
				"config": mapping, "generate": textMap, "encryption": mapping,
				"disable_init": boolean, "disable_dependency_optimization": boolean,
			},
		},
		"generate": {
			labelled: true, assignable: true,
			required: types{"path": text, "if_exists": text, "contents": text},
			optional: types{"if_disabled": text, "comment_prefix": text, "disable_signature": boolean, "disable": boolean, "hcl_fmt": boolean, "mutable": boolean},
		},
		"errors": {blocks: map[string]*schema{
			"retry":  {labelled: true, repeatable: true, required: types{"retryable_errors": texts, "max_attempts": number, "sleep_interval_sec": number}},
			"ignore": {labelled: true, repeatable: true, required: types{"ignorable_errors": texts}, optional: types{"message": text, "signals": mapping}},
		}},
	},
}

var stackSchema = newStackSchema()

func newStackSchema() *schema {
	component := func(autoinclude *schema) *schema {
		return &schema{
			labelled: true, lax: true, blind: onlyDependency,
			required: types{"source": text, "path": text},
			optional: types{
				"values": mapping, "no_dot_terragrunt_stack": boolean, "no_validation": boolean,
				"mutable": boolean, "update_source_with_cas": boolean, "enabled": boolean,
			},
			blocks: map[string]*schema{"autoinclude": autoinclude, "expansion": expansionSchema},
		}
	}
	ofUnit := &schema{deferred: true, optional: unitSchema.optional, blocks: maps.Clone(unitSchema.blocks)}
	delete(ofUnit.blocks, "locals")
	ofStack := &schema{deferred: true}
	unit, stack := component(ofUnit), component(ofStack)
	ofStack.blocks = map[string]*schema{"unit": unit, "stack": stack}
	return &schema{blocks: map[string]*schema{
		"locals":  {free: true, blind: []string{"dependency", "unit", "stack"}},
		"include": {labelled: true, blind: []string{"dependency", "unit", "stack"}, required: types{"path": text}},
		"unit":    unit,
		"stack":   stack,
	}}
}

var valuesSchema = &schema{free: true}

func (s *schema) typeOf(attribute string) (cty.Type, bool) {
	if t, ok := s.required[attribute]; ok {
		return t, true
	}
	if t, ok := s.optional[attribute]; ok {
		return t, true
	}
	return anything, s.free
}

// hclSchemas translates s and the schemas below it for HCL.
func (s *schema) hclSchemas(into map[*schema]*hcl.BodySchema) {
	if into[s] != nil {
		return
	}
	body := &hcl.BodySchema{}
	into[s] = body
	for _, name := range slices.Sorted(maps.Keys(s.required)) {
		body.Attributes = append(body.Attributes, hcl.AttributeSchema{Name: name, Required: true})
	}
	for _, name := range slices.Sorted(maps.Keys(s.optional)) {
		body.Attributes = append(body.Attributes, hcl.AttributeSchema{Name: name})
	}
	for _, kind := range slices.Sorted(maps.Keys(s.blocks)) {
		header := hcl.BlockHeaderSchema{Type: kind}
		if s.blocks[kind].labelled {
			header.LabelNames = []string{"name"}
		}
		body.Blocks = append(body.Blocks, header)
		if s.blocks[kind].assignable {
			body.Attributes = append(body.Attributes, hcl.AttributeSchema{Name: kind})
		}
		s.blocks[kind].hclSchemas(into)
	}
}
