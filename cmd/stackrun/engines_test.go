package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack/testenv"
)

// needsTools finds a provider's resource in a script, or the line by which it asks for other programs.
var needsTools = regexp.MustCompile(`(?m)(resource|data|ephemeral) "(aws|local|null|random|time|tls)_|hashicorp/|^# needs tools`)

// scriptsFor returns the scripts that this run covers on an engine. Those that need
// tools are left out by -short, and otherwise run on both engines.
func scriptsFor(t *testing.T, engine string) []string {
	scripts, _ := filepath.Glob(filepath.Join("testdata", "script", "*.txtar")) // the pattern is sound
	return slices.DeleteFunc(scripts, func(script string) bool {
		text, err := os.ReadFile(script)
		if err != nil {
			t.Fatal(err)
		}
		if needsTools.Match(text) {
			return testing.Short()
		}
		return !slices.Contains(testenv.Engines(), engine)
	})
}

// fitToVersion returns those of the scripts that an engine can run, and the module of their units.
// Terraform 1.3 has no terraform_data, and no `workspace select -or-create`.
func fitToVersion(t *testing.T, program string, scripts []string) (fitting []string, module string) {
	cmd := exec.Command(program, "version")
	cmd.Env = append(os.Environ(), "CHECKPOINT_DISABLE=1")
	version, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Contains(version, []byte("Terraform v1.3.")) {
		return scripts, unitModule
	}
	scripts = slices.DeleteFunc(scripts, func(script string) bool {
		text, _ := os.ReadFile(script) // its run reports that
		// Without the tests' CLI configuration, there is no mirror to take null_resource from.
		lacking := regexp.MustCompile(`terraform_data|-or-create|env TF_CLI_CONFIG_FILE`).Find(text)
		if lacking != nil {
			t.Logf("%s is left out, for %s", script, lacking)
		}
		return lacking != nil
	})
	return scripts, strings.NewReplacer(
		"terraform_data", "null_resource",
		"self.input", "self.triggers.path",
		"input            = var.path\n", "",
		"triggers_replace = [var.generation, var.ids]", "triggers = { path = var.path, from = jsonencode([var.generation, var.ids]) }",
	).Replace(unitModule)
}
