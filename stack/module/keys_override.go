package module

import (
	"fmt"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

const (
	keysOverrideFile = "~stackrun_keys_override.tf"
	// newKey stands for all the keys that are yet to be made.
	newKey = "(known after apply)"
)

// WithKnownKeys gives the files, named as by [Module.WithUnknowns], of a scratch copy that the engine
// can plan further: each for_each that lacks nothing but some keys has the known ones, and one more
// whose value is unknown. Its plan shows what the new instances do to the rest. There may be no files.
func (f *Forecast) WithKnownKeys() map[string][]byte {
	literals := map[placedBlock]string{}
	f.root.knownKeys(literals)
	files := map[string][]byte{}
	for _, m := range f.root.module.withChildren() {
		var overrides []byte
		for _, b := range m.blocksOf("resource", "data", "module") {
			if literal := literals[placedBlock{m, b}]; literal != "" {
				overrides = fmt.Appendf(overrides, "%s {\n  for_each = %s\n}\n", b.header(), literal)
			}
		}
		if len(overrides) == 0 {
			continue
		}
		if m.caller != nil {
			maps.Copy(files, m.copyWith(placeholders{}))
		}
		files[m.inCopy(keysOverrideFile)] = overrides
	}
	return files
}

// knownKeys notes the for_each to give each block, or "". One override holds for all instances of a module, so they have to agree.
func (s *moduleInstance) knownKeys(literals map[placedBlock]string) {
	for _, b := range s.module.blocksOf("resource", "data", "module") {
		keys, literal := s.expand(b), ""
		if !keys.complete && !keys.open && keys.why != 0 && keys.why&unreached == 0 {
			entries := map[string]cty.Value{newKey: cty.DynamicVal}
			for key, in := range keys.instances {
				entries[key] = in.scope["each"].GetAttr("value")
			}
			literal = render(cty.ObjectVal(entries))
		}
		if other, seen := literals[placedBlock{s.module, b}]; seen && other != literal {
			literal = ""
		}
		literals[placedBlock{s.module, b}] = literal
		for _, key := range slices.Sorted(maps.Keys(keys.instances)) {
			if b.kind == "module" && s.child(b, keys.instances[key]) != nil {
				s.child(b, keys.instances[key]).knownKeys(literals)
			}
		}
	}
}

func (b *block) header() string {
	header := b.kind
	for _, label := range b.labels {
		header += " " + render(cty.StringVal(label))
	}
	return header
}
