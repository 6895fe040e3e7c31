package cli

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/spf13/cobra"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/cmd/internal/report/text"
	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/propose"
)

//go:embed init.hcl.tmpl
var settingsTemplate string

// A treeDescription is what init has found in a tree.
type treeDescription struct {
	Units  int
	Layers []countedLayer
	// Folders are the top folders that hold units.
	Folders []string
	propose.Found
}

type countedLayer struct {
	stack.Layer
	Units int
}

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a commented stackrun.hcl for this tree",
		Long: `Look at the tree and write a commented stackrun.hcl at its root, never over an
existing one. Plain root modules get the instances that an atlantis.yaml or their
backend files show. What the files leave open is proposed in comments.

This is not the engine's init, which stackrun runs whenever a unit needs it.`,
		Example:           "  stackrun init\n  stackrun -C infra init",
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.writeSettings(cmd.Context()) },
	}
}

func (a *app) writeSettings(ctx context.Context) error {
	project, err := a.open(&selector{})
	if err != nil {
		return err
	}
	if insideUnit(project) {
		return errors.New("this folder is a unit, which stackrun initializes when it needs to\n" +
			"For the engine's init, run `stackrun run -- init`. For a stackrun.hcl, run `stackrun init` at the top of the tree")
	}
	path, err := filepath.Rel(project.Dir, filepath.Join(project.Root, "stackrun.hcl"))
	if err != nil {
		return err
	}
	if project.File != "" {
		return fmt.Errorf("%s already exists, and was left as it is\nTo see its effect, run: stackrun graph", path)
	}
	found, err := a.describeTree(ctx, project.Root)
	if err != nil {
		return err
	}
	content, err := found.settings()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(project.Root, "stackrun.hcl"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	proposed := ""
	certain := len(slices.DeleteFunc(slices.Clone(found.Rules), func(r propose.Rule) bool { return r.Doubt != "" }))
	if certain > 0 {
		written, err := stack.Open(project.Root, stack.Options{})
		if err != nil {
			return err
		}
		paths, _ := written.UnitPaths() // the folder has just been written to
		found.Units = len(paths)
		proposed = fmt.Sprintf("It has %s for plain root modules: compare that with what your scripts pass.\n", text.Count(certain, "unit block"))
	}
	if open := len(found.Blocks) + len(found.Rules) - certain; open > 0 {
		proposed += fmt.Sprintf("It proposes %s for plain root modules: uncomment what your scripts pass.\n", text.Count(open, "unit block"))
	}
	a.console.Result(fmt.Sprintf("Wrote %s, for %s in %s.\n%sNext: stackrun check, stackrun graph, stackrun plan --all",
		path, text.Count(found.Units, "unit"), text.Count(len(found.Layers), "layer"), proposed))
	return nil
}

// insideUnit spots an init that was typed out of habit. A stackrun.hcl there
// would cut the unit off from the rest of its tree.
func insideUnit(project *stack.Project) bool {
	paths, _ := project.UnitPaths()
	_, err := os.Stat(".git")
	return slices.Equal(paths, []string{"."}) && err != nil
}

func (a *app) describeTree(ctx context.Context, root string) (treeDescription, error) {
	project, err := stack.Open(root, stack.Options{})
	if err != nil {
		return treeDescription{}, err
	}
	defer project.Close()
	paths, err := project.UnitPaths()
	if err != nil {
		return treeDescription{}, err
	}
	found := treeDescription{Units: len(paths)}
	if found.Found, err = propose.Find(ctx, project); err != nil || len(paths) == 0 {
		return found, err
	}
	for _, path := range paths {
		if folder, _, deeper := strings.Cut(path, "/"); deeper && !slices.Contains(found.Folders, folder) {
			found.Folders = append(found.Folders, folder)
		}
	}
	selection, err := project.Select(ctx, stack.Query{All: true})
	if err != nil {
		// Its layers are uncertain, and may be the very thing to put right.
		a.console.Warn("The tree does not load, so no layers were written. To see why, run: stackrun check")
		return found, ctx.Err()
	}
	members := map[string]int{}
	for _, unit := range selection.Units {
		members[unit.Layer]++
	}
	for _, layer := range project.Layers() {
		found.Layers = append(found.Layers, countedLayer{layer, members[layer.Name]})
	}
	found.Units = len(selection.Units)
	return found, nil
}

func (s treeDescription) settings() ([]byte, error) {
	quote := func(s string) string { return string(hclwrite.TokensForValue(cty.StringVal(s)).Bytes()) }
	escaper := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)
	parsed, err := template.New("settings").Funcs(template.FuncMap{
		"count": text.Count, "trim": strings.TrimSpace, "quote": quote,
		"others": func(choices []string) string {
			var quoted []string
			for _, choice := range choices[1:] {
				quoted = append(quoted, quote(choice))
			}
			if quoted == nil {
				return ""
			}
			return " # or " + strings.Join(quoted, ", ")
		},
		"below": func(folder string) string { return quote(escaper.Replace(strings.TrimSuffix(folder, "/**")) + "/**") },
	}).Parse(settingsTemplate)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	err = parsed.Execute(&content, s)
	return content.Bytes(), err
}
