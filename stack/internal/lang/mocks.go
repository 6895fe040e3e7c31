package lang

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// Mocks are the stand-in outputs of one dependency block.
type Mocks struct {
	Values   map[string]cty.Value // nil without mock_outputs
	Commands []string             // mock_outputs_allowed_terraform_commands; empty if not set
	strategy string
}

const (
	mocksNoMerge = "no_merge"
	mocksShallow = "shallow"
	mocksDeep    = "deep_map_only"
)

// Merge returns the outputs that Terragrunt gives where mocks are allowed: the
// mocks if there are no real outputs, else the real ones with the mocks merged
// under them by the block's strategy.
func (m Mocks) Merge(real map[string]cty.Value) map[string]cty.Value {
	switch {
	case len(real) == 0:
		return m.Values
	case m.strategy == mocksShallow:
		merged := make(map[string]cty.Value, len(m.Values)+len(real))
		maps.Copy(merged, m.Values)
		maps.Copy(merged, real)
		return merged
	case m.strategy == mocksDeep:
		return mergeMaps(m.Values, real, keepLast)
	}
	return real
}

// Of returns the mocks of one unit of a stack, which lie under these names.
func (m Mocks) Of(names []string) Mocks {
	for _, name := range names {
		member, ok := m.Values[name]
		m.Values = nil
		if ok && isMap(member) {
			m.Values = entries(member)
		}
	}
	return m
}

func (m Mocks) allow(command string) bool {
	return len(m.Commands) == 0 || slices.Contains(m.Commands, command)
}
