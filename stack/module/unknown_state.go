package module

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// instanceAddress returns the [RemoteState.Instance] of one instance of the data source b.
func (m *Module) instanceAddress(b *block, in instance) string {
	varies := func(a *attribute) bool {
		return a != nil && slices.ContainsFunc(a.expr.Variables(), func(ref hcl.Traversal) bool { return ref.RootName() == "each" || ref.RootName() == "count" })
	}
	for c := m.caller; c != nil; c = c.from.caller {
		if slices.ContainsFunc(slices.Collect(maps.Values(c.block.attrs)), varies) {
			return ""
		}
	}
	address := m.prefix() + b.address()
	switch {
	case !varies(b.attrs["backend"]) && !varies(b.attrs["config"]) && !varies(b.attrs["workspace"]):
		return address
	case !in.keyed:
		return ""
	case b.attrs["count"] != nil:
		return address + "[" + in.key + "]"
	}
	return address + "[" + render(cty.StringVal(in.key)) + "]"
}

// statePlaceholders has, for each terraform_remote_state that is given outputs, its value with those in the place of its own.
func (m *Module) statePlaceholders(given map[string]cty.Value) placeholders {
	replaced := placeholders{}
	for _, b := range m.blocksOf("data") {
		var keys, values []string
		for _, address := range slices.Sorted(maps.Keys(given)) {
			index, isOwn := strings.CutPrefix(address, m.prefix()+b.address())
			if isOwn && index == "" {
				keys, values = append(keys, "key"), append(values, withOutputs(given[address]))
			} else if isOwn && index[0] == '[' {
				keys, values = append(keys, index[1:len(index)-1]), append(values, withOutputs(given[address]))
			}
		}
		if len(keys) == 0 || !b.isRemoteState() {
			continue
		}
		instance := fmt.Sprintf("[%s, s][index([%s, key], key)]", strings.Join(values, ", "), strings.Join(keys, ", "))
		switch {
		case b.attrs["count"] != nil:
			replaced[b.address()] = fmt.Sprintf("[for key, s in %s : %s]", b.address(), instance)
		case b.attrs["for_each"] != nil:
			replaced[b.address()] = fmt.Sprintf("{ for key, s in %s : key => %s }", b.address(), instance)
		default: // one that is not enabled is null
			replaced[b.address()] = fmt.Sprintf("one([for key, s in [%s] : %s if s != null])", b.address(), instance)
		}
	}
	return replaced
}

// withOutputs writes an expression for the remote state s with these outputs in place of its own.
// A null output is removed, as it would be from a state. If the object is unknown, so are all outputs.
func withOutputs(outputs cty.Value) string {
	if !outputs.IsKnown() {
		return "merge(s, { outputs = " + anyUnknown + " })"
	}
	var gone []cty.Value
	for name, value := range outputs.Elements() {
		if value.IsNull() {
			gone = append(gone, name)
		}
	}
	all := "merge(s.outputs, " + render(outputs) + ")"
	if len(gone) > 0 {
		all = fmt.Sprintf("merge(s.defaults, { for name, value in %s : name => value if !contains(%s, name) })", all, render(cty.TupleVal(gone)))
	}
	return "merge(s, { outputs = " + all + " })"
}

// copyWith gives all files of a child, edited for the placeholders, in a folder that is named by its address.
func (m *Module) copyWith(replaced placeholders) map[string][]byte {
	root := m
	for root.caller != nil {
		root = root.caller.from
	}
	// The copy lies elsewhere, but has to give the same values and find the same files.
	dir, err := filepath.Rel(root.source.Dirs[0], m.source.Dirs[0])
	if err != nil {
		dir = m.source.Dirs[0]
	}
	replaced["path.module"] = render(cty.StringVal(dir))
	files := map[string][]byte{}
	for _, f := range m.files {
		files[m.inCopy(f.name)] = f.raw
	}
	for name, text := range m.editedFor(replaced) {
		files[m.inCopy(name)] = text
	}
	return files
}

// inCopy names a file of the module among those of a scratch copy.
func (m *Module) inCopy(name string) string {
	return path.Join(strings.TrimSuffix(m.prefix(), "."), name)
}
