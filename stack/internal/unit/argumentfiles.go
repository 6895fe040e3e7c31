package unit

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/hashicorp/hcl/v2"

	"github.com/stackrun/stackrun/stack/backend"
	"github.com/stackrun/stackrun/stack/internal/diag"
	"github.com/stackrun/stackrun/stack/module"
)

// argumentFileFaults reports the files of stackrun.hcl and of the command line that are missing or broken.
func (in *Static) argumentFileFaults() diag.Problems {
	u, p := in.Unit, in.Unit.project
	var problems diag.Problems
	for _, rule := range u.given {
		const advice = "Its path starts at the folder of stackrun.hcl."
		problems = append(problems, in.fileFaults("backend_config", backend.FilesAmong(rule.BackendConfig), p.Lang.Position(rule.BackendConfigAt), advice)...)
		problems = append(problems, in.fileFaults("var_files", rule.VarFiles, p.Lang.Position(rule.VarFilesAt), advice)...)
	}
	if u.Plain { // any other unit may get the file from its source, a generate block or a hook
		const advice = "As for the engine, its path starts at each unit's folder. For one file that all units share, give an absolute path, as in \"$PWD/FILE\"."
		problems = append(problems, in.fileFaults("-backend-config", backend.FilesAmong(p.Options.BackendConfig), diag.Position{}, advice)...)
		problems = append(problems, in.fileFaults("-var-file", p.Options.VarFiles, diag.Position{}, advice)...)
	}
	return problems
}

func (in *Static) fileFaults(setting string, files []string, at diag.Position, advice string) diag.Problems {
	u, p := in.Unit, in.Unit.project
	var problems diag.Problems
	for _, file := range files {
		path := in.Setup().Find(file)
		_, err := module.FileValues(path)
		if diags, isBroken := errors.AsType[hcl.Diagnostics](err); isBroken {
			problems = append(problems, withoutSnippets(p.Problems(u.Path, diags[:1]))...)
		}
		if !errors.Is(err, fs.ErrNotExist) { // the engine may well read what stackrun does not, such as a pipe
			continue
		}
		problem := p.Problem(u.Path, at, fmt.Sprintf("The file %s of %s does not exist", p.Show(path), setting), advice)
		problem.Transient, problem.Warning = true, in.hooksMayWrite(anyFile)
		problems = append(problems, withoutSnippets(diag.Problems{problem})...)
	}
	return problems
}

// withoutSnippets is for lines that may hold a backend's credentials.
func withoutSnippets(problems diag.Problems) diag.Problems {
	for _, problem := range problems {
		problem.Snippet = ""
	}
	return problems
}
