package module

import "slices"

// DataSourceTypes lists the types of the data sources in the module and its readable children, sorted.
func (m *Module) DataSourceTypes() []string { return m.typesOf("data") }

// ResourceTypes lists those of the managed resources.
func (m *Module) ResourceTypes() []string { return m.typesOf("resource") }

func (m *Module) typesOf(kind string) (types []string) {
	for _, each := range m.withChildren() {
		for _, b := range each.blocksOf(kind) {
			types = append(types, b.labels[0])
		}
	}
	slices.Sort(types)
	return slices.Compact(types)
}
