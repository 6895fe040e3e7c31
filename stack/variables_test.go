package stack_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/stack"
	"github.com/stackrun/stackrun/stack/terragrunt"
)

func TestNoVariableOfTerragruntIsPassedOverInSilence(t *testing.T) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "TG_") || strings.HasPrefix(name, "TERRAGRUNT_") {
			t.Setenv(name, "")
		}
	}
	dir := t.TempDir()
	for want, settings := range map[string]string{
		"refused": `TG_OUT_DIR=plans TERRAGRUNT_OUT_DIR=plans TG_UNITS_THAT_INCLUDE=a TG_QUEUE_INCLUDE_UNITS_READING=a TG_QUEUE_INCLUDE_EXTERNAL=true
			TG_QUEUE_STRICT_INCLUDE=1 TG_QUEUE_IGNORE_ERRORS=true TG_QUEUE_IGNORE_DAG_ORDER=true TG_NO_HOOKS=true TG_NO_AUTO_INIT=true TG_NO_AUTO_APPROVE=true
			TG_NO_DEPENDENCY_OUTPUTS=true TG_FILTER_AFFECTED=true TG_ALL=true TERRAGRUNT_MODULES_THAT_INCLUDE=a TERRAGRUNT_EXCLUDE_DIR=a
			TERRAGRUNT_AUTO_APPROVE=false TG_EXPERIMENT=cas,deep-merge TG_EXPERIMENT_MODE=true TG_QUEUE_EXCLUDE_DIR=0`,
		"warned of": "TG_BACKEND_BOOTSTRAP=true TG_NEXT_YEARS=1 TERRAGRUNT_TYPO=a TG_EXCLUDE_DIR=a TERRAGRUNT_TF_PATH=a",
		"accepted": `TG_NO_HOOKS=false TG_OUT_DIR= TERRAGRUNT_AUTO_INIT=true TG_EXPERIMENT=cas,stack-dependencies TG_LOG_LEVEL=debug TG_NON_INTERACTIVE=true
			TG_PROVIDER_CACHE=1 TG_PROVIDER_CACHE_DIR=a TG_CTX_COMMAND=plan TG_PARALLELISM=2 TG_SOURCE_UPDATE=true TG_TF_PATH=tofu TERRAGRUNT_SOURCE=a`,
	} {
		for _, setting := range strings.Fields(settings) {
			t.Run(setting, func(t *testing.T) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
				got, said := "accepted", name
				if _, err := stack.Open(dir, stack.Options{}); err != nil {
					got, said = "refused", err.Error()
				} else if warnings := terragrunt.VariableWarnings(); warnings != nil {
					got, said = "warned of", warnings[0]
				}
				equal(t, got, want)
				equal(t, strings.HasPrefix(said, name), true)
			})
		}
	}
}
