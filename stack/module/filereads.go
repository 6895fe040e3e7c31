package module

// An engine's file functions read what is on the disk during the plan. This file lets a forecast
// find which files those are, and doubt the values that come from one which is about to change.

import (
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/stackrun/stackrun/stack/internal/funcs"
)

// A FileRead is one file, or a search for several.
type FileRead struct {
	// Path is absolute. With a Pattern, it is the folder below which that must match.
	Path, Pattern string
}

// Matches reports whether the file at a clean, absolute path is read.
func (r FileRead) Matches(path string) bool {
	if r.Pattern == "" {
		return r.Path == path
	}
	name, err := filepath.Rel(r.Path, path)
	return err == nil && filepath.IsLocal(name) && doublestar.MatchUnvalidated(r.Pattern, name)
}

func readsFile(functionName string) bool {
	name := strings.TrimPrefix(functionName, "core::")
	return strings.HasPrefix(name, "file") || name == "templatefile"
}

// ReadsFiles reports whether the module or a readable child calls file, fileset or the like.
func (m *Module) ReadsFiles() (reads bool) {
	for _, each := range m.withChildren() {
		each.eachAttribute(func(_ *block, _ string, a *attribute) {
			visit(a.expr, func(n hclsyntax.Node) {
				call, ok := n.(*hclsyntax.FunctionCallExpr)
				reads = reads || ok && readsFile(call.Name)
			})
		})
	}
	return reads
}

// Dirs lists the absolute folders of the module and its readable children.
func (m *Module) Dirs() (dirs []string) {
	for _, each := range m.withChildren() {
		dirs = append(dirs, each.source.Dirs...)
	}
	return dirs
}

// watchedFunctions are the file functions, which give an unknown for each read that is stale, and count it.
func (f *Facts) watchedFunctions() map[string]function.Function {
	note := func(read FileRead) {
		if f.Stale(read) {
			f.staleReads++
		}
	}
	functions := funcs.Files(funcs.FileScope{Dir: f.Given.Dir,
		Read: func(path string) { note(FileRead{Path: path}) },
		Glob: func(dir, pattern string) { note(FileRead{dir, pattern}) }})
	for name, inner := range functions {
		if !readsFile(name) {
			continue
		}
		functions[name] = function.New(&function.Spec{
			VarParam: &function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true, AllowUnknown: true, AllowDynamicType: true},
			Type:     function.StaticReturnType(cty.DynamicPseudoType),
			Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
				before := f.staleReads
				value, err := inner.Call(args)
				if err == nil && !value.IsKnown() { // it has not got as far as the disk
					note(f.possibleRead(args[0], strings.HasSuffix(name, "fileset")))
				}
				if f.staleReads > before {
					return cty.DynamicVal, nil
				}
				return value, err
			},
		})
	}
	return functions
}

// possibleRead covers all that a path may name, of which only the start may be known.
func (f *Facts) possibleRead(path cty.Value, isFolder bool) FileRead {
	text, known := knownString(path)
	if !known && !path.IsNull() && path.Type() == cty.String {
		text, _ = filepath.Split(path.Range().StringPrefix())
	}
	read := FileRead{Path: filepath.Join(f.Given.Dir, text)}
	if filepath.IsAbs(text) || text == "" || text[0] == '~' {
		read.Path = filepath.Join("/", strings.TrimPrefix(text, "~"))
	}
	if !known || isFolder {
		read.Pattern = "**"
	}
	return read
}

// ReadFiles evaluates all that a plan does, so that [Facts.Stale] is asked of every file.
func (f *Forecast) ReadFiles() { f.root.readFiles() }

func (s *moduleInstance) readFiles() {
	for _, b := range s.module.providers {
		s.whyArguments(b, instance{})
	}
	for _, b := range s.module.blocksOf("resource", "data", "ephemeral", "module", "output") {
		keys := s.expand(b)
		read := func(in instance) {
			s.whyArguments(b, in)
			if b.kind == "module" && s.child(b, in) != nil {
				s.child(b, in).readFiles()
			}
		}
		for _, in := range keys.instances {
			read(in)
		}
		if !keys.complete {
			read(instance{})
		}
	}
}
