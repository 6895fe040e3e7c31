package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/stack"
)

// A fakeCloud stands in for the engine and the remote states of a tree. Each unit
// has one resource and the output id, which hold a digest of its variables.
type fakeCloud struct {
	t    *testing.T
	root string

	mu sync.Mutex
	// applied has each unit's value, and plans that of each plan file.
	applied, plans map[string]string
	// calls has "UNIT COMMAND" for each start, in order.
	calls []string
	busy  map[string]bool
	// before, if set, may hold up a call, or fail it.
	before func(ctx context.Context, unit, command string) error
}

func newFakeCloud(t *testing.T) *fakeCloud {
	c := &fakeCloud{t: t, root: t.TempDir(), applied: map[string]string{}, plans: map[string]string{}, busy: map[string]bool{}}
	c.write("engine", "#!/bin/sh\necho OpenTofu v1.11.5\n")
	return c
}

func (c *fakeCloud) write(path, text string) {
	c.t.Helper()
	path = filepath.Join(c.root, path)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)); err != nil {
		c.t.Fatal(err)
	}
}

func (c *fakeCloud) unit(name string, version int, extra string, producers ...string) {
	config, reads := extra+"\n", ""
	for _, producer := range producers {
		config += fmt.Sprintf("dependency %q { config_path = \"../%[1]s\" }\n", producer)
		reads += fmt.Sprintf("dependency.%s.outputs.id, ", producer)
	}
	c.write(name+"/terragrunt.hcl", config+fmt.Sprintf("inputs = { v = sha1(jsonencode([%q, %d, %s])) }\n", name, version, reads))
	c.write(name+"/main.tf", fmt.Sprintf("terraform {\n  backend \"http\" { address = %q }\n}\nvariable \"v\" {}\noutput \"id\" { value = var.v }\n", name))
}

func (c *fakeCloud) run(ctx context.Context, options Options) (*Report, error) {
	c.t.Helper()
	project, err := stack.Open(c.root, stack.Options{})
	if err != nil {
		c.t.Fatal(err)
	}
	defer project.Close()
	options.Engine, options.Query.All = "./engine", len(options.Query.Selectors) == 0 && !options.Resume
	r, err := New(ctx, project, options)
	if err != nil {
		return nil, err
	}
	c.calls = nil
	r.services.Drive = func(session engine.Session) engine.Driver {
		unit, _, _ := strings.Cut(strings.TrimPrefix(session.Dir, c.root+"/"), "/")
		return fakeEngine{cloud: c, unit: unit, dir: session.Dir}
	}
	return r.Execute(ctx)
}

// statuses runs a command, and returns "UNIT=STATUS" for each unit, sorted.
func (c *fakeCloud) statuses(options Options) string {
	c.t.Helper()
	report, err := c.run(c.t.Context(), options)
	if err != nil {
		c.t.Fatal(err)
	}
	var all []string
	for _, unit := range report.Units {
		all = append(all, unit.Path+"="+string(unit.Status))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

type fakeEngine struct {
	engine.Driver // for the commands that the pipeline never gives
	cloud         *fakeCloud
	unit, dir     string
}

// call runs do under the cloud's lock, and fails the test if the unit has two engines at once.
func (e fakeEngine) call(ctx context.Context, command string, do func() error) (err error) {
	c := e.cloud
	c.mu.Lock()
	if c.busy[e.unit] {
		c.t.Errorf("%s: %s began beside another engine", e.unit, command)
	}
	c.busy[e.unit], c.calls = true, append(c.calls, e.unit+" "+command)
	c.mu.Unlock()
	if c.before != nil {
		err = c.before(ctx, e.unit, command)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.busy[e.unit] = false
	if err != nil {
		return err
	}
	return do()
}

func (e fakeEngine) Init(ctx context.Context, _ []string) error {
	return e.call(ctx, "init", func() error {
		dir := filepath.Join(e.dir, ".terraform")
		return errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "terraform.tfstate"), []byte(`{"backend": {"type": "http", "config": {"address": "`+e.unit+`"}}}`), 0o644))
	})
}

func outputsOf(value string) map[string]engine.Output {
	if value == "" {
		return map[string]engine.Output{}
	}
	return map[string]engine.Output{"id": {Value: cty.StringVal(value)}}
}

func (e fakeEngine) PullState(ctx context.Context, _ []string) (state *engine.State, err error) {
	err = e.call(ctx, "pull", func() error {
		state = &engine.State{Outputs: outputsOf(e.cloud.applied[e.unit])}
		return nil
	})
	return state, err
}

func (e fakeEngine) Plan(ctx context.Context, file string, flags []string) (plan *engine.Plan, err error) {
	err = e.call(ctx, "plan", func() error {
		variables, err := os.ReadFile(strings.TrimPrefix(flags[0], "-var-file="))
		value := strings.Trim(string(variables), "{}\"v: \n")
		if slices.Contains(flags, "-destroy") {
			value = ""
		}
		e.cloud.plans[file] = value
		plan = &engine.Plan{File: file, HasChanges: value != e.cloud.applied[e.unit], Text: "to " + value}
		return err
	})
	return plan, err
}

func (e fakeEngine) Show(ctx context.Context, file string, _ []string) (details *engine.Details, err error) {
	err = e.call(ctx, "show", func() error {
		was, will := e.cloud.applied[e.unit], e.cloud.plans[file]
		if details, err = engine.ParseDetails([]byte(`{"format_version": "1.2"}`)); err != nil {
			return err
		}
		details.Outputs = outputsOf(will)
		action := engine.Replace
		if was == "" {
			action = engine.Create
		} else if will == "" {
			action = engine.Delete
		}
		if was != will {
			details.Changes, details.ChangedOutputs = []engine.Change{{Address: "fake.it", Action: action}}, []string{"id"}
		}
		return nil
	})
	return details, err
}

func (e fakeEngine) Apply(ctx context.Context, file string, _ []string) (applied engine.Applied, err error) {
	err = e.call(ctx, "apply", func() error {
		e.cloud.applied[e.unit] = e.cloud.plans[file]
		applied.Outputs = outputsOf(e.cloud.plans[file])
		return nil
	})
	return applied, err
}

func engineFailure(text string) error {
	return &engine.Error{Engine: &engine.Engine{}, ExitCode: 1, Text: "Error: " + text}
}

func (fakeEngine) Run(context.Context, []string, *engine.Stdio) error { return errors.ErrUnsupported }
