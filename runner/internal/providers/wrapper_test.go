package providers

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

// wrap puts a shell script before the unit's engine.
func (u *unit) wrap(line string) {
	wrapped := *u.engine
	wrapped.Path = filepath.Join(u.TempDir(), "engine")
	syscall.ForkLock.RLock() // as in installProbe
	defer syscall.ForkLock.RUnlock()
	check(os.WriteFile(wrapped.Path, fmt.Appendf(nil, "#!/bin/sh\n%s\n'%s' \"$@\"\n", line, u.engine.Path), 0o755))
	u.session.Engine = &wrapped
}

func TestProvidersGetWhatAWrapperAddsToTheEnvironment(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		u := m.unit(thing)
		u.wrap("export PROBE_VALUE=wrapped")
		for _, verb := range []Verb{Plan, Apply} {
			if out, err := u.try(verb); err != nil || u.reasons != "" && runtime.GOOS == "linux" {
				m.Fatalf("error %v, reasons %q\n%s", err, u.reasons, out)
			}
		}
		m.contains(u.read("terraform.tfstate"), "default wrapped")
	})
}

func TestWrappersThatTheProxyCannotFollow(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "tofu")
	u := m.unit(`provider "probe" {}` + "\n" + thing)
	delete(u.session.Env, "PROBE_TOKEN")
	for _, line := range []string{"export PROBE_TOKEN=set TF_DATA_DIR=./.terraform", "export PROBE_TOKEN=set PROBE_$$=set"} {
		u.wrap(line)
		u.explained("another program starts it", Plan)
		if u.explained("another program starts it", Apply); u.runs != 1 {
			t.Errorf("%s: the apply ran %d times", line, u.runs)
		}
	}
}

func TestNoProviderStartsOutsideAWrapperThatConfines(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		u := m.unit(thing)
		u.wrap(`umask 0157; export PROBE_LOG="$PROBE_LOG.inside"`)
		u.explained("another program starts it", Plan)
		m.counts(0, 0)
	})
}

func TestWrapperIsStartedAgainOnlyInANewSetting(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		u := m.unit(thing)
		u.wrap("export PROBE_VALUE=wrapped")
		for _, runs := range []int{2, 1} {
			if must(u.try(Plan)); u.runs != runs && runtime.GOOS == "linux" {
				m.Errorf("the wrapper ran %d times, want %d", u.runs, runs)
			}
			m.nextRun()
		}
	})
}

func TestWrapperThatGivesMoreThanVariablesRunsThePlainWay(t *testing.T) {
	t.Parallel()
	u := newMachine(t, "tofu").unit(thing)
	for line, reason := range map[string]string{
		"umask 0157":                   "umask",
		"exec 7<main.tf":               "open files",
		"exec <main.tf":                "standard input",
		"ulimit -n 321":                "limits",
		"ulimit -S -t 4321":            "limits",
		"renice -n 19 $$ >/dev/null":   "priority",
		"cp -R . ../copy; cd ../copy;": "folder",
	} {
		if runtime.GOOS != "linux" {
			reason = "cannot be read"
		}
		u.wrap(line)
		u.explained(reason, Validate)
	}
}

func TestWrapperThatSetsUpOnlyTheApply(t *testing.T) {
	onBothEngines(t, func(m *machine) {
		u := m.unit(thing)
		u.wrap(`if [ "$1" = apply ]; then exec 7<main.tf; fi`)
		must(u.try(Plan))
		m.contains(u.explained("another program starts it", Apply), "1 added")
	})
}

func TestWrapperThatDropsTheProxysAddress(t *testing.T) {
	t.Parallel()
	u := newMachine(t, "tofu").unit(`resource "probe_thing" "a" { do = "fail" }`)
	u.wrap("unset TF_REATTACH_PROVIDERS")
	must(u.try(Plan))
	if _, err := u.try(Apply); err == nil || len(u.logged("apply")) != 1 {
		t.Errorf("%d applies, error %v", len(u.logged("apply")), err)
	}
}
