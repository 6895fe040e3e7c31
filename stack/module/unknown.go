package module

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/syntax"
)

// ErrNeededEarly says that a variable cannot be unknown, because the engine needs it before it plans.
var ErrNeededEarly = errors.New("the backend, the encryption, a module source or a provider's for_each needs it before the plan")

// Neither a variable nor a state can hold an unknown, but a local can be one. So each
// reference to them is pointed at a placeholder, and the variable is left null and unused.
const (
	placeholderPrefix = "stackrun_unknown_"
	placeholderFile   = "stackrun_unknown.tf"
	// The name sorts after the module's own override files, so it has the last word.
	placeholderOverrideFile = "~stackrun_unknown_override.tf"
)

// WithUnknowns gives the files, by name, to replace or add in a copy of the root module so that
// variables take these inputs, which may be partly or wholly unknown. An input whose key is a
// [RemoteState.Instance] is an object of outputs that replace that state's own. A child module
// with such a block is given whole, as "module.NAME/FILE". Lines keep their numbers.
// The error is ErrNeededEarly, or says why the known parts of an input are not valid.
func (m *Module) WithUnknowns(inputs map[string]cty.Value) (map[string][]byte, error) {
	files, err := m.withUnknowns(inputs)
	return files, firstFault(m.source.Dirs[0], err)
}

func (m *Module) withUnknowns(inputs map[string]cty.Value) (map[string][]byte, error) {
	early := earlyDefinitions(m.withChildren()).rootVariables
	replaced := m.statePlaceholders(inputs)
	var overrides bytes.Buffer
	for _, v := range m.Variables() {
		given, ok := inputs[v.Name]
		if !ok {
			continue
		}
		if early[v.Name] {
			return nil, fmt.Errorf("variable %q is not known yet, and %w", v.Name, ErrNeededEarly)
		}
		in := m.input(v, given)
		if err := in.Check(); err != nil {
			return nil, invalid(v.Range, "Invalid value for variable", err.Error())
		}
		value, _ := v.finalize(in.Value) // Check has reported its error.
		if err := m.validate(v, value, v.Sensitive || given.ContainsMarked()); err != nil {
			return nil, err
		}
		expr := render(value)
		if v.Sensitive {
			expr = "sensitive(" + expr + ")"
		}
		replaced[v.block.address()] = expr
		fmt.Fprintf(&overrides, "variable %q {\n  default  = null\n  nullable = true\n}\n", v.Name)
	}
	files := m.editedFor(replaced)
	if overrides.Len() > 0 {
		files[placeholderOverrideFile] = overrides.Bytes()
	}
	for _, child := range m.withChildren()[1:] {
		if replaced := child.statePlaceholders(inputs); len(replaced) > 0 {
			maps.Copy(files, child.copyWith(replaced))
		}
	}
	return files, nil
}

// placeholders gives the expression that takes the place of each address.
type placeholders map[string]string

func placeholderName(address string) string {
	return placeholderPrefix + strings.ReplaceAll(address, ".", "_")
}

var placeholderReferences = strings.NewReplacer("local."+placeholderName("var."), "var.", "local."+placeholderName("path."), "path.",
	"local."+placeholderName("data."+remoteStateType+"."), "data."+remoteStateType+".")

// WithoutPlaceholders restores the references that the user wrote, in a message that quotes the edited files.
func WithoutPlaceholders(text string) string { return placeholderReferences.Replace(text) }

// editedFor gives the file that defines the placeholders, and those that refer to them.
func (m *Module) editedFor(replaced placeholders) map[string][]byte {
	files := map[string][]byte{}
	for _, address := range slices.Sorted(maps.Keys(replaced)) {
		files[placeholderFile] = fmt.Appendf(files[placeholderFile], "locals {\n  %s = %s\n}\n", placeholderName(address), replaced[address])
	}
	for _, f := range m.files {
		if edits := f.redirections(replaced); len(edits) > 0 {
			files[f.name] = f.edited(edits)
		}
	}
	return files
}

// validate applies the variable's rules to what is known of its value. The engine
// cannot: before version 1.9, a rule may refer to nothing but its own variable.
func (m *Module) validate(v *Variable, value cty.Value, secret bool) error {
	e := m.evaluator(nil)
	e.memo["var."+v.Name] = value
	for _, rule := range v.block.nested("validation") {
		if !e.value(rule.attrs["condition"], instance{}).RawEquals(cty.False) {
			continue
		}
		if secret {
			e = m.evaluator(nil)
		}
		message, _ := knownString(e.value(rule.attrs["error_message"], instance{}))
		return invalid(m.locate(rule.rng), fmt.Sprintf("Invalid value for variable %q", v.Name), message)
	}
	return nil
}

// An edit replaces a range of bytes.
type edit struct {
	start, end int
	text       string
}

func (f *file) redirections(replaced placeholders) []edit {
	var edits, rules []edit
	for _, top := range f.blocks {
		if top.kind == "variable" && replaced[top.address()] != "" {
			rules = append(rules, f.disableRules(top)...)
		} else if !f.isJSON() {
			top.eachAttribute(func(_ *block, name string, a *attribute) {
				if name != "depends_on" {
					edits = append(edits, replaced.redirect(a.expr)...)
				}
			})
		}
	}
	outsideRules := func(t template) bool {
		return !slices.ContainsFunc(rules, func(r edit) bool { return r.start <= t.rng.Start.Byte && t.rng.Start.Byte < r.end })
	}
	inTemplates := f.templateEdits(outsideRules, replaced.redirect)
	return slices.Concat(edits, inTemplates, rules)
}

// templateEdits replaces the chosen strings of a JSON file in which change finds something to edit.
func (f *file) templateEdits(chosen func(template) bool, change func(hclsyntax.Expression) []edit) []edit {
	var edits []edit
	for _, t := range f.templates {
		expr, _ := hclsyntax.ParseTemplate([]byte(t.text), f.name, hcl.InitialPos) // templates holds only strings that parse
		if inner := change(expr); len(inner) > 0 && chosen(t) {
			quoted, _ := json.Marshal(string(apply([]byte(t.text), inner)))
			edits = append(edits, edit{t.rng.Start.Byte, t.rng.End.Byte, string(quoted)})
		}
	}
	return edits
}

func (s placeholders) redirect(e hclsyntax.Expression) []edit {
	var edits []edit
	for _, ref := range e.Variables() {
		address := ref.RootName()
		for _, step := range ref[1:min(len(ref), 3)] {
			address += "." + stepName(step)
			if s[address] != "" {
				edits = append(edits, edit{ref[0].SourceRange().Start.Byte, step.SourceRange().End.Byte, "local." + placeholderName(address)})
			}
		}
	}
	return edits
}

// disableRules makes a variable's rules hold for null. An override file cannot remove them.
func (f *file) disableRules(variable *block) []edit {
	var edits []edit
	for _, rule := range variable.nested("validation") {
		replacements := map[string]string{
			"condition":     fmt.Sprintf(`"${var.%s == null}"`, variable.labels[0]),
			"error_message": `"The value is not known yet."`,
		}
		for _, name := range slices.Sorted(maps.Keys(replacements)) {
			if a := rule.attrs[name]; a != nil {
				lines := strings.Repeat("\n", bytes.Count(a.text(), []byte("\n")))
				edits = append(edits, edit{a.rng.Start.Byte, a.rng.End.Byte, replacements[name] + lines})
			}
		}
	}
	return edits
}

// edited changes the file as it was saved: a CRLF in a heredoc is part of a value.
func (f *file) edited(edits []edit) []byte {
	raw := bytes.TrimPrefix(f.raw, []byte(syntax.BOM))
	var dropped []int // the offsets in src of the line feeds that lost a carriage return
	for i := range len(raw) - 1 {
		if raw[i] == '\r' && raw[i+1] == '\n' {
			dropped = append(dropped, i-len(dropped))
		}
	}
	for i := range edits {
		for _, offset := range []*int{&edits[i].start, &edits[i].end} {
			before, _ := slices.BinarySearch(dropped, *offset)
			*offset += before
		}
	}
	return apply(raw, edits)
}

func apply(src []byte, edits []edit) []byte {
	slices.SortFunc(edits, func(a, b edit) int { return a.start - b.start })
	var out []byte
	at := 0
	for _, e := range slices.Compact(edits) {
		out = append(append(out, src[at:e.start]...), e.text...)
		at = e.end
	}
	return append(out, src[at:]...)
}
