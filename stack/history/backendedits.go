package history

// To tell which state a unit had in a commit takes a copy of that commit. Most edits cannot
// change a backend, and the text of the files shows which those are, so only the rest are copied.

import (
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/disk"
	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/mend"
	"github.com/stackrun/stackrun/stack/internal/settings"
	"github.com/stackrun/stackrun/stack/internal/syntax"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// backendFiles are those that have a say in where a unit keeps its state.
type backendFiles struct {
	unit *unit.Unit
	// Of configs and of the modules in dirs only some blocks count, and of data all.
	configs, dirs, data []string
	// byVariables says that the backend block refers to values, bySource that it is the source's, and byFlags that init gets settings.
	byVariables, bySource, byFlags bool
	// code is all that counts, as it is today.
	code string
}

var reference = regexp.MustCompile(`\b(var|local)\.`)

func backendFilesOf(ctx context.Context, u *unit.Unit) *backendFiles {
	p, in := unit.ProjectOf(u), inspectBackend(ctx, u)
	f := &backendFiles{unit: u, dirs: []string{u.Dir}, configs: []string{filepath.Join(p.Root, settings.FileName)}, byFlags: in.Setup().HasBackendFlags()}
	if in.Config.Source.Dir != "" {
		f.dirs = append(f.dirs, in.SourceDir())
	}
	others := append(slices.Clone(in.Paths), u.File)
	for o := p.OriginOf(u.Dir); o != nil; o = o.Parent {
		if f.data = append(f.data, o.Stack.Paths...); o.Source != "" {
			f.dirs, others = append(f.dirs, o.Source), append(others, filepath.Join(o.Source, filepath.Base(u.File)))
		}
	}
	for _, file := range in.Setup().BackendFiles() {
		f.data = append(f.data, file, resolved(file))
	}
	if block := in.Setup().Resolve().Block; block != nil && in.Config.Backend == nil {
		f.bySource = !slices.ContainsFunc(in.Config.Generate, func(g lang.Generate) bool { return backend.HasBlock(g.Contents) })
		f.configs = append(f.configs, resolved(block.Filename))
		f.byVariables = reference.MatchString(f.today(block.Filename))
	}
	if f.byVariables {
		unasked, _ := filepath.Glob(filepath.Join(u.Dir, "*.tfvars*")) // a folder whose name is no pattern has none
		f.data = slices.Concat(f.data, in.Setup().NamedFiles(), unasked)
	}
	others = slices.DeleteFunc(others, func(path string) bool { return path == "" || disk.IsDir(path) })
	for _, path := range others {
		if filepath.Ext(path) == ".hcl" {
			f.configs, f.code = append(f.configs, path, resolved(path)), f.code+f.today(path)
		}
	}
	for at := 0; at >= 0; {
		if at = slices.IndexFunc(others, f.mayRead); at >= 0 {
			f.data = append(f.data, others[at], resolved(others[at]))
			f.code, others = f.code+f.today(others[at]), slices.Delete(others, at, at+1)
		}
	}
	return f
}

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// mayRead reports whether the code that counts may take values from a file which the unit's evaluation reads.
func (f *backendFiles) mayRead(path string) bool {
	if path == f.unit.File {
		return f.byVariables || filepath.Ext(path) != ".hcl"
	}
	ending := filepath.Base(path)
	if ext := filepath.Ext(path); ext != "" && ext != ".hcl" {
		ending = ext
	}
	return strings.Contains(f.code, ending+`"`) || strings.Contains(f.code, `}.hcl"`) || strings.Contains(f.code, "include.") || f.byVariables
}

func (f *backendFiles) today(path string) string {
	text, _ := syntax.ReadFile(path) // one that is not there says nothing
	return f.outline(path, string(text))
}

// outline returns the part of a file's text that counts, without comments or layout.
func (f *backendFiles) outline(path, text string) string {
	isData, isModule := slices.Contains(f.data, path), discover.IsModuleFile(filepath.Base(path))
	if isModule && !isData && !f.byVariables && !strings.Contains(text, "backend") && !strings.Contains(text, "cloud") {
		return ""
	}
	file, diags := syntax.Parse(path, []byte(text))
	body, native := file.Body.(*hclsyntax.Body)
	if diags.HasErrors() || !native {
		return text
	}
	bare := func(r hcl.Range) string {
		var words strings.Builder
		for _, token := range syntax.Tokens(path, append(slices.Clone(r.SliceBytes(file.Bytes)), '\n')) {
			if token.Type != hclsyntax.TokenComment && token.Type != hclsyntax.TokenNewline {
				words.Write(token.Bytes)
			}
		}
		return words.String()
	}
	attributes := func(body *hclsyntax.Body, names ...string) (text string) {
		for _, name := range names {
			if a := body.Attributes[name]; a != nil {
				text += bare(a.Range())
			}
		}
		return text
	}
	if isData {
		return bare(hcl.Range{End: hcl.Pos{Byte: len(file.Bytes)}})
	}
	choice, values, parents, locals := attributes(body, "remote_state", "generate"), "", "", map[string]string{}
	for _, block := range body.Blocks {
		switch block.Type {
		case "unit":
			pattern, err := glob.Parse(unit.ProjectOf(f.unit).Root, strings.Join(block.Labels, ""))
			if err == nil && pattern.MatchesUnit(f.unit.Dir, f.unit.Instance) {
				choice += attributes(block.Body, "instances", "instances_from", "backend_config", "workspace", "var_files")
			}
		case "remote_state":
			choice += bare(block.Range())
		case "generate":
			if text := bare(block.Range()); f.byFlags || strings.Contains(text, "backend") || strings.Contains(text, "cloud") {
				choice += text
			}
		case "terraform":
			for _, inner := range block.Body.Blocks {
				if text := bare(inner.Range()); inner.Type == "backend" || inner.Type == "cloud" || inner.Type == "extra_arguments" && choosesState.MatchString(text) {
					choice += text
				}
			}
			if f.bySource {
				parents += attributes(block.Body, "source")
			}
		case "include":
			parents += bare(block.Range())
		case "locals":
			for name, a := range block.Body.Attributes {
				locals[name] = bare(a.Range())
			}
		case "feature", "variable":
			values += bare(block.Range())
		}
	}
	switch {
	case isModule && f.byVariables: // its block may be in another file
		choice += values + strings.Join(slices.Sorted(maps.Values(locals)), "")
	case !isModule && choice != "":
		choice = withLocals(choice+values, locals)
	}
	// The quotes go, lest a parent pass for a file whose values are read.
	return strings.ReplaceAll(parents, `"`, "'") + choice
}

// withLocals adds to some code the locals that it may refer to, directly or not. It takes those out of the map.
func withLocals(code string, locals map[string]string) string {
	for _, name := range slices.Sorted(maps.Keys(locals)) {
		if strings.Contains(code, "local."+name) || strings.Contains(code, "local[") {
			code += locals[name]
			delete(locals, name)
			return withLocals(code, locals)
		}
	}
	return code
}

var choosesState = regexp.MustCompile(`backend-config|"init"|TF_WORKSPACE`)

// beforeBackendEdits lists, the latest first, the commits after which the backend of the unit may have changed while it was in dir.
// undone says that a file has since come back to what one of them had.
func (h *History) beforeBackendEdits(ctx context.Context, f *backendFiles, dir string) (commits []string, undone bool, _ error) {
	checkout, err := h.checkout(ctx)
	if err != nil {
		return nil, false, nil // there is no history, or [History.Incomplete] tells why it cannot be read
	}
	back, forth := mend.Move{From: f.unit.Dir, To: dir}, mend.Move{From: dir, To: f.unit.Dir}
	files, dirs := slices.Concat(f.configs, f.data), slices.Clone(f.dirs)
	for _, paths := range [][]string{files, dirs} {
		for i, path := range paths {
			paths[i] = back.Path(path)
		}
	}
	revisions, err := checkout.Revisions(ctx, files, dirs, h.Declaring())
	home := declaringDir(dir)
	absent := false // from then on, only an edit in its folder can have ended an earlier unit there
	for _, r := range revisions {
		if absent && !slices.ContainsFunc(r.Files, func(file git.Revised) bool { return filepath.Dir(file.Path) == home }) {
			continue
		}
		edited, asToday := false, false
		for _, file := range r.Files {
			path := forth.Path(file.Path)
			if before := f.outline(path, file.Before); before != f.outline(path, file.After) {
				edited, asToday = true, asToday || before == f.today(path)
			}
		}
		if !edited {
			continue
		}
		if absent = !slices.ContainsFunc(checkout.Entries(ctx, r.Before, home), h.Declares); !absent {
			commits, undone = append(commits, r.Before), undone || asToday
		}
	}
	return commits, undone, err
}

// BackendJustEdited reports whether what has a say in a unit's backend has changed since the refs, in the last commit or after it.
func (h *History) BackendJustEdited(ctx context.Context, u *unit.Unit, refs []string) bool {
	files := sync.OnceValue(func() *backendFiles {
		f := backendFilesOf(ctx, u)
		f.bySource = false // a new version is routine, and would cost each such unit a search
		return f
	})
	return slices.ContainsFunc(append([]string{"HEAD", "HEAD^"}, refs...), func(ref string) bool {
		base, err := h.BaseOf(ctx, ref)
		if err != nil {
			return false
		}
		diff := h.changesSince(ctx, base)
		return slices.ContainsFunc(diff.Paths, func(path string) bool {
			f := files()
			if !slices.Contains(f.configs, path) && !slices.Contains(f.data, path) && (!slices.Contains(f.dirs, filepath.Dir(path)) || !h.Declares(path)) {
				return false
			}
			before, _ := diff.Before(ctx, path) // a new file said nothing
			return f.outline(path, string(before)) != f.today(path)
		})
	})
}

// MayHaveReturned reports whether an edit of a unit's backend may have been undone. It copies no commit.
func (h *History) MayHaveReturned(ctx context.Context, u *unit.Unit) bool {
	_, undone, err := h.beforeBackendEdits(ctx, backendFilesOf(ctx, u), u.Dir)
	return unit.ProjectOf(u).Present == nil && (undone || err != nil)
}
