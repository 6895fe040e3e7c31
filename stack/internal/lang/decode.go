package lang

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"

	"github.com/stackrun/stackrun/stack/internal/disk"
)

// A decoder turns a unit's settings into a Config.
type decoder struct {
	*session
	config   *Config
	inputs   *setting
	sourceAt Position
	mocks    map[string]Mocks
	// unknownFiles are as in [Inspection].
	unknownFiles []string
}

var roleAttributes = []string{"iam_role", "iam_assume_role_duration", "iam_assume_role_session_name", "iam_web_identity_token"}

func wanting(names ...string) demand {
	want := make(demand, len(names))
	for i := range names {
		want[i] = names[i : i+1]
	}
	return want
}

// decode evaluates the unit part by part, so that a static evaluation can go on
// after a fault and report the others.
func (s *session) decode() (*decoder, error) {
	d := &decoder{session: s, config: &Config{CopyLockFile: true}, mocks: map[string]Mocks{}}
	parts := []struct {
		want   demand
		decode func(root *setting) error
		input  bool // only needed to run the module
	}{
		{wanting("terragrunt_version_constraint", "terraform_version_constraint", "terraform_binary", "download_dir", "prevent_destroy"), d.attributes, false},
		{wanting(roleAttributes...), d.role, false},
		{wanting("retryable_errors", "retry_max_attempts", "retry_sleep_interval_sec"), d.oldRetry, false},
		{wanting("terraform"), d.blocks("terraform", d.terraform), false},
		{wanting("generate"), d.generatedFiles, false},
		{wanting("remote_state"), d.blocks("remote_state", d.remoteState), false}, // its file is written last, and so wins a shared path
		{wanting("errors"), d.blocks("errors", d.errorRules), false},
		{wanting("dependency"), d.blocks("dependency", d.dependency), true},
		{wanting("exclude", "skip", "feature"), func(*setting) error { return nil }, true},
		{wanting("inputs"), d.decodeInputs, true},
	}
	var errs []error
	if !s.request.SkipInputs {
		errs = append(errs, s.allLocals())
	}
	for _, part := range parts {
		if part.input && s.request.SkipInputs || !s.static && errors.Join(errs...) != nil {
			continue
		}
		root, err := s.root.merged(part.want)
		if err == nil {
			d.config.Secrets = append(d.config.Secrets, s.secretsIn(root)...)
			for _, name := range sortedKeys(root.values) {
				if name != "inputs" && !root.known(name) {
					d.unknown(name)
				}
			}
			err = part.decode(root)
		}
		errs = append(errs, err)
	}
	var known bool
	var err error
	if d.config.Source, known, err = s.source(); !known {
		d.unknown("terraform.source")
	}
	d.finish()
	return d, s.redact(cmp.Or(errors.Join(errs...), err))
}

// allLocals evaluates the locals that nothing uses too, as Terragrunt does:
// they may guard the unit by failing, or prepare it with run_cmd.
func (s *session) allLocals() error {
	scopes, err := s.root.scopes()
	if err != nil {
		return err
	}
	var errs []error
	for _, c := range scopes {
		locals := c.file.root.first("locals")
		if locals == nil {
			continue
		}
		for _, e := range locals.attrs {
			if _, err := c.value(e); err != nil {
				if errs = append(errs, err); !s.static || len(errs) == maxDiagnostics {
					return errors.Join(errs...)
				}
			}
		}
	}
	return errors.Join(errs...)
}

func (d *decoder) finish() {
	c := d.config
	for _, part := range d.trace.flatten() {
		c.Files, c.sought = append(c.Files, part.files...), append(c.sought, part.globs...)
		named := slices.DeleteFunc(slices.Clone(part.words), func(path string) bool { return !disk.Exists(path) }) // most are no files
		for _, path := range slices.Concat(part.probes, named) {
			c.sought = append(c.sought, Glob{Dir: path})
		}
	}
	for _, list := range []*[]string{&c.Files, &c.Secrets, &c.Unknown} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	c.Impure = d.trace.ranProgram
}

func (d *decoder) unknown(name string) { d.config.Unknown = append(d.config.Unknown, name) }

func (d *decoder) blocks(kind string, decode func(*setting) error) func(*setting) error {
	return func(root *setting) error {
		var errs []error
		for b := range root.each(kind) {
			errs = append(errs, decode(b))
		}
		return errors.Join(errs...)
	}
}

func (d *decoder) attributes(root *setting) error {
	c := d.config
	c.DownloadDir = d.downloadDir(root)
	c.PreventDestroy = root.flag("prevent_destroy")
	if c.Engine = cmp.Or(d.loader.environment.engine, root.text("terraform_binary")); strings.Contains(c.Engine, "/") {
		c.Engine = disk.Abs(d.unit.dir, c.Engine)
	}
	if c.EngineVersion = root.text("terraform_version_constraint"); c.EngineVersion != "" {
		if _, err := version.NewConstraint(c.EngineVersion); err != nil {
			return errorAt(root.placeOf("terraform_version_constraint"), "Invalid value for terraform_version_constraint", "%v.", err)
		}
	}
	const name = "terragrunt_version_constraint"
	if constraint := root.text(name); constraint != "" {
		ok, err := allowsOurLanguage(constraint)
		if err != nil {
			return errorAt(root.placeOf(name), "Invalid value for "+name, "%v.", err)
		}
		if !ok {
			return errorAt(root.placeOf(name), "The unit asks for another version of Terragrunt",
				"stackrun speaks the language of Terragrunt %s to %s, and %q allows none of those. Widen the constraint.", oldestTerragrunt, newestTerragrunt, constraint)
		}
	}
	return nil
}

func (d *decoder) role(root *setting) error {
	seconds, err := root.count("iam_assume_role_duration", 0)
	given := d.loader.environment.role
	role := Role{
		ARN:              cmp.Or(given.ARN, root.text("iam_role")),
		SessionName:      cmp.Or(given.SessionName, root.text("iam_assume_role_session_name")),
		WebIdentityToken: cmp.Or(given.WebIdentityToken, root.text("iam_web_identity_token")),
		Duration:         cmp.Or(given.Duration, time.Duration(seconds)*time.Second),
	}
	if role.ARN != "" {
		d.config.Role = &role
	}
	return err
}

func (d *decoder) decodeInputs(root *setting) error {
	d.inputs = root
	if inputs := root.attr("inputs"); isMap(inputs) {
		d.config.Inputs = entries(inputs)
	} else if !inputs.IsKnown() {
		d.unknown("inputs")
	}
	return nil
}

func (d *decoder) dependency(b *setting) (err error) {
	if _, repeated := d.mocks[b.name]; repeated {
		return nil
	}
	if d.mocks[b.name], err = mocksOf(b); err == nil && d.request.EveryDependency {
		_, err = d.root.own.outputs(b)
	}
	return err
}

func (d *decoder) terraform(b *setting) error {
	c := d.config
	c.IncludeInCopy, c.ExcludeFromCopy = b.texts("include_in_copy"), b.texts("exclude_from_copy")
	if b.has("source") {
		d.sourceAt = d.loader.Position(b.placeOf("source"))
	}
	c.CopyLockFile = b.flagOr("copy_terraform_lock_file", true)
	for _, name := range []string{"include_in_copy", "exclude_from_copy", "copy_terraform_lock_file"} {
		if !b.known(name) {
			d.unknown(name)
		}
	}
	for _, child := range b.children {
		if child.kind == "extra_arguments" {
			d.extraArguments(child)
		} else if err := d.hook(child); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) extraArguments(b *setting) {
	if !b.known() {
		d.unknown("extra_arguments." + b.name)
		return
	}
	d.config.ExtraArguments = append(d.config.ExtraArguments, ExtraArguments{
		Name:             b.name,
		Commands:         b.texts("commands"),
		Arguments:        slices.DeleteFunc(b.texts("arguments"), func(word string) bool { return word == "" }), // as in `on ? "-flag" : ""`
		RequiredVarFiles: b.texts("required_var_files"),
		OptionalVarFiles: b.texts("optional_var_files"),
		Env:              b.textMap("env_vars"),
	})
}

var hookKinds = map[string]HookKind{"before_hook": BeforeHook, "after_hook": AfterHook, "error_hook": ErrorHook}

func (d *decoder) hook(b *setting) error {
	switch {
	case !b.flagOr("if", true):
		return nil
	case !b.known():
		d.unknown("hook." + b.name)
		return nil
	}
	hook := Hook{
		Kind:           hookKinds[b.kind],
		Name:           b.name,
		Commands:       b.texts("commands"),
		Execute:        b.texts("execute"),
		WorkingDir:     b.text("working_dir"),
		RunOnError:     b.flag("run_on_error"),
		SuppressStdout: b.flag("suppress_stdout"),
		At:             d.loader.Position(b.at),
	}
	if len(hook.Execute) == 0 || hook.Execute[0] == "" {
		return errorAt(b.placeOf("execute"), "The "+b.title()+" has no program to execute", "List the program and its arguments, or set if = false.")
	}
	for _, pattern := range b.texts("on_errors") {
		compiled, err := regexp.Compile(pattern)
		if err != nil { // Terragrunt lets such a pattern pass, and trees have them
			compiled = regexp.MustCompile(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "")))
		}
		hook.OnErrors = append(hook.OnErrors, compiled)
	}
	d.config.Hooks = append(d.config.Hooks, hook)
	return nil
}

// inputPlaces finds the line of each input that is written out by name.
func (d *decoder) inputPlaces() map[string]Position {
	places := map[string]Position{}
	if d.inputs == nil {
		return places
	}
	for _, e := range slices.Backward(d.inputs.attrs) {
		if e.name != "inputs" {
			continue
		}
		places[""] = d.loader.Position(e.node.Range())
		pairs, _ := hcl.ExprMap(e.node)
		for _, pair := range pairs {
			if key, diags := pair.Key.Value(nil); !diags.HasErrors() && key.Type() == text && !key.IsNull() {
				places[key.AsString()] = d.loader.Position(pair.Key.Range())
			}
		}
	}
	return places
}
