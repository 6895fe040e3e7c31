package lang

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"
)

// A Position is a line of a file. File is relative to the working directory.
type Position struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// String returns "file:line", or the file alone when there is no line.
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Config is the evaluated configuration of one unit.
type Config struct {
	// Inputs may be unknown, partly unknown or marked sensitive.
	Inputs map[string]cty.Value
	// Unknown names the settings that are left out because they need outputs
	// that are unknown: "inputs", "remote_state", "terraform.source",
	// "generate.NAME", "extra_arguments.NAME", "hook.NAME" or an attribute.
	Unknown []string
	// Secrets holds the sensitive text that went into settings other than Inputs.
	Secrets []string
	// Files lists, absolute and sorted, every file that evaluation read.
	Files []string
	// Impure is set when evaluation called run_cmd.
	Impure bool

	Source          Source
	DownloadDir     string // absolute
	IncludeInCopy   []string
	ExcludeFromCopy []string
	CopyLockFile    bool
	Generate        []Generate // sorted by name, then the file of remote_state
	Backend         *Backend   // nil without remote_state
	Hooks           []Hook     // in order, without those that are switched off
	ExtraArguments  []ExtraArguments
	Retries         []Retry
	Ignores         []Ignore
	PreventDestroy  bool
	Engine          string // TG_TF_PATH, else terraform_binary, else ""
	EngineVersion   string // terraform_version_constraint
	Role            *Role

	sought []Glob
}

// Sought returns the searches that an evaluation made, and without a pattern the other paths that it looked for or gave to a program.
func Sought(c *Config) []Glob { return c.sought }

// Source is where a unit's module comes from.
type Source struct {
	Remote string // the address with its query and without //subdir; "" if local
	Dir    string // if local: the absolute root before //, or the unit's folder
	Subdir string // the part after //
}

// Generate is a file to write into the working directory.
type Generate struct {
	Name, Path string
	Contents   string // final bytes, signature included
	IfExists   string // overwrite, overwrite_terragrunt, skip or error
	Disable    bool
	IfDisabled string // skip, remove or remove_terragrunt
	Sensitive  bool
	At         Position
}

// Backend is an evaluated remote_state block.
type Backend struct {
	Type        string
	Config      map[string]cty.Value // unmarked, without Terragrunt's own keys
	Generated   bool                 // it is in Config.Generate; otherwise it goes through -backend-config
	DisableInit bool
	// DisableOptimization is disable_dependency_optimization: outputs are to be read through the unit's module.
	DisableOptimization bool
	// Bootstrap holds Terragrunt's own keys, which say how to make the bucket.
	Bootstrap map[string]cty.Value
	At        Position
}

// HookKind says when a hook runs.
type HookKind int

// The kinds of hook.
const (
	BeforeHook HookKind = iota
	AfterHook
	ErrorHook
)

// A Hook is a program to run around engine commands.
type Hook struct {
	Kind           HookKind
	Name           string
	Commands       []string
	Execute        []string
	WorkingDir     string
	RunOnError     bool
	SuppressStdout bool
	OnErrors       []*regexp.Regexp
	At             Position
}

// ExtraArguments adds arguments and variables to some engine commands.
type ExtraArguments struct {
	Name             string
	Commands         []string
	Arguments        []string
	RequiredVarFiles []string
	OptionalVarFiles []string
	Env              map[string]string
}

// Retry names the engine errors that are worth another attempt.
type Retry struct {
	Name        string
	Errors      []*regexp.Regexp
	MaxAttempts int
	Sleep       time.Duration
}

// Ignore names the engine errors that do not fail a unit.
type Ignore struct {
	Name    string
	Errors  []*regexp.Regexp
	Except  []*regexp.Regexp // the patterns written with a leading "!"
	Message string
	Signals map[string]cty.Value
}

// Role is an AWS role to assume.
type Role struct {
	ARN, SessionName, WebIdentityToken string
	Duration                           time.Duration
}

// Lacks reports whether a setting with one of the prefixes is left out of a configuration, for want of outputs.
func Lacks(c *Config, prefixes ...string) bool {
	return slices.ContainsFunc(c.Unknown, func(name string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
}
