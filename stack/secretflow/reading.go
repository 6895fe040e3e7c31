package secretflow

// This file follows secrets through one self of a unit, by its files alone.

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/stackrun/stackrun/stack/history"
	"github.com/stackrun/stackrun/stack/internal/git"
	"github.com/stackrun/stackrun/stack/internal/lang"
	"github.com/stackrun/stackrun/stack/internal/unit"
	"github.com/stackrun/stackrun/stack/module"
)

// A reading is what the files tell of the secrets in a unit.
type reading struct {
	unit *unit.Unit
	// exposure is nil if none enters the module, or that cannot be read.
	exposure *module.Exposure
	// broken says that its files have a fault, and lost that a secret goes where it cannot be followed.
	getsSecrets, broken, lost bool
	// fetches says that fetched code may read one, and generates that one is in generated code.
	fetches, generates bool
	// locals names those of the configuration that hold a secret of its own.
	locals []string
}

var (
	reference = regexp.MustCompile(`\b[a-z][\w-]*(?:\.[\w-]+)+`)
	blockHead = regexp.MustCompile(`(?m)^(?:resource "([\w-]+)"|(module)) "([\w-]+)"`)
)

func (p *Past) read(ctx context.Context, u *unit.Unit) *reading {
	if known, ok := p.readings.Load(u); ok {
		return known.(*reading)
	}
	facts, flowOf := unit.FactsOf(ctx, u), func(producer *unit.Unit) *Flow { return p.Tracer.Of(ctx, producer) }
	r := &reading{unit: u, getsSecrets: p.Tracer.getsSecrets(ctx, u), broken: len(facts.Faults) > 0}
	r.fetches = (facts.Source == nil || facts.Source.Remote != "" || len(facts.RemoteCalls) > 0) && (r.getsSecrets ||
		slices.ContainsFunc(u.Dependencies, func(d *unit.Dependency) bool {
			return d.Kind == unit.RemoteState && flowOf(d.Unit).isSecret("")
		}))
	if r.getsSecrets {
		in := unit.InspectRemote(ctx, u)
		r.lost, r.locals = !in.Malformed, secretLocals(in.Config) // what is malformed has never been applied
		code, config := in.Module, withStandIns(ctx, u, flowOf)
		if r.generates = config != nil && generatesSecretCode(config); r.generates && code != nil {
			code = in.Generating(config.Generate)
		}
		if code != nil {
			var secrets module.Secrets
			secrets, r.lost = p.Tracer.secretsOf(ctx, u, code, config)
			if exposure := code.Exposure(secrets); exposure.Any() {
				r.exposure = exposure
			}
		}
	}
	if facts.RunsPrograms && unit.Declared(ctx, u).Err != nil { // a program that is not run may have named any unit as a producer
		inputs, _ := writtenIn(unit.Inspect(ctx, u).Config)
		for _, read := range outputRead.FindAllStringSubmatch(inputs, -1) {
			r.lost = r.lost || slices.ContainsFunc(p.History.AllUnits(ctx), func(other *unit.Unit) bool { return flowOf(history.WithEdges(ctx, other)).isSecret(read[2] + read[3]) })
		}
	}
	if ctx.Err() == nil {
		p.readings.Store(u, r)
	}
	return r
}

func (r *reading) isUnmarked() bool {
	return r.lost || r.generates || r.exposure != nil && r.exposure.Unmarked()
}

// loses says whether an edit took a secret from an attribute, or gave a new name to a block that gets one.
func (r *reading) loses(h git.Hunk) bool {
	lost := slices.DeleteFunc(references(h.Removed), func(ref [2]string) bool { return slices.Contains(references(h.Added), ref) })
	for _, head := range blockHead.FindAllStringSubmatch(h.Added, -1) {
		if blockHead.MatchString(h.Removed) {
			lost = append(lost, [2]string{"", head[1] + head[2] + "." + head[3]})
		}
	}
	return slices.ContainsFunc(lost, func(ref [2]string) bool {
		names := strings.Split(ref[1], ".")
		if strings.Contains(h.File[max(0, len(h.File)-len(".hcl.json")):], ".hcl") {
			return slices.ContainsFunc(names[1:], func(name string) bool { return slices.Contains(r.locals, name) })
		}
		// What each.value, or a dynamic block's, stood for is not in the line.
		return r.exposure != nil && r.exposure.Unmarked() && (names[1] == "value" || r.exposure.Reference(names))
	})
}

// references gives each with the start of its line.
func references(text string) (all [][2]string) {
	for line := range strings.Lines(text) {
		name, _, _ := strings.Cut(line, "=")
		for _, ref := range reference.FindAllString(line, -1) {
			all = append(all, [2]string{strings.TrimSpace(name), ref})
		}
	}
	return all
}

// writtenIn gives the text of the inputs, and that of each local value, in all files of a configuration.
func writtenIn(config *lang.Config) (inputs string, locals map[string]string) {
	locals = map[string]string{}
	for _, path := range config.Files {
		if !strings.HasSuffix(path, ".hcl") {
			continue
		}
		text, _ := os.ReadFile(path)                                 // it has just been read
		file, _ := hclsyntax.ParseConfig(text, path, hcl.InitialPos) // and parsed
		body := file.Body.(*hclsyntax.Body)
		if a := body.Attributes["inputs"]; a != nil {
			inputs += string(a.Range().SliceBytes(text)) + "\n"
		}
		for _, block := range body.Blocks {
			for name, a := range block.Body.Attributes {
				if block.Type == "locals" {
					locals[name] += string(a.Expr.Range().SliceBytes(text)) + "\n"
				}
			}
		}
	}
	return inputs, locals
}

// secretLocals names those that are made from sops or sensitive().
func secretLocals(config *lang.Config) (names []string) {
	_, locals := writtenIn(config)
	for known := -1; known < len(names); {
		known = len(names)
		for name, text := range locals {
			if namesOwnSecret(text) || slices.ContainsFunc(names, func(other string) bool { return strings.Contains(text, "."+other) }) {
				names = append(names, name)
				delete(locals, name)
			}
		}
	}
	return names
}

// getsSecrets says whether a unit may read one, from a producer or of its own.
func (s *Tracer) getsSecrets(ctx context.Context, u *unit.Unit) bool {
	return slices.ContainsFunc(slices.Concat(u.Dependencies, u.LateReads), func(d *unit.Dependency) bool {
		return d.Kind != unit.Order && new(Flow).takeSources(d, s.Of(ctx, d.Unit))
	}) || !u.Plain && mayHaveOwn(unit.Inspect(ctx, u))
}

// secretsOf says where secrets enter a unit's code. config is from [withStandIns]. lost says that one goes into inputs that the files do not tell.
func (s *Tracer) secretsOf(ctx context.Context, u *unit.Unit, code *module.Module, config *lang.Config) (secrets module.Secrets, lost bool) {
	flowOf := func(producer *unit.Unit) *Flow { return s.Of(ctx, producer) }
	isSecret := func(f *Flow, output string) bool { return f.isUntold(output) || f.isSecret(output) }
	var told bool
	secrets.Variables, told = markedInputs(ctx, u, isSecret, flowOf)
	addSecrets(secrets.Variables, ownSecrets(ctx, unit.Inspect(ctx, u), code, flowOf))
	secrets.RemoteOutput = func(address, output string) bool {
		edges, _ := edgesOf(u, address)
		return slices.ContainsFunc(edges, func(d *unit.Dependency) bool { return isSecret(flowOf(d.Unit), output) })
	}
	if config != nil {
		addOutsideSecrets(&secrets, config)
		told = told || !slices.Contains(config.Unknown, "inputs")
	}
	if told {
		return secrets, lost
	}
	// Inputs that are merged with an unknown map are unknown. A line may still show which one gets an output.
	text, _ := writtenIn(unit.Inspect(ctx, u).Config)
	for _, d := range u.Dependencies {
		lost = lost || d.Kind == unit.Outputs && d.ReadsAll && flowOf(d.Unit).isSecret("")
		for line := range strings.Lines(text) {
			if d.Kind == unit.Outputs && slices.ContainsFunc(outputRead.FindAllStringSubmatch(line, -1), func(read []string) bool {
				return read[1] == d.Name && read[2]+read[3] != "" && flowOf(d.Unit).isSecret(read[2]+read[3])
			}) {
				name, value, _ := strings.Cut(line, "=")
				name = strings.Trim(name, " \t\"")
				secrets.Variables[name] = secretValue
				lost = lost || strings.Contains(value, "=") || !slices.ContainsFunc(code.Variables(), func(v *module.Variable) bool { return v.Name == name })
			}
		}
	}
	return secrets, lost
}
