package stack

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/tfmod"
)

var (
	// ErrNoModule says that a folder holds no configuration file.
	ErrNoModule = tfmod.ErrNoModule
	// ErrNeededEarly says that a variable cannot be planned as unknown, because the
	// backend, the encryption, a module's source or a provider's for_each refers to it.
	ErrNeededEarly = tfmod.ErrNeededEarly
)

// parsedModuleFiles is keyed by content, so it changes no result: it spares
// parsing the same module again in the working directory of each unit.
var parsedModuleFiles tfmod.Cache

// A Module is a root module that is ready for an engine, as its files describe it.
// It is safe for concurrent use.
type Module struct {
	dir    string
	module *tfmod.Module
}

// ReadModule reads the root module in dir. dataDir is the engine's absolute data folder, through
// which fetched child modules are found. With tofu, .tofu files count, in place of their .tf twins.
// Read it again after an init. A syntax error names its line and its file, relative to dir.
func ReadModule(dir, dataDir string, tofu bool) (*Module, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	module, err := parsedModuleFiles.Load(tfmod.Source{Dirs: []string{dir}, DataDir: dataDir, Tofu: tofu})
	if err != nil {
		return nil, moduleError(dir, err)
	}
	return &Module{dir, module}, nil
}

// moduleError words the first fault in a file, with the file's path from dir.
func moduleError(dir string, err error) error {
	diags, ok := errors.AsType[hcl.Diagnostics](err)
	if !ok || diags[0].Subject == nil {
		return err
	}
	d := diags[0]
	file, err := filepath.Rel(dir, d.Subject.Filename)
	if err != nil {
		file = d.Subject.Filename
	}
	return fmt.Errorf("%s:%d: %s: %s", file, d.Subject.Start.Line, d.Summary, d.Detail)
}

// Outputs lists the names of the declared outputs, sorted.
func (m *Module) Outputs() []string { return m.module.Outputs() }

// Declares reports whether the module has a variable of that name.
func (m *Module) Declares(variable string) bool {
	return slices.ContainsFunc(m.module.Variables(), func(v *tfmod.Variable) bool { return v.Name == variable })
}

// ChildSeesFolder reports whether a child module may use path.cwd or abspath, and so plan other values in a
// scratch copy than in the working directory. [WithFolderName] mends that for the root module alone.
func (m *Module) ChildSeesFolder() bool { return m.module.ChildSeesFolder() }

// Has reports whether a -target address may exist: it is false only if it certainly does not.
func (m *Module) Has(address string) bool { return m.module.Has(address) }

// Backend gives the backend's kind: "" for none, "cloud" for a cloud block.
// Settings that depend on a variable are unknown.
func (m *Module) Backend() (kind string, settings map[string]cty.Value) {
	if b := m.module.Backend(nil); b != nil {
		return b.Kind, b.Settings
	}
	return "", nil
}

// BackendDigest identifies the backend or cloud block, with the locals and the defaults of variables
// that it refers to. Comments and layout are no part of it. It is "" for a module with neither block.
func (m *Module) BackendDigest() string { return m.module.BackendDigest() }

// BackendVariables lists the root variables that the backend or cloud block depends on, sorted.
func (m *Module) BackendVariables() []string { return m.module.BackendVariables() }

// BackendReadsFiles reports whether the backend or cloud block depends on a function
// such as file, whose result neither the digest nor the variables show.
func (m *Module) BackendReadsFiles() bool { return m.module.BackendReadsFiles() }

// Encrypted reports whether the module has an encryption block. TF_ENCRYPTION can encrypt without one.
func (m *Module) Encrypted() bool { return m.module.Encrypted() }

// NeedsVariablesEarly reports whether a variable is const, or the backend, the encryption, a provider's
// for_each or the source or version of a readable module at any depth refers to a variable or a local.
func (m *Module) NeedsVariablesEarly() bool { return m.module.NeedsVariablesEarly() }

// EarlyVariables lists the root variables that init may evaluate, sorted. Until a
// child module is fetched, that includes all that its arguments depend on.
func (m *Module) EarlyVariables() []string { return m.module.EarlyVariables() }

// HasEphemeralVariables reports whether a saved plan needs variables again when it is applied.
func (m *Module) HasEphemeralVariables() bool {
	return len(m.variablesThat(func(v *tfmod.Variable) bool { return v.Ephemeral })) > 0
}

func (m *Module) variablesThat(match func(*tfmod.Variable) bool) []string {
	var names []string
	for _, v := range m.module.Variables() {
		if match(v) {
			names = append(names, v.Name)
		}
	}
	return names
}

// ProviderTypes lists the types of the resources, data sources, ephemeral resources and actions that the
// code names at any depth, sorted. It is not complete if a child module cannot be read, as before an init.
func (m *Module) ProviderTypes() (names []string, complete bool) { return m.module.ProviderTypes() }

// ProviderTargets lists, as sorted -target addresses, the managed resources that the configuration of a
// provider depends on, at any depth. A child module that is repeated or cannot be read is targeted whole.
func (m *Module) ProviderTargets() []string { return m.module.ProviderTargets() }

// ProviderTargetRounds gives those targets in the order in which to apply them: one that
// is made through a provider comes in a later round than those that configure that provider.
func (m *Module) ProviderTargetRounds() [][]string { return m.module.ProviderTargetRounds() }

// InitDigest changes when init may be needed: with the backend, the encryption, the providers or
// the module calls of the module and its local children. It does not cover the values of variables.
func (m *Module) InitDigest() string { return m.module.InitDigest() }

// CallsRemoteModules reports whether init may have modules to fetch.
func (m *Module) CallsRemoteModules() bool { return m.module.CallsRemoteModules() }

// Providers maps "namespace/type", or "host/namespace/type" where a host is written, to the joined
// version constraints of all readable modules. The built-in provider is left out.
func (m *Module) Providers() map[string]string { return m.module.Providers() }

// LocalModuleDirs lists the absolute folders of the local modules called at any depth, sorted.
func (m *Module) LocalModuleDirs() []string { return m.module.LocalModuleDirs() }

// OutputsFrom lists the outputs that may depend, by any path, on one of these root
// variables or, with remoteStates, on any terraform_remote_state, sorted.
func (m *Module) OutputsFrom(variables []string, remoteStates bool) []string {
	return m.module.OutputsFrom(variables, remoteStates)
}

// WithUnknowns gives the files, by name, to replace or add in a scratch copy of the module so that
// variables take these inputs, which may be partly or wholly unknown. The copy needs no new init,
// keeps its line numbers, and must not be given those variables in any other way. A value that is named
// by a [Dependency.Instance] is an object of outputs that it reads in the place of the state's, where null is none.
// A child module with such a block is given whole, in a folder that is named by its address.
// An error other than ErrNeededEarly says that the known parts of an input are not valid.
func (m *Module) WithUnknowns(values map[string]cty.Value) (map[string][]byte, error) {
	files, err := m.module.WithUnknowns(values)
	return files, moduleError(m.dir, err)
}

// WithoutStandIns gives an engine's message about the files of [Module.WithUnknowns] the references that the user wrote.
func WithoutStandIns(text string) string { return tfmod.WithoutStandIns(text) }

// Trace follows the count or for_each at a place that the engine has named back to the
// managed resources whose apply would make it known, as sorted -target addresses. There are
// none if no resource can help. variables names the root variables that it also depends on.
//
// planned lists the resource instances for which the failed plan did find changes. They give the
// keys of repeated modules; without them, such a module is targeted whole.
func (m *Module) Trace(file string, line int, planned ...string) (targets, variables []string) {
	return m.module.Trace(file, line, planned)
}

// ConfiguresProviderWith reports whether a provider block, in the module or a readable
// child, may depend on one of these root variables, or data sources by their address.
func (m *Module) ConfiguresProviderWith(variables []string) bool {
	reached := m.module.ProviderVariables()
	return slices.ContainsFunc(variables, func(name string) bool {
		return slices.Contains(reached, name) || m.module.ConfiguresProviderFrom(name)
	})
}

// TraceOutputs follows the same way as [Module.Trace], to the outputs that terraform_remote_state blocks
// read. Each is named ADDRESS.NAME, or by its block's address alone if it may be any of them.
func (m *Module) TraceOutputs(file string, line int) []string {
	return m.module.TraceOutputs(file, line)
}

// TriggeredBy lists, as -target addresses, the resources whose replace_triggered_by names the one at an address.
func (m *Module) TriggeredBy(address string) []string { return m.module.TriggeredBy(address) }

// ProviderVariables lists the root variables that a provider block, in the module or a readable child, may depend on, sorted.
func (m *Module) ProviderVariables() []string { return m.module.ProviderVariables() }

// RunsLocalExec reports whether the module or a readable child has a local-exec provisioner.
func (m *Module) RunsLocalExec() bool { return m.module.RunsLocalExec() }

// Volatile reports whether every plan may change the managed resource at an address again: an argument that
// ignore_changes does not name depends on timestamp, plantimestamp, uuid or bcrypt, other than through a resource.
func (m *Module) Volatile(address string) bool { return m.module.Volatile(address) }
