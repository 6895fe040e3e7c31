package lang

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/disk"
)

// A frame is a file together with the files that it includes: the unit's file,
// or one that is read.
type frame struct {
	session *session
	dir     string
	own     *scope

	// autoinclude is the generated file beside a unit's file; nil if there is none.
	autoinclude *file

	resolved  bool
	resolving *block // the include block in progress
	included  []*scope
	// overrides are the autoinclude's includes and then itself. They win over the own file.
	overrides  []*scope
	includeErr error
	declared   []*block // of a stack: its components, once gathered
}

// inclusion is how a file is included.
type inclusion struct {
	name     string
	expose   bool
	strategy string
}

const (
	includeNoMerge = "no_merge"
	includeShallow = "shallow"
	includeDeep    = "deep"
)

func (s *session) newFrame(f *file) *frame {
	fr := &frame{session: s, dir: filepath.Dir(f.path)}
	fr.autoinclude, fr.includeErr = s.autoincludeBeside(f)
	fr.resolved = fr.includeErr != nil
	fr.own = fr.newScope(f.without(fr.autoinclude), nil)
	return fr
}

// includes returns the scopes of the included files, in the order written.
func (f *frame) includes() ([]*scope, error) {
	switch {
	case f.resolving != nil:
		return nil, errorAt(f.resolving.at, "The include block depends on itself",
			"Its arguments cannot use anything that comes from an included file.")
	case !f.resolved:
		f.includeErr = f.resolveIncludes()
		f.resolving, f.resolved = nil, true
	}
	return f.included, f.includeErr
}

func (f *frame) resolveIncludes() (err error) {
	if f.included, err = f.includesIn(f.own); err != nil || f.autoinclude == nil {
		return err
	}
	autoinclude := f.newScope(f.autoinclude, &inclusion{strategy: includeShallow})
	f.overrides, err = f.includesIn(autoinclude)
	f.overrides = append(f.overrides, autoinclude)
	return err
}

func (f *frame) includesIn(c *scope) ([]*scope, error) {
	var scopes []*scope
	for _, b := range c.file.root.blocks {
		if b.kind != "include" {
			continue
		}
		f.resolving = b
		include, err := c.evaluate(b, everything)
		if err != nil {
			return nil, err
		}
		if !include.known() {
			return nil, errNotKnown(b.at, "The "+b.title())
		}
		strategy, err := include.choice("merge_strategy", includeShallow, includeDeep, includeNoMerge)
		if err != nil {
			return nil, err
		}
		parent, err := f.includedFile(disk.Abs(f.dir, include.text("path")), include.placeOf("path"))
		if err != nil {
			return nil, err
		}
		how := &inclusion{name: b.name, expose: include.flag("expose"), strategy: strategy}
		if !how.expose {
			parent = parent.without(f.autoinclude)
		}
		scopes = append(scopes, f.newScope(parent, how))
	}
	return scopes, nil
}

func (f *frame) includedFile(path string, at hcl.Range) (*file, error) {
	loader := f.session.loader
	load := loader.file
	if f.isStack() {
		load = loader.stackPart
	}
	parent, err := load(path)
	if err != nil {
		f.session.trace.probes = append(f.session.trace.probes, path)
		if _, placed := errors.AsType[*Error](err); placed {
			return nil, err
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil, errorAt(at, "The included file does not exist", "There is no %s. The path starts at the folder of the file that includes it.", path)
		}
		return nil, errorAt(at, "The included file cannot be read", "%v", err)
	}
	if nested := parent.root.first("include"); nested != nil {
		return nil, errorAt(nested.at, "An included file cannot include another",
			"%s includes this file. Include both there, or use read_terragrunt_config here.", loader.Position(at))
	}
	return parent, nil
}

func (f *frame) isStack() bool { return f.own.file.root.schema == stackSchema }

// errUnknown is wrapped by the errors of settings that must be known and are not.
var errUnknown = errors.New("not known")

type unknownError struct{ placed *Error }

func (e unknownError) Error() string        { return e.placed.Error() }
func (e unknownError) Unwrap() error        { return e.placed }
func (e unknownError) Is(target error) bool { return target == errUnknown }

func errNotKnown(at hcl.Range, what string) error {
	return unknownError{errorAt(at, what+" depends on the outputs of a dependency or on the command",
		"It decides what runs, so it must be known before anything does. Build it from locals, files or variables of the environment.")}
}

// merged evaluates the wanted settings of the file and of its includes, and
// merges them. The file overrides its includes, later includes earlier ones, and an autoinclude all.
func (f *frame) merged(want demand) (*setting, error) {
	includes, err := f.includes()
	if err != nil {
		return nil, err
	}
	result, err := f.own.evaluate(f.own.file.root, want)
	if err != nil {
		return nil, err
	}
	for _, included := range slices.Backward(includes) {
		if included.inclusion.strategy == includeNoMerge {
			continue
		}
		parent, err := included.evaluate(included.file.root, want)
		if err != nil {
			return nil, err
		}
		if f.session.loader.skipsItself(included.file) {
			delete(parent.values, "skip")
		}
		deep := included.inclusion.strategy == includeDeep
		for b := range result.each("generate") {
			if other := parent.child("generate", b.name); other != nil && !deep && !b.unknown {
				return nil, errorAt(b.at, "Duplicate "+b.title(), `%s has one too. Rename one, or include that file with merge_strategy = "deep" to override it.`,
					f.session.loader.Position(other.at))
			}
		}
		result = mergeSettings(parent, result, deep)
	}
	for _, c := range f.overrides {
		if c.unmerged() {
			continue
		}
		over, err := c.evaluate(c.file.root, want)
		if err != nil {
			return nil, err
		}
		if over.values != nil || over.children != nil {
			result = mergeSettings(result, over, false)
		}
	}
	return result, nil
}

// skipsItself reports whether f has a unit file's name and a plain skip = true. Until
// Terragrunt 0.68 skip was not inherited, and that kept a root file out of run-all.
func (l *Loader) skipsItself(f *file) bool {
	skip := f.root.attr("skip")
	if skip == nil || !slices.Contains(l.UnitFiles(), filepath.Base(f.path)) {
		return false
	}
	literal, ok := skip.node.(*hclsyntax.LiteralValueExpr)
	return ok && literal.Val.RawEquals(cty.True)
}

// scopes returns the file's own scope and those of its includes and its autoinclude.
func (f *frame) scopes() ([]*scope, error) {
	includes, err := f.includes()
	return slices.Concat([]*scope{f.own}, includes, f.overrides), err
}
