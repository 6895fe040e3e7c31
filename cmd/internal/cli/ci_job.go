package cli

import (
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/cmd/internal/pipeline/api"
	"github.com/stackrun/stackrun/cmd/internal/ui"
	"github.com/stackrun/stackrun/runner"
)

// A ciJob is a command of a pipeline that runs ordinary commands, each as if it were
// typed. They take their other flags from the set-up's variables.
type ciJob struct {
	*app
	selector
}

// command runs one, and returns its report, or nil if it wrote none. The error is
// its exit code.
func (j *ciJob) command(words, units []string, engineFlags ...string) (*runner.Report, error) {
	scratch, err := os.MkdirTemp("", "stackrun-ci-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	file := filepath.Join(scratch, "report.json")

	args := slices.Concat(words, repeated("--feature", j.features))
	for _, unit := range units {
		if strings.HasPrefix(unit, "-") {
			unit = "./" + unit
		}
		args = append(args, unit)
	}
	j.tell("$ stackrun %s", shellWords(args))
	args = append(args, "--report", file, "--detailed-exitcode=false")
	if len(engineFlags) > 0 {
		args = slices.Concat(args, []string{"--"}, engineFlags)
	}

	// It has been followed once.
	if err := os.Unsetenv("STACKRUN_CHDIR"); err != nil {
		return nil, err
	}
	// Signals are the inner command's to answer: it knows when an engine is running.
	if j.interrupts.received() {
		return nil, exitInterrupted
	}
	signal.Stop(j.interrupts.signals)
	j.console.Close()
	code := (&app{stdin: j.stdin, stdout: j.stdout, stderr: j.stderr}).main(args)

	report, err := ui.ReadReport(file)
	if code != 0 {
		return report, exitCode(code)
	}
	return report, err
}

func repeated(flag string, values []string) []string {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = flag + "=" + value
	}
	return words
}

// takeToken keeps stackrun's own token from engines, hooks and run_cmd. It returns
// the environment as it was.
func takeToken() (getenv func(string) string) {
	token := os.Getenv(api.TokenVariable)
	_ = os.Unsetenv(api.TokenVariable) // it fails only on a name that cannot be set
	return func(name string) string {
		if name == api.TokenVariable {
			return token
		}
		return os.Getenv(name)
	}
}
