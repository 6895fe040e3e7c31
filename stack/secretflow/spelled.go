package secretflow

// The code that made a state may be in no commit that can be opened. This file gathers, as mere text,
// what a unit's files have ever spelled out: an old value that is made of that tells nobody anything new.

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/stack/changes"
	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/glob"
	"github.com/stackrun/stackrun/stack/internal/unit"
)

// mostSearched bounds the commits whose lines are read, and largestText the files. What lies beyond accounts for nothing.
const mostSearched, largestText = 5000, 1 << 20

var (
	textFiles = slices.Concat(configurationFiles, strings.Fields("*.tfvars *.json *.yaml *.yml *.toml *.csv *.txt *.tpl *.tftpl *.tmpl *.sh"))
	// A module that a unit fetches may have a sensitive output. To fetch them all would take too long.
	secretInUnit   = regexp.MustCompile(`sops_decrypt_file|\bsensitive\(|\bsource"?\s*[=:]\s*"(?:\$\{local\.|[^"\n]*(?:::|://|\?ref=|git@|github\.com/))`)
	secretInModule = regexp.MustCompile(`\bsensitive"?\s*[=:]\s*"?true`)
)

// Spelled is the text of a unit's files, today's and earlier ones.
type Spelled struct {
	// Own has the unit's, and Producers that of its producers which have no secrets.
	Own, Producers []string
	// Whole says that git has the history from its start.
	Whole bool
}

// lines are those that git has seen change, by file.
type lines struct {
	texts             map[string]string
	files             *changes.Set
	whole, hadSecrets bool
}

func (p *Past) changedLines(ctx context.Context) lines {
	return p.lines.Get(func() lines {
		texts, whole := p.History.ChangedLines(ctx, mostSearched, textFiles...)
		paths := slices.Sorted(maps.Keys(texts))
		hadSecrets := slices.ContainsFunc(paths, func(path string) bool { return isOneOf(configurationFiles, path) && namesSecret(path, texts[path]) })
		return lines{texts, changes.NewSet(p.History.Project, paths), whole, hadSecrets}
	})
}

// HasSecrets says whether the text of any file in the project shows, or showed, a possible source of secrets.
// files are those that a unit has read. With no checkout, only they may tell how far the project reaches.
func (p *Past) HasSecrets(ctx context.Context, files []string) bool {
	top := cmp.Or(p.History.Lang.RepoRoot(p.History.Dir), p.History.Area)
	return p.hasSecretsBelow(top) || slices.ContainsFunc(files, func(file string) bool {
		_, inside := glob.Within(top, file)
		return !inside && filepath.Ext(file) == ".hcl" && p.hasSecretsBelow(filepath.Dir(file))
	}) || p.changedLines(ctx).hadSecrets
}

func (p *Past) hasSecretsBelow(dir string) bool {
	return p.hasSecrets.Get(dir, func() (found bool) {
		// With the slash, it follows a dir that is a link.
		_ = filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil: // no unit can be read from there either
			case entry.IsDir() && slices.Contains(discover.SkippedFolders, entry.Name()):
				return fs.SkipDir
			case isOneOf(configurationFiles, path) && namesSecret(path, textOf(path)):
				found = true
				return fs.SkipAll
			}
			return nil
		})
		return found
	})
}

func namesSecret(path, text string) bool {
	if strings.Contains(filepath.Base(path), ".hcl") {
		return !strings.HasSuffix(path, ".lock.hcl") && secretInUnit.MatchString(text)
	}
	return strings.Contains(text, "output") && secretInModule.MatchString(text)
}

// Spelled reads a unit's. It is costly, and only for a plan with an old value that its present module does not account for.
func (p *Past) Spelled(ctx context.Context, u *unit.Unit) Spelled {
	spelled := Spelled{Own: p.textsOf(ctx, u), Whole: p.changedLines(ctx).whole}
	found, _ := p.selvesOf(ctx, u) // Of reports it
	for _, old := range slices.Concat(slices.Collect(maps.Values(found))...) {
		if code := unit.InspectRemote(ctx, old).Module; code != nil { // git has no lines of a fetched one
			spelled.Own = append(spelled.Own, code.Texts()...)
		}
	}
	for _, d := range u.Dependencies {
		if d.Kind == unit.Order {
			continue
		}
		texts := p.textsOf(ctx, d.Unit)
		// A secret may be written in the files where it arises.
		if flow := p.Tracer.Of(ctx, d.Unit); !flow.unread && len(flow.sensitive)+len(flow.Decrypting) == 0 && !slices.ContainsFunc(texts, secretInModule.MatchString) {
			spelled.Producers = append(spelled.Producers, texts...)
		}
	}
	return spelled
}

// textsOf includes the files' names, of which instances' keys are often made.
func (p *Past) textsOf(ctx context.Context, u *unit.Unit) []string {
	return p.texts.Get(u, func() (texts []string) {
		files, _ := changes.WatchedFiles(ctx, u) // what cannot be listed accounts for nothing
		for _, path := range files {
			if texts = append(texts, path); isOneOf(textFiles, path) {
				texts = append(texts, textOf(path))
			}
		}
		earlier := p.changedLines(ctx)
		for _, path := range earlier.files.AllAffecting(ctx, u) {
			texts = append(texts, path, earlier.texts[path])
		}
		// A state or a plan has the very values that are in doubt.
		return slices.DeleteFunc(texts, func(text string) bool {
			return strings.Contains(text, `"terraform_version"`) && (strings.Contains(text, `"lineage"`) || strings.Contains(text, `"format_version"`))
		})
	})
}

// isOneOf takes patterns that are a star and an ending.
func isOneOf(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return strings.HasSuffix(path, pattern[1:]) })
}

func textOf(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > largestText {
		return ""
	}
	text, _ := os.ReadFile(path) // whoever needs it reports that
	return string(text)
}
