package module

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// UsedPaths is [Module.LocalModuleDirs] and outsidePaths together, and follows the module sources that
// are made from variables or locals. Of such a source whose value is not known, it gives the folder that it starts with.
func (m *Module) UsedPaths(given *Given) []string {
	paths := slices.Concat(m.LocalModuleDirs(), m.outsidePaths())
	if !m.ComputesCalls() {
		return paths
	}
	calls := m.evaluator(given).computedCalls()
	for _, c := range calls {
		if c.child() != nil {
			paths = slices.Concat(paths, c.child().LocalModuleDirs(), c.child().outsidePaths())
		}
	}
	// A source such as "../modules/${var.kind}" has made all of ../modules count. Now that its
	// value is known, drop that folder, unless some other string names it too.
	settled := map[string]int{}
	for _, c := range calls {
		settled[c.startFolder()]++
	}
	named := m.timesNamed(calls)
	paths = slices.DeleteFunc(paths, func(path string) bool { return named[path] > 0 && settled[path] == named[path] })
	for _, c := range calls {
		dirs, _ := c.localFiles()
		paths = append(paths, dirs...)
	}
	return paths
}

// ComputesCalls reports whether a call in the module or a local child has a source or a version that is not literal.
func (m *Module) ComputesCalls() bool {
	return slices.ContainsFunc(m.withLocalChildren(), func(each *Module) bool {
		return slices.ContainsFunc(each.sortedCalls(), (*call).isComputed)
	})
}

func (c *call) isComputed() bool {
	version := c.block.attrs["version"]
	return c.source == "" || version != nil && !version.literal().IsKnown()
}

// EvaluateCalls gives those calls by the key that the engine's manifest has for them. Source is "" where it is not known.
func (m *Module) EvaluateCalls(given *Given) map[string]RemoteCall {
	calls := map[string]RemoteCall{}
	m.evaluator(given).evaluateCalls(calls)
	return calls
}

func (e *evaluator) evaluateCalls(into map[string]RemoteCall) {
	for _, c := range e.module.sortedCalls() {
		if c.isComputed() {
			var called RemoteCall
			called.Source, _ = knownString(e.value(c.block.attrs["source"], instance{}))
			called.Version, _ = knownString(e.value(c.block.attrs["version"], instance{}))
			into[strings.Join(c.names(), ".")] = called
		} else if c.isLocal() && c.child() != nil {
			e.enter(c, instance{}).evaluateCalls(into)
		}
	}
}

// computedCalls lists the calls, at any depth, whose source evaluates to a local path.
func (e *evaluator) computedCalls() []*call {
	var calls []*call
	for _, c := range e.module.sortedCalls() {
		if c.source == "" {
			c = c.from.newCall(c.block)
			c.source, _ = knownString(e.value(c.block.attrs["source"], instance{}))
			if c.isLocal() {
				calls = append(calls, c)
			}
		}
		if c.isLocal() && c.child() != nil {
			calls = append(calls, e.enter(c, instance{}).computedCalls()...)
		}
	}
	return calls
}

// startFolder is the absolute folder with which the template of a computed source starts; "" if there is none.
func (c *call) startFolder() string {
	template, ok := c.block.attrs["source"].expr.(*hclsyntax.TemplateExpr)
	if !ok || len(template.Parts) == 0 {
		return ""
	}
	start, _ := template.Parts[0].Value(nil) // what is no literal is unknown
	text, _ := knownString(start)
	if !strings.Contains(text, "/") {
		return ""
	}
	return filepath.Join(c.from.source.Dirs[0], text[:strings.LastIndexByte(text, '/')])
}

// timesNamed counts the strings that name each absolute path, in m, the children of calls, and their local children.
func (m *Module) timesNamed(calls []*call) map[string]int {
	modules := m.withLocalChildren()
	for _, c := range calls {
		if c.child() != nil {
			modules = append(modules, c.child().withLocalChildren()...)
		}
	}
	root, times := m.source.Dirs[0], map[string]int{}
	for _, each := range modules {
		dir, _ := filepath.Rel(root, each.source.Dirs[0]) // both are absolute
		for _, f := range each.files {
			for _, named := range namedPaths(dir, f.name, f.raw) {
				times[filepath.Join(root, named.Path)]++
			}
		}
	}
	return times
}
