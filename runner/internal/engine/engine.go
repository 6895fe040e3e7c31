// Package engine runs tofu and terraform, through terraform-exec and the
// supervisor, and turns what they print into values. An [Engine] is one installed
// program, with the [Capabilities] of its version. A [Session] runs it in one working
// directory: the output passes a transcript, which keeps the plan's text and the errors
// whole, and a screen, which masks secrets before anyone watches. A failure is an [*Error],
// and callers ask it what kind it is. States, plans and applies are read as JSON; the
// few decisions that have to rest on prose are listed at the head of prose.go.
package engine

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/go-version"
)

// An Engine is one installed tofu or terraform.
type Engine struct {
	Path    string
	Tofu    bool
	Version *version.Version
	// Platform is such as "linux_amd64", which under emulation is not stackrun's own.
	// It is empty if the engine does not say.
	Platform string
	// Complaint is what it finds wrong with its CLI configuration, if anything.
	Complaint string
}

// Name is "tofu" or "terraform", whatever the program is called.
func (e *Engine) Name() string {
	if e.Tofu {
		return "tofu"
	}
	return "terraform"
}

func (e *Engine) String() string { return e.Name() + " " + e.Version.String() }

// Locate returns the absolute path of the named engine, or with no name that
// of tofu, then terraform, on PATH. A relative path starts at dir.
func Locate(name, dir string) (string, error) {
	if name == "" {
		for _, name := range []string{"tofu", "terraform"} {
			if path, err := Locate(name, dir); err == nil {
				return path, nil
			}
		}
		return "", fmt.Errorf("no engine: neither tofu nor terraform is on PATH. Install one, or name it with --engine PATH")
	}
	if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("the engine %s is not found, or is not a program. Install it, or name another with --engine", name)
	}
	return filepath.Abs(path)
}

// Probe asks the program at path what it is, and refuses a version that is not
// supported. It runs in dir and with env added, from which a version manager takes its choice.
func Probe(ctx context.Context, path, dir string, env ...string) (*Engine, error) {
	cmd := exec.CommandContext(ctx, path, "version")
	cmd.Dir = dir
	// A shim's child may keep the output open after the shim is killed.
	cmd.WaitDelay = time.Second
	// Terraform would otherwise ask the network for a newer release.
	cmd.Env = append(append(os.Environ(), env...), "CHECKPOINT_DISABLE=1", "TF_CLI_ARGS=", "TF_CLI_ARGS_version=")
	out, _ := cmd.CombinedOutput()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	match := versionLine.FindSubmatch(out)
	if match == nil || !cmd.ProcessState.Success() {
		return nil, fmt.Errorf("%s does not answer `version` as tofu or terraform does. Name another with --engine\n%.500s", path, out)
	}
	parsed, err := version.NewVersion(string(match[2]))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	words := strings.Fields(strings.NewReplacer("╷", "", "│", "", "╵", "").Replace(configComplaint.FindString(string(out))))
	engine := &Engine{Path: path, Tofu: string(match[1]) == "OpenTofu", Version: parsed, Complaint: strings.Join(words, " ")}
	if platform := platformLine.FindSubmatch(out); platform != nil {
		engine.Platform = string(platform[1])
	}
	if err := engine.checkSupported(); err != nil {
		return nil, err
	}
	return engine, nil
}

// Satisfies returns an error unless the engine's version meets the constraint.
func (e *Engine) Satisfies(constraint string) error {
	if constraint == "" {
		return nil
	}
	wanted, err := version.NewConstraint(constraint)
	if err != nil {
		return fmt.Errorf("terraform_version_constraint: %w", err)
	}
	if !wanted.Check(e.Version) {
		return fmt.Errorf("%s (%s) does not meet terraform_version_constraint %q. Name another with --engine", e, e.Path, constraint)
	}
	return nil
}
