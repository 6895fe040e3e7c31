// Package pipeline turns a graph of units into what CI systems run: a matrix of
// waves, a GitHub workflow, and a GitLab pipeline with its dynamic child.
//
// The files that a team commits name no unit. Each run selects its units anew,
// so only a change to the layers calls for a new workflow.
package pipeline

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"text/template"
)

// Version is that of the pipelines that are generated, which tell it to `ci select`.
const Version = 3

// A System is a CI service.
type System string

// The supported systems.
const (
	GitHub System = "github"
	GitLab System = "gitlab"
)

// File is where the system's pipeline is usually kept, below the root of the
// repository.
func (s System) File() string {
	if s == GitHub {
		return ".github/workflows/stackrun.yml"
	}
	return ".gitlab-ci.yml"
}

// DefaultMaxJobs bounds a stage on GitHub, and the whole child pipeline on
// GitLab, where the smallest plan allows 500 active jobs to a project.
func (s System) DefaultMaxJobs() int {
	if s == GitHub {
		return MaxMatrixJobs
	}
	return 400
}

// Options are what pipelines of both systems have in common.
type Options struct {
	// Name tells apart several pipelines of one repository.
	Name string
	// Dir is where stackrun runs, relative to the root of the repository.
	Dir string
	// Branch is the branch whose commits are applied.
	Branch string
	// Selectors and Exclude bound the units that the pipeline looks after. With
	// no selector it is every unit below Dir.
	Selectors, Exclude []string
	// Unguarded has the folders whose units may destroy and replace without a review.
	Unguarded []string
	// Flags are given to every command that loads units, as --name=value.
	Flags []string
	// MaxJobs is as in [System.DefaultMaxJobs]. With 1, a single job applies
	// each stage, in a checkout that is never cleaned, for it may hold state.
	MaxJobs int
}

// plainName matches text that means nothing to a glob, an expression or a
// variable expansion of either system.
var plainName = regexp.MustCompile(`^[\w.][\w./-]*$`)

func requirePlain(flag, value string) error {
	if !plainName.MatchString(value) {
		return fmt.Errorf("%s %q: use only ASCII letters, digits and . _ - /", flag, value)
	}
	return nil
}

func (o Options) validate() error {
	if strings.ContainsAny(o.Name, "./") {
		return fmt.Errorf("--name %q: use only ASCII letters, digits, _ and -", o.Name)
	}
	return cmp.Or(
		requirePlain("--name", o.Name),
		requireJobs(o.MaxJobs),
		requireText([]string{o.Dir}), requireText(o.Selectors), requireText(o.Exclude), requireText(o.Flags), requireText(o.Unguarded),
	)
}

// OneRunner reports whether a single job applies each stage.
func (o Options) OneRunner() bool { return o.MaxJobs == 1 }

// Command is the shell text that starts a stackrun command that loads units.
func (o Options) Command(name string) string {
	words := []string{"stackrun"}
	if o.Dir != "" && o.Dir != "." {
		words = append(words, "-C", pathWord(o.Dir))
	}
	words = append(words, name)
	for _, flag := range o.Flags {
		words = append(words, shellWord(flag))
	}
	return strings.Join(words, " ")
}

// Scope is the shell text, empty or with a leading space, that bounds a command
// to the pipeline's units.
func (o Options) Scope() string {
	var text strings.Builder
	for _, selector := range o.Selectors {
		text.WriteString(" " + pathWord(selector))
	}
	for _, pattern := range o.Exclude {
		text.WriteString(" --exclude " + pathWord(pattern))
	}
	return text.String()
}

// SelectFlags is the shell text, with a leading space, that both systems give to `ci select`.
func (o Options) SelectFlags() string {
	text := fmt.Sprintf(" --pipeline-version %d", Version)
	for _, folder := range o.Unguarded {
		text += " --unguarded " + pathWord(folder)
	}
	return text
}

// Everything is like [Options.Scope], for a command with no --changed-since.
func (o Options) Everything() string {
	if len(o.Selectors) == 0 {
		return " --all" + o.Scope()
	}
	return o.Scope()
}

//go:embed templates
var templates embed.FS

func render(name string, data any) ([]byte, error) {
	parsed, err := template.New(name).
		Delims("<%", "%>"). // both systems have a use for braces and brackets
		Funcs(template.FuncMap{"quote": strconv.Quote, "script": yamlScript, "join": strings.Join}).
		ParseFS(templates, "templates/*")
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = parsed.Execute(&out, data)
	return out.Bytes(), err
}
