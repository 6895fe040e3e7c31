package module

import (
	"slices"
	"strings"
)

// The resources and data sources that write files or run programs, by the start of their types.
var writingTypes = []string{"local_", "archive_", "external", "shell_", "toolbox_external", "template_dir"}

// programTypes are the data sources and ephemeral resources that run a program of the user's.
var programTypes = []string{"external", "local_command", "shell_script", "toolbox_external"}

// PlanRunsPrograms reports whether the module or a readable child has one of those. What such a program writes, no code tells.
func (m *Module) PlanRunsPrograms() bool {
	return slices.ContainsFunc(slices.Concat(m.typesOf("data"), m.typesOf("ephemeral")), func(name string) bool { return slices.Contains(programTypes, name) })
}

// PlanWritesFiles reports whether a plan runs such a program, or builds an archive.
func (m *Module) PlanWritesFiles() bool {
	return m.PlanRunsPrograms() || slices.Contains(m.typesOf("data"), "archive_file")
}

// MayWriteFiles reports whether planning or applying the module may write to its folder: it or a
// readable child has a local-exec provisioner, or a resource that makes files or runs a program.
func (m *Module) MayWriteFiles() bool {
	for _, each := range m.withChildren() {
		for _, f := range each.files {
			if slices.ContainsFunc(f.blocks, (*block).mayWriteFiles) {
				return true
			}
		}
	}
	return false
}

func (b *block) mayWriteFiles() bool {
	switch b.kind {
	case "provisioner":
		return slices.Contains(b.labels, "local-exec")
	case "resource", "data", "ephemeral", "action":
		onlyReads := b.kind == "data" && strings.HasSuffix(b.labels[0], "_file") && strings.HasPrefix(b.labels[0], "local_")
		if !onlyReads && slices.ContainsFunc(writingTypes, func(start string) bool { return strings.HasPrefix(b.labels[0], start) }) {
			return true
		}
		return slices.ContainsFunc(b.nested("provisioner"), (*block).mayWriteFiles)
	case "check", "removed":
		return slices.ContainsFunc(b.nested("data", "provisioner"), (*block).mayWriteFiles)
	}
	return false
}

// RunsLocalExec reports whether any readable module has a local-exec provisioner.
func (m *Module) RunsLocalExec() bool {
	for _, each := range m.withChildren() {
		for _, f := range each.files {
			for _, b := range f.blocks {
				if slices.ContainsFunc(b.nested("provisioner"), func(p *block) bool { return slices.Contains(p.labels, "local-exec") }) {
					return true
				}
			}
		}
	}
	return false
}
