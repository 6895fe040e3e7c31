package providers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/terminal"
	"github.com/stackrun/stackrun/stack/module"
	"github.com/stackrun/stackrun/stack/testenv"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

// scratch has the tests' cache folder and the probes' sockets.
var scratch string

func TestMain(m *testing.M) {
	if os.Getenv("TF_PLUGIN_MAGIC_COOKIE") != "" {
		runProbe()
	}
	compiledIn["test/probe"] = []string{"PROBE_"}
	if session := os.Getenv(victimVariable); session != "" {
		runVictim(session)
	}
	scratch = must(os.MkdirTemp("", "providers"))
	check(os.Setenv("XDG_CACHE_HOME", filepath.Join(scratch, "cache")))
	code := m.Run()
	os.RemoveAll(scratch)
	os.Exit(code)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// installProbe makes a package that is cheap to hash. Each remark gives another hash, and so an empty schema cache.
func installProbe(mirror, namespace, remark string) (program string) {
	program = filepath.Join(mirror, "example.com", namespace, "probe/1.0.0", platform, "terraform-provider-probe")
	check(os.MkdirAll(filepath.Dir(program), 0o755))
	syscall.ForkLock.RLock() // or a child of another test holds it open, and it cannot be run
	defer syscall.ForkLock.RUnlock()
	check(os.WriteFile(program, fmt.Appendf(nil, "#!/bin/sh\n# %s\nexec '%s'\n", remark, must(os.Executable())), 0o755))
	return program
}

func newService() *Service { return NewService(2, terminal.Access{}) }

var engines sync.Map

// A machine is one engine with a service, and a probe package of its own.
type machine struct {
	*testing.T
	engine  *engine.Engine
	service *Service
	env     map[string]string
	program string
}

func newMachine(t *testing.T, name string) *machine {
	mirror := os.Getenv("TEST_PROVIDER_MIRROR")
	if mirror == "" {
		t.Fatal("TEST_PROVIDER_MIRROR is not set: run the tests with `make test`")
	}
	probe, _ := engines.LoadOrStore(name, sync.OnceValue(func() *engine.Engine {
		return must(engine.Probe(context.Background(), must(engine.Locate(name, "")), ""))
	}))
	home := t.TempDir()
	m := &machine{T: t, engine: probe.(func() *engine.Engine)(), service: newService(), program: installProbe(filepath.Join(home, "mirror"), "test", home)}
	t.Cleanup(func() { m.service.Close() })
	m.env = map[string]string{"HOME": home, "PATH": os.Getenv("PATH"), "CHECKPOINT_DISABLE": "1", "AWS_EC2_METADATA_DISABLED": "true",
		"PROBE_TOKEN": "set", "PROBE_SOCKETS": scratch, "PROBE_LOG": filepath.Join(home, "log")}
	check(os.WriteFile(filepath.Join(home, ".terraformrc"), fmt.Appendf(nil,
		"provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n  filesystem_mirror {\n    path = %q\n  }\n}\n", mirror, filepath.Join(home, "mirror")), 0o600))
	return m
}

func onBothEngines(t *testing.T, test func(m *machine)) {
	t.Parallel()
	for _, name := range testenv.Engines() {
		t.Run(name, func(t *testing.T) { test(newMachine(t, name)) })
	}
}

// nextRun forgets all but what is on disk.
func (m *machine) nextRun() {
	m.service.Close()
	m.service = newService()
}

// logged returns the rest of the probes' lines that begin with a word.
func (m *machine) logged(word string) (lines []string) {
	text, _ := os.ReadFile(m.env["PROBE_LOG"])
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(line, word); ok {
			lines = append(lines, strings.TrimSpace(rest))
		}
	}
	return lines
}

// counts checks how many probes have started and built a schema since it was last called.
func (m *machine) counts(starts, schemas int) {
	m.Helper()
	if gotStarts, gotSchemas := len(m.logged("start")), len(m.logged("schema")); gotStarts != starts || gotSchemas != schemas {
		m.Errorf("%d starts and %d schemas, want %d and %d", gotStarts, gotSchemas, starts, schemas)
	}
	os.Remove(m.env["PROBE_LOG"])
}

func (m *machine) await(what string, done func() bool) {
	m.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.Fatalf("waited in vain for %s", what)
		}
	}
}

func (m *machine) probesRunning() int {
	return len(slices.DeleteFunc(m.logged("start"), func(pid string) bool { return syscall.Kill(must(strconv.Atoi(pid)), 0) != nil }))
}

func (m *machine) probesLeft() bool { return m.probesRunning() > 0 }

// A unit is a working directory.
type unit struct {
	*machine
	session engine.Session
	// reasons is what the last step explained, and runs how often it ran its engine.
	reasons string
	runs    int
}

const needsProbe = "terraform {\n  required_providers {\n    probe = { source = \"example.com/test/probe\" }\n  }\n}\n"

// bare is a unit that is not initialized.
func (m *machine) bare(code string) *unit {
	dir := filepath.Join(m.TempDir(), "a únit")
	check(os.Mkdir(dir, 0o755))
	u := &unit{machine: m, session: engine.Session{Engine: m.engine, Dir: dir, Env: maps.Clone(m.env), Private: m.TempDir(), Lock: filepath.Join(dir, "engine.lock")}}
	u.write(code)
	return u
}

func (m *machine) unit(code string) *unit {
	m.Helper()
	u := m.bare(code)
	if _, err := u.init(); err != nil {
		m.Fatal(err)
	}
	return u
}

func (u *unit) write(code string) {
	if strings.Contains(code, "probe") {
		code = needsProbe + code
	}
	check(os.WriteFile(u.path("main.tf"), []byte(code), 0o644))
}

func (u *unit) path(name string) string { return filepath.Join(u.session.Dir, name) }

func (u *unit) read(name string) string { return string(must(os.ReadFile(u.path(name)))) }

func (u *unit) module() *module.Module {
	return must(module.Open(u.session.Dir, u.path(".terraform"), u.engine.Tofu))
}

func runEngine(ctx context.Context, session engine.Session, args ...string) (string, error) {
	var out strings.Builder
	session.Watch = func(line engine.Line) { fmt.Fprintln(&out, line.Text) }
	session.Env = maps.Clone(session.Env)
	session.Env["TF_DISABLE_PLUGIN_TLS"] = "1" // the probe has none
	err := session.Run(ctx, slices.Insert(args, 1, "-no-color"), nil)
	return out.String(), err
}

// init says whether the engine was spared its providers.
func (u *unit) init(flags ...string) (spared bool, err error) {
	u.runs = 0
	err = u.service.init(u.Context(), u.session, u.module(), flags, func(session engine.Session) error {
		u.runs++
		spared = session.Env["TF_REATTACH_PROVIDERS"] != ""
		_, err := runEngine(u.Context(), session, append([]string{"init"}, flags...)...)
		return err
	})
	return spared, err
}

var commands = map[Verb][]string{State: {"output", "-json"}, Validate: {"validate"}, Plan: {"plan", "-input=false", "-out=plan"},
	Show: {"show", "-json", "plan"}, Apply: {"apply", "plan"}}

func (u *unit) tryIn(ctx context.Context, verb Verb, flags ...string) (out string, err error) {
	u.reasons, u.runs = "", 0
	step := Step{Verb: verb, Module: u.module(), PlanFile: u.path("plan"), Flags: flags, Explain: func(reason string) { u.reasons += reason }}
	err = u.service.run(ctx, u.session, step, func(session engine.Session) (err error) {
		u.runs++
		out, err = runEngine(ctx, session, slices.Concat(commands[verb], flags)...)
		return err
	})
	return out, err
}

func (u *unit) try(verb Verb, flags ...string) (string, error) {
	return u.tryIn(u.Context(), verb, flags...)
}

// served runs a step that must succeed at its first try, through the proxy.
func (u *unit) served(verb Verb, flags ...string) string {
	u.Helper()
	return u.explained("", verb, flags...)
}

// applied plans and applies through the proxy.
func (u *unit) applied(flags ...string) string {
	u.Helper()
	u.served(Plan, flags...)
	return u.served(Apply)
}

// explained runs a step that must succeed, and give that reason for not doing so in the best way.
func (u *unit) explained(reason string, verb Verb, flags ...string) string {
	u.Helper()
	out, err := u.try(verb, flags...)
	if err != nil || !strings.Contains(u.reasons, reason) || reason == "" && u.reasons != "" {
		u.Fatalf("%v: error %v, reasons %q, want %q\n%s", commands[verb], err, u.reasons, reason, out)
	}
	return out
}

// plain runs the engine without the service.
func (u *unit) plain(verb Verb, flags ...string) (string, error) {
	return runEngine(u.Context(), u.session, slices.Concat(commands[verb], flags)...)
}

// planFailsAsPlain returns the error, which must be the plain engine's.
func (u *unit) planFailsAsPlain() string {
	u.Helper()
	_, got := u.try(Plan)
	_, want := u.plain(Plan)
	if _, ok := errors.AsType[*engine.Error](got); !ok || want == nil || got.Error() != want.Error() {
		u.Fatalf("through the proxy: %v\nthe engine alone: %v", got, want)
	}
	return got.Error()
}

func (m *machine) contains(text string, parts ...string) {
	m.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			m.Errorf("no %q in:\n%s", part, text)
		}
	}
}
