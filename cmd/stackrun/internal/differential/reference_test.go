package differential

import (
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A reference is the copy that shows what is right. Terragrunt runs it or, for plain roots, the engine alone.
type reference struct{ *treeCopy }

// engine gives an engine command for one unit.
func (r reference) engine(u *unit, args ...string) *exec.Cmd {
	args = slices.Concat(args, []string{"-no-color", "-input=false"}, r.engineArgs())
	if r.tree.plain {
		if _, err := os.Stat(filepath.Join(r.checkout(), u.name, ".terraform")); err != nil {
			r.run(r.plain(u, "init"), withoutTerminal) // if it fails, so does the command
		}
		return r.plain(u, args...)
	}
	cmd := r.command(u.name, "terragrunt", append([]string{"run", "--non-interactive", "--no-color", "--tf-forward-stdout", "--"}, args...)...)
	// Its shared provider cache crashes OpenTofu when a mirror feeds it.
	cmd.Env = append(cmd.Env, "TG_NO_AUTO_PROVIDER_CACHE_DIR=true")
	// Terragrunt reads outputs without the run's -var, and without extra_arguments.
	// That would lead it to another state than the engine would use by hand, so it is helped.
	switch r.tree.chooser {
	case earlyFlag:
		cmd.Env = append(cmd.Env, "TF_VAR_stage="+r.tree.stage)
	case workspaceArguments:
		cmd.Env = append(cmd.Env, "TF_WORKSPACE="+r.tree.stage)
	}
	return cmd
}

// plain gives a command of the engine alone, with what a script would pass for an instance.
func (r reference) plain(u *unit, args ...string) *exec.Cmd {
	switch file := "env/" + r.tree.stage; {
	case r.tree.chooser == instanceBackends && args[0] == "init":
		args = append(args, "-backend-config="+file+".tfbackend")
	case r.tree.chooser.hasInstances() && args[0] != "init":
		args = append(args, "-var-file="+file+".tfvars")
	}
	cmd := r.command(u.name, r.tree.engine, args...)
	if r.tree.chooser == instanceWorkspaces {
		cmd.Env = append(cmd.Env, "TF_WORKSPACE="+r.tree.stage)
	}
	return cmd
}

// change applies or destroys a unit, and reports whether that succeeded.
func (r reference) change(command string, u *unit) bool {
	return r.run(r.engine(u, command, "-auto-approve"), withoutTerminal) == 0
}

// wouldDestroy plans a unit, and reports whether its apply would destroy or replace anything. It logs no event.
func (r reference) wouldDestroy(u *unit) bool {
	var messages strings.Builder
	cmd := r.engine(u, "plan", "-json")
	cmd.Env = append(cmd.Env, "EVENTS="+os.DevNull)
	r.run(cmd, func(cmd *exec.Cmd, output io.Writer) error {
		cmd.Stdout, cmd.Stderr = &messages, output
		return cmd.Run()
	})
	for line := range strings.Lines(messages.String()) {
		var message struct{ Changes *struct{ Remove int } }
		if json.Unmarshal([]byte(line), &message) == nil && message.Changes != nil {
			return message.Changes.Remove > 0
		}
	}
	r.t.Fatalf("the plan of %s has no summary\n%s%s", u.name, &r.transcript, &messages)
	return false
}

// forgetInit makes init run again, which Terragrunt does not do by itself for every change of backend.
func (r reference) forgetInit() {
	check(r.t, filepath.WalkDir(r.checkout(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != ".terraform" {
			return err
		}
		check(r.t, os.RemoveAll(path))
		return fs.SkipDir
	}))
}
