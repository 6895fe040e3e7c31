package secretflow

// A generated file keeps no mark on the part that is secret, and the configuration may have changed that
// beyond recognition. So of a file that holds one, all counts as secret that the configuration does not spell out.

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/stack/internal/discover"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/unit"
	"github.com/stackrun/stackrun/stack/module"
)

// holdsSecret tells of a text that the configuration has made.
func holdsSecret(config *lang.Config, text string) bool {
	return slices.ContainsFunc(config.Secrets, func(secret string) bool { return secret != "" && strings.Contains(text, secret) })
}

// generatesSecretCode says whether the module gets resources or values with a secret in their text.
func generatesSecretCode(config *lang.Config) bool {
	return slices.ContainsFunc(config.Generate, func(g lang.Generate) bool {
		values := valueBlocks(g)
		// A file's whole text is among the secrets if it has none that is known by its own.
		return values != "" && slices.ContainsFunc(config.Secrets, func(secret string) bool {
			return secret != "" && (strings.Contains(values, secret) || strings.HasSuffix(g.Contents, secret) && strings.Contains(secret, "{"))
		})
	})
}

// valueBlocks returns generated code, less the settings of providers and backends.
func valueBlocks(g lang.Generate) (text string) {
	if g.Disable || !isCode(g) {
		return ""
	}
	file, faults := hclsyntax.ParseConfig([]byte(g.Contents), g.Path, hcl.InitialPos)
	if faults.HasErrors() { // it is JSON
		var blocks map[string]json.RawMessage
		_ = json.Unmarshal([]byte(g.Contents), &blocks) // or else no engine has run it
		delete(blocks, "provider")
		delete(blocks, "terraform")
		return string(slices.Concat(slices.Collect(maps.Values(blocks))...))
	}
	for _, block := range file.Body.(*hclsyntax.Body).Blocks {
		if block.Type != "provider" && block.Type != "terraform" {
			text += string(block.Range().SliceBytes(file.Bytes)) + "\n"
		}
	}
	return text
}

func isCode(g lang.Generate) bool { return discover.IsModuleFile(path.Base(g.Path)) }

// Generated returns a test of whether a text in a unit's module is a secret part of
// a generated file, or the name of one that the module may read. It is nil if there is none.
func Generated(config *lang.Config) func(text string) bool {
	var names []string
	var code, written strings.Builder
	for _, g := range config.Generate {
		switch {
		case g.Disable || !holdsSecret(config, g.Contents):
		case isCode(g):
			code.WriteString(valueBlocks(g))
		case strings.Contains(g.Path, ".tfvars"):
			code.WriteString(g.Contents)
		default:
			names = append(names, path.Base(g.Path))
		}
	}
	if len(names)+code.Len() == 0 {
		return nil
	}
	for _, file := range config.Files {
		text, _ := os.ReadFile(file) // it has just been read
		written.Write(text)
	}
	return func(text string) bool {
		for line := range strings.SplitSeq(text, "\n") {
			quoted := strconv.Quote(line)
			has := func(all string) bool {
				return strings.Contains(all, line) || strings.Contains(all, quoted[1:len(quoted)-1])
			}
			if has(code.String()) && !has(written.String()) {
				return true
			}
		}
		return slices.Contains(names, path.Base(text))
	}
}

// withStandIns evaluates a unit with text for every output, so that what is made of several is known. It is nil if that fails.
func withStandIns(ctx context.Context, u *unit.Unit, flowOf func(*unit.Unit) *Flow) *lang.Config {
	for _, public := range []cty.Value{cty.StringVal("public"), cty.DynamicVal} {
		config, err := u.Evaluate(ctx, unit.Request{Command: "apply", Offline: true, Sealed: true, Outputs: func(d *unit.Dependency, _ lang.Mocks) (cty.Value, error) {
			flow, outputs := flowOf(d.Unit), map[string]cty.Value{}
			names := slices.Clone(flow.declared)
			for _, read := range d.Reads {
				names = append(names, read.Name)
			}
			for _, name := range names {
				if outputs[name] = public; flow.isSecret(name) {
					outputs[name] = cty.StringVal("a-stand-in-for-a-secret").WithSameMarks(secretValue)
				}
			}
			return cty.ObjectVal(outputs), nil
		}})
		if err == nil {
			return config
		}
	}
	return nil
}

// addOutsideSecrets adds the ways in that a configuration from [withStandIns] shows.
func addOutsideSecrets(secrets *module.Secrets, config *lang.Config) {
	for name, input := range config.Inputs {
		if _, found := secrets.Variables[name]; !found && input.ContainsMarked() {
			secrets.Variables[name] = input
		}
	}
	for _, name := range VariablesOutsideInputs(config, func(text string) bool { return holdsSecret(config, text) }) {
		secrets.Variables[name] = secretValue
	}
	secrets.Literal = Generated(config)
}
