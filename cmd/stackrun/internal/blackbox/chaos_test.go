package blackbox

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

var (
	rounds = flag.Int("chaos.rounds", 3, "applies to stop, for each backend")
	seed   = flag.Uint64("chaos.seed", 1, "decides the moments, engines and trees")
	mounts = flag.Bool("chaos.mounts", false, "fill the disk too, which needs a mount namespace of the test's own")
)

// An apply is a running stackrun.
type apply struct {
	*exec.Cmd
	output strings.Builder
	ended  chan struct{}
	// family is a pipe that it and all its descendants hold open.
	family *os.File
}

func (c chaos) start(selection string) *apply {
	family, inherited, err := os.Pipe()
	c.check(err)
	defer inherited.Close()
	a := &apply{Cmd: c.command("apply --auto-approve " + selection), ended: make(chan struct{}), family: family}
	a.Stdout, a.Stderr, a.ExtraFiles = &a.output, &a.output, []*os.File{inherited}
	a.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	c.check(a.Start())
	go func() {
		_ = a.Wait()
		close(a.ended)
	}()
	c.Cleanup(func() {
		_ = a.Process.Kill()
		<-a.ended
		family.Close()
		if c.Failed() {
			c.Logf("%s\n%s", a, &a.output)
		}
	})
	return a
}

func (a *apply) hasEnded() bool {
	select {
	case <-a.ended:
		return true
	default:
		return false
	}
}

// patience is far longer than anything should take.
const patience = 2 * time.Minute

func (c chaos) exitCode(a *apply) int {
	select {
	case <-a.ended:
	case <-time.After(patience):
		c.Fatal("stackrun hangs")
	}
	return a.ProcessState.ExitCode()
}

func (c chaos) wantNoProcess(a *apply) {
	c.check(a.family.SetReadDeadline(time.Now().Add(patience)))
	if _, err := io.ReadAll(a.family); err != nil {
		c.Fatal("a process is left")
	}
}

// wantNoProvider looks for the processes that do not have the family's pipe.
func (c chaos) wantNoProvider() {
	for deadline := time.Now().Add(patience); len(c.processes()) > 0; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("processes are left: %v", slices.Collect(maps.Keys(c.processes())))
		}
	}
}

// stopAndResume reports false if the apply came to its end all the same.
func (c chaos) stopAndResume(f fault, moment time.Duration, resumeAtOnce bool) bool {
	stopped := c.start("--all")
	time.Sleep(moment)
	f.strike(c, stopped)
	code := c.exitCode(stopped)
	switch {
	case code == 0:
		c.wantNoProcess(stopped)
		c.wantAllMadeOnce()
		return false
	case code == killed && len(c.makings()) == 0: // it had not got as far as main
	case code != f.code:
		c.Fatalf("exit code %d, want %d", code, f.code)
	}
	if f.fillsDisk() {
		c.makeRoom(stopped)
	}
	if !resumeAtOnce {
		c.wantNoProcess(stopped)
	}
	if !resumeAtOnce || code != killed { // stackrun waits for its engines
		c.wantAllInStates()
	}
	resumed := c.start("--resume")
	if c.exitCode(resumed) == 1 && len(c.makings()) == 0 && strings.Contains(resumed.output.String(), "to resume") {
		resumed = c.start("--all") // it was stopped before it had selected anything
	}
	if code := c.exitCode(resumed); code != 0 {
		c.Fatalf("resuming: exit code %d", code)
	}
	c.wantNoProcess(stopped)
	c.wantNoProcess(resumed)
	c.wantNoProvider()
	c.wantAllMadeOnce()
	c.run("plan --all --detailed-exitcode", 0)
	return true
}

func newChaos(t *testing.T, engine, backend string, provider, smallDisk bool) chaos {
	c := chaos{newProject(t, engine), backend, provider}
	if smallDisk {
		c.mountSmallDisk()
	}
	c.writeTree()
	return c
}

// undisturbed returns how long an apply takes. Moments are shares of that, so that they cover it on any machine.
func (c chaos) undisturbed() time.Duration {
	began := time.Now()
	calm := c.start("--all --verbose")
	if code := c.exitCode(calm); code != 0 {
		c.Fatalf("exit code %d", code)
	}
	if c.provider && strings.Contains(calm.output.String(), "starts its providers itself") {
		c.Fatal("the apply does not go through the provider proxy")
	}
	whole := time.Since(began)
	c.wantAllMadeOnce()
	return whole
}

func TestChaos(t *testing.T) {
	faults := faults()
	for b, backend := range []string{"local", "s3"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			whole := map[bool]time.Duration{}
			for round := range *rounds {
				random := rand.New(rand.NewPCG(*seed, uint64(2*round+b)))
				// The backends start at different faults, so that a few rounds have them all.
				f, engine := faults[(round+3*b)%len(faults)], engines[random.IntN(len(engines))]
				provider, tree := random.IntN(3) == 0, "provisioners"
				if provider {
					tree = "providers"
				}
				t.Run(fmt.Sprintf("%d %s %s %s", round, engine, tree, f.name), func(t *testing.T) {
					if whole[provider] == 0 {
						whole[provider] = newChaos(t, engine, backend, provider, false).undisturbed()
					}
					for span := whole[provider]; ; {
						c, moment := newChaos(t, engine, backend, provider, f.fillsDisk()), time.Duration(random.Float64()*float64(span))
						if c.stopAndResume(f, moment, random.IntN(2) == 0) {
							t.Logf("stopped after %v; %d resources were cut short", moment, len(c.makings())-len(chaosUnits)*resourcesPerUnit)
							return
						}
						span = moment
					}
				})
			}
		})
	}
}
