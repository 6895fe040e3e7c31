package blackbox

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A fault is a way to stop an apply.
type fault struct {
	name   string
	strike func(chaos, *apply)
	// code is stackrun's exit code after it, or killed.
	code int
}

const killed = -1

func (f fault) fillsDisk() bool { return strings.HasPrefix(f.name, "full-disk") }

func faults() []fault {
	all := []fault{
		{"SIGINT", func(_ chaos, a *apply) { _ = syscall.Kill(-a.Process.Pid, syscall.SIGINT) }, 130}, // as a terminal sends it
		{"SIGTERM", func(_ chaos, a *apply) { _ = a.Process.Signal(syscall.SIGTERM) }, 130},
		{"SIGKILL", func(_ chaos, a *apply) { _ = a.Process.Kill() }, killed},
	}
	if runtime.GOOS == "linux" {
		all = append(all, fault{"supervisors-killed", chaos.killSupervisors, 1}, fault{"both-killed", func(c chaos, a *apply) {
			c.killSupervisors(a)
			_ = a.Process.Kill()
		}, killed})
	}
	if *mounts {
		all = append(all, fault{"full-disk", chaos.fillDisk, 1}, fault{"full-disk-while-making", chaos.fillDiskWhileMaking, 1})
	}
	return all
}

// processes returns the environment of each that this tree's runs have started. Only Linux tells.
func (c chaos) processes() map[int]string {
	found := map[int]string{}
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		if environ, _ := os.ReadFile(path); strings.Contains(string(environ), "EVENTS="+c.events+"\x00") {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			found[pid] = string(environ)
		}
	}
	return found
}

// killSupervisors waits until there are some.
func (c chaos) killSupervisors(a *apply) {
	for hit := false; !hit && !a.hasEnded(); time.Sleep(5 * time.Millisecond) {
		for pid, environ := range c.processes() {
			if strings.Contains(environ, "STACKRUN_SUPERVISE=") && syscall.Kill(pid, syscall.SIGKILL) == nil {
				hit = true
			}
		}
	}
}

// mountSmallDisk gives the tree, which is not written yet, a file system of its own.
func (c chaos) mountSmallDisk() {
	settings := c.read(filepath.Join(c.dir, "stackrun.hcl"))
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", c.dir).CombinedOutput(); err != nil {
		c.Fatalf("%v: %s", err, out)
	}
	c.Cleanup(func() { c.check(exec.Command("umount", "--lazy", c.dir).Run()) })
	c.write("stackrun.hcl", settings)
}

func (c chaos) filler() string { return filepath.Join(c.dir, ".filler") }

func (c chaos) fillDisk(*apply) {
	if err := os.WriteFile(c.filler(), make([]byte, 5<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		c.Fatalf("the disk is not full: %v", err)
	}
}

// fillDiskWhileMaking waits for the next resource, which then has to get into a state.
func (c chaos) fillDiskWhileMaking(a *apply) {
	for made := len(c.makings()); len(c.makings()) == made && !a.hasEnded(); {
		time.Sleep(5 * time.Millisecond)
	}
	c.fillDisk(a)
}

var (
	printedState = regexp.MustCompile(`save that line as (\S+), and push it\..*\n\s*(\{.*)`)
	copyAdvice   = regexp.MustCompile(`is kept in (\S+)\. .* copy it over (\S+) instead`)
	pushAdvice   = regexp.MustCompile("`stackrun (run \\S+ -- state push [^`]*)`")
)

// makeRoom then does what the stopped run has told its user to.
func (c chaos) makeRoom(stopped *apply) {
	c.check(os.Remove(c.filler()))
	for _, match := range printedState.FindAllStringSubmatch(stopped.output.String(), -1) {
		c.check(os.WriteFile(match[1], []byte(match[2]), 0o600))
		c.Log("a state was printed")
	}
	// An engine that failed at the local file may have cut it short, or left its serial as it was.
	copyOver := func() {
		for _, match := range printedState.FindAllStringSubmatch(stopped.output.String(), -1) {
			c.check(os.WriteFile(filepath.Join(filepath.Dir(match[1]), "terraform.tfstate"), []byte(match[2]), 0o600))
		}
		for _, match := range copyAdvice.FindAllStringSubmatch(stopped.output.String(), -1) {
			c.write(match[2], c.read(filepath.Join(c.dir, match[1])))
		}
	}
	pushed := map[string]bool{}
	for _, match := range pushAdvice.FindAllStringSubmatch(stopped.output.String(), -1) {
		if pushed[match[1]] {
			continue
		}
		pushed[match[1]] = true
		if c.backend != "local" {
			c.run(match[1], 0)
		} else if c.command(match[1]).Run() != nil {
			copyOver()
		}
	}
}
