// Package cli is stackrun's command line: flags in, exit code out.
//
// Each command has a file, which binds its flags to the options of stack, runner or ci
// and calls that package. Before it runs, Terragrunt's spellings are rewritten as
// stackrun's own (spellings.go), and the flags that were not typed are filled from the
// environment (variables.go). The commands that walk the units share an execution
// (execute.go), which connects a run to the console, the signals and the reports.
// Whatever a command returns, [Main] prints it and chooses the exit code.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/cmd/internal/ui"
	"github.com/stackrun/stackrun/runner"
	"github.com/stackrun/stackrun/stack"
)

// An exitCode ends a command that has already said all it has to say.
type exitCode int

const (
	exitFailed      exitCode = 1
	exitChanges     exitCode = 2
	exitInterrupted exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// An app is one start of the program.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	dir                    string
	noColor, verbose, json bool

	console    *ui.Console
	interrupts interrupts
	project    *stack.Project // once opened
}

// Main runs the command that args name, and returns its exit code.
func Main(args []string) int {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	return a.main(args)
}

func (a *app) main(args []string) int {
	a.console = a.newConsole()
	defer a.interrupts.stop()
	err := a.execute(args)
	a.console.Close()
	a.closeProject()
	code := a.conclude(err)
	a.console.Close()
	return int(code)
}

func (a *app) closeProject() {
	if a.project == nil {
		return
	}
	if err := a.project.Close(); err != nil {
		a.console.Warn("temporary files were left behind: %v", err)
	}
	a.project = nil
}

// conclude prints err, unless it has been, and returns the exit code for it.
func (a *app) conclude(err error) exitCode {
	code, told := errors.AsType[exitCode](err)
	interrupted := a.interrupts.received()
	if err != nil && !told {
		code = exitFailed
		// Neither the user's own interrupt nor a pipe into head is news.
		if expected := interrupted && errors.Is(err, context.Canceled) || isClosedStdout(err); !expected {
			a.console.Error(err)
		}
	}
	if interrupted {
		return exitInterrupted
	}
	return code
}

func isClosedStdout(err error) bool {
	write, ok := errors.AsType[*os.PathError](err)
	return ok && err.Error() == write.Error() && errors.Is(write, syscall.EPIPE)
}

func (a *app) execute(args []string) error {
	root := a.rootCommand()
	args, err := respell(root, args)
	if err != nil {
		return err
	}
	root.SetArgs(append([]string{}, args...)) // given nil, cobra would read os.Args
	return root.Execute()
}

// The groups of commands in the help.
const (
	changeGroup  = "change"
	inspectGroup = "inspect"
	editGroup    = "edit"
	ciGroup      = "ci"
)

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "stackrun",
		Short: "Run many Terraform or OpenTofu root modules as one system",
		Long: `stackrun runs many Terraform or OpenTofu root modules ("units") as one system:
in order, in parallel, and with each unit planned against what its producers
will output. It reads Terragrunt trees as they are.

A selector is a folder, for every unit below it, or a glob. Every flag can be
set by a variable too: --auto-approve is STACKRUN_AUTO_APPROVE.`,
		Example: `  stackrun graph            # what runs, in which order
  stackrun plan --all       # what would change
  stackrun apply env/prod   # change it`,
		Version:           stack.Version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.prepare,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("stackrun {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	root.PersistentFlags().StringVarP(&a.dir, "chdir", "C", "", "work in `DIR`, as if started there")
	root.PersistentFlags().BoolVar(&a.noColor, "no-color", false, "print plain lines, without colour or the live view")
	_ = root.MarkPersistentFlagDirname("chdir")

	group := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, command := range commands {
			command.GroupID = id
			root.AddCommand(command)
		}
	}
	group(changeGroup, "Run units:", a.planCommand(), a.applyCommand(), a.destroyCommand(), a.driftCommand(), a.runCommand(), a.unlockCommand(), a.backendCommand())
	group(inspectGroup, "Look at them:", a.checkCommand(), a.validateCommand(), a.graphCommand(), a.listCommand(), a.findCommand(), a.outputCommand(), a.renderCommand())
	group(editGroup, "Edit their files:", a.fmtCommand(), a.lockCommand(), a.mvCommand())
	group(ciGroup, "Drive CI:", a.matrixCommand(), a.ciCommand(), a.reportCommand())
	root.AddCommand(a.initCommand(), a.versionCommand(), a.completionCommand())
	return onlySubcommands(root)
}

// prepare runs once the flags are parsed, before any command.
func (a *app) prepare(cmd *cobra.Command, _ []string) error {
	if cmd.Name() == cobra.ShellCompRequestCmd {
		return nil // its flags are parsed later
	}
	if err := setFromVariables(cmd.Flags()); err != nil {
		return err
	}
	a.console = a.newConsole()
	cmd.SetContext(a.interrupts.watch(cmd.Context(), a.console))
	return a.changeDir()
}

func (a *app) newConsole() *ui.Console {
	return ui.NewConsole(ui.Options{
		Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr,
		Verbose: a.verbose, JSON: a.json, NoColor: a.noColor, Getenv: os.Getenv,
	})
}

// changeDir does what a shell's cd does. PWD keeps the links in the path, on
// which the place of a unit's working directory depends.
func (a *app) changeDir() error {
	if a.dir == "" {
		return nil
	}
	dir, err := filepath.Abs(a.dir)
	if err == nil {
		err = os.Chdir(dir)
	}
	if err != nil {
		return fmt.Errorf("-C %s: %w", a.dir, err)
	}
	return os.Setenv("PWD", dir)
}

// messages shows the notices and warnings of a run, and none of its progress.
func (a *app) messages(e runner.Event) {
	if e.Kind == runner.Notice || e.Kind == runner.Warning {
		a.console.Event(e)
	}
}
