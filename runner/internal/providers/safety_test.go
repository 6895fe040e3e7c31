package providers

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stackrun/stackrun/runner/internal/engine"
	"github.com/stackrun/stackrun/runner/internal/plugincache"
	"github.com/stackrun/stackrun/stack/module"
)

func TestChangedPackageIsNeverRun(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		u := m.unit(thing)
		u.served(Plan)
		m.counts(2, 1)
		// The same file, with the same size and the same modification time.
		before := must(os.Stat(m.program))
		changed := strings.Replace(string(must(os.ReadFile(m.program))), "# /", "# !", 1)
		check(os.WriteFile(m.program, []byte(changed), 0o755))
		check(os.Chtimes(m.program, before.ModTime(), before.ModTime()))
		m.contains(u.planFailsAsPlain(), "checksums")
		m.counts(0, 0)
	})
}

func TestLockedVersionMustSuitTheCode(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		u := m.unit(thing)
		code := strings.Replace(u.read("main.tf"), `/probe"`, `/probe", version = ">= 2"`, 1)
		check(os.WriteFile(u.path("main.tf"), []byte(code), 0o644))
		m.contains(u.planFailsAsPlain(), "Inconsistent dependency lock file")
	})
}

func TestDamagedSchemaIsBuiltAgain(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "tofu")
	u := m.unit(thing)
	u.served(Plan)
	m.counts(2, 1)
	cache := newVariants(must(plugincache.Installed(request(u.session, u.module())))[0].Hash).dir
	for _, file := range must(filepath.Glob(filepath.Join(cache, "*.schema"))) {
		check(os.WriteFile(file, []byte(strings.Replace(string(must(os.ReadFile(file))), "seen", "soon", 2)), 0o600))
	}
	for _, schemas := range []int{1, 0} {
		m.nextRun()
		m.contains(u.served(Plan), "seen")
		m.counts(1+schemas, schemas)
	}
}

func TestOnlyItsOwnVariablesCostAProviderAnotherSchema(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "tofu")
	u := m.unit(thing)
	u.served(Plan)
	m.counts(2, 1)
	m.nextRun()
	u.session.Env["CI"], u.session.Env["PROBE_TOKEN"] = "true", "renewed"
	u.served(Plan)
	m.counts(1, 0)
	m.nextRun()
	u.session.Env["PROBE_NEXT"] = "true"
	u.served(Plan)
	m.counts(2, 1)
}

func TestSocketsArePrivate(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "tofu")
	u := m.unit(thing)
	var folder string
	u.asEngine(func(socket string) {
		folder = filepath.Dir(socket)
		if mode := must(os.Stat(folder)).Mode().Perm(); mode != 0o700 {
			t.Errorf("%s has the mode %s", folder, mode)
		}
	})
	if _, err := os.Stat(folder); err == nil || m.probesLeft() {
		t.Error("the sockets or a provider are left")
	}
}

func TestCrashIsShownWithItsTrace(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		u := m.unit(`resource "probe_thing" "a" { do = "crash" }`)
		u.served(Plan)
		_, err := u.try(Apply)
		failure, _ := errors.AsType[*engine.Error](err)
		if failure == nil || !failure.Crashed() || u.runs != 1 {
			m.Fatalf("%d runs, error %v", u.runs, err)
		}
		m.contains(err.Error(), "panic: the probe was told to crash", "Stack trace from the terraform-provider-probe plugin", "probeApply")
	})
}

func TestApplyThatHasBegunIsNotRepeated(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "tofu")
	u := m.unit(`resource "probe_thing" "a" { do = "fail" }`)
	u.served(Plan)
	u.session.Env["ANOTHER_SETTING"] = "1"
	if _, err := u.try(Apply); err == nil || u.runs != 1 {
		t.Errorf("%d runs, error %v", u.runs, err)
	}
}

const waitingThing = `resource "probe_thing" "a" { do = "wait" }`

// letApplyEnd checks that the provider is still there to finish, once the engine has asked it to stop.
func (u *unit) letApplyEnd() {
	u.await("the request to stop", func() bool { return len(u.logged("stop")) > 0 })
	check(os.WriteFile(u.path("go on"), nil, 0o600))
	u.await("the providers' end", func() bool { return !u.probesLeft() })
	u.contains(u.read("terraform.tfstate"), `"seen"`)
}

func TestInterruptSavesTheState(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		u := m.unit(waitingThing)
		u.served(Plan)
		ctx, interrupt := context.WithCancel(m.Context())
		ended := make(chan error)
		go func() {
			_, err := u.tryIn(ctx, Apply)
			ended <- err
		}()
		m.await("the apply", func() bool { return len(m.logged("apply")) > 0 })
		interrupt()
		u.letApplyEnd()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			m.Errorf("error %v", err)
		}
	})
}

// victimVariable makes the test binary apply in the session that it describes, to be killed meanwhile.
const victimVariable = "PROVIDERS_TEST_VICTIM"

type victim struct {
	Engine, Dir, Private, Lock string
	Env                        map[string]string
}

func runVictim(described string) {
	var v victim
	check(json.Unmarshal([]byte(described), &v))
	ctx := context.Background()
	session := engine.Session{Engine: must(engine.Probe(ctx, v.Engine, "")), Dir: v.Dir, Env: v.Env, Private: v.Private, Lock: v.Lock}
	mod := must(module.Open(v.Dir, filepath.Join(v.Dir, ".terraform"), session.Engine.Tofu))
	step := Step{Verb: Apply, Module: mod, PlanFile: filepath.Join(v.Dir, "plan"), Explain: func(reason string) { panic(reason) }}
	check(newService().run(ctx, session, step, func(session engine.Session) error {
		_, err := runEngine(ctx, session, commands[Apply]...)
		return err
	}))
	os.Exit(0)
}

func TestProvidersOutliveAKilledRunAndNoLonger(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		u := m.unit(waitingThing)
		u.served(Plan)
		temporary := must(os.MkdirTemp("/tmp", "victim"))
		defer os.RemoveAll(temporary)
		run := exec.Command(must(os.Executable()))
		described := must(json.Marshal(victim{m.engine.Path, u.session.Dir, u.session.Private, u.session.Lock, u.session.Env}))
		run.Env = append(os.Environ(), victimVariable+"="+string(described), "TMPDIR="+temporary)
		check(run.Start())
		m.await("the apply", func() bool { return len(m.logged("apply")) > 0 })
		check(run.Process.Kill())
		_ = run.Wait() // it was killed
		u.letApplyEnd()
		m.await("the host's end", func() bool { return len(must(os.ReadDir(temporary))) == 0 })
	})
}

// hostOf returns the process that serves the probe to a session's engine, and the folder of its sockets.
func hostOf(session engine.Session) (pid int, sockets string) {
	var reattach map[string]struct {
		Pid  int
		Addr struct{ String string }
	}
	check(json.Unmarshal([]byte(session.Env["TF_REATTACH_PROVIDERS"]), &reattach))
	host := reattach["example.com/test/probe"]
	return host.Pid, filepath.Dir(host.Addr.String)
}

func TestStepGoesOnWithoutItsHost(t *testing.T) {
	t.Parallel()
	u := newMachine(t, "tofu").unit(thing)
	step := Step{Verb: Validate, Module: u.module(), Explain: func(reason string) { u.reasons += reason }}
	check(u.service.run(t.Context(), u.session, step, func(session engine.Session) error {
		if u.reasons == "" {
			pid, sockets := hostOf(session)
			check(errors.Join(syscall.Kill(pid, syscall.SIGKILL), os.RemoveAll(sockets)))
		}
		_, err := runEngine(t.Context(), session, "validate")
		return err
	}))
	u.contains(u.reasons, "the proxy has ended")
}

func TestAProvidersParentEndsWithItsEngine(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "tofu")
	u := m.unit(thing)
	m.service.Warm(m.Context(), u.session, u.module())
	for _, verb := range []Verb{Plan, Apply} {
		u.served(verb)
		for _, parent := range m.logged("parent") {
			if syscall.Kill(must(strconv.Atoi(parent)), 0) == nil {
				t.Errorf("%v: a provider's parent is left", commands[verb])
			}
		}
	}
	if parents := m.logged("parent"); len(slices.Compact(parents)) != 3 {
		t.Errorf("the schema, the plan and the apply had the parents %v", parents)
	}
}

func TestIdleProvidersCountAgainstTheJobs(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "tofu") // with two jobs
	first, second, third := m.unit(thing), m.unit(thing), m.unit(thing)
	want := func(when string, running int) {
		t.Helper()
		if got := m.probesRunning(); got != running {
			t.Errorf("%s: %d providers, want %d", when, got, running)
		}
	}
	for _, u := range []*unit{first, second, third} {
		m.service.Warm(m.Context(), u.session, u.module())
	}
	want("three units wait", 2)
	third.served(Validate)
	want("a third has had a spare's job", 1)
	first.served(Validate)
	want("the last spare has served", 0)

	d := Driver{Session: first.session, Service: m.service, Module: first.module(), ApplyFollows: true}
	must(d.Plan(t.Context(), first.path("plan"), nil))
	m.await("the apply's spare", func() bool { return m.probesRunning() == 1 })
	starts := len(m.logged("start"))
	first.served(Apply)
	must(d.Plan(t.Context(), first.path("plan"), nil))
	m.service.hosts.background.Wait()
	if want("a plan without changes", 0); len(m.logged("start")) != starts+1 {
		t.Error("the apply did not take its spare")
	}
}
