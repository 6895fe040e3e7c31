package memory

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"testing/fstest"
)

type system struct{ fstest.MapFS }

func machine(freeMebibytes int) system {
	s := system{fstest.MapFS{}}
	s.write("proc/meminfo", "MemTotal: 1 kB\nMemAvailable:   %d kB\n", freeMebibytes<<10)
	return s
}

func (s system) write(name, format string, values ...any) {
	s.MapFS[name] = &fstest.MapFile{Data: fmt.Appendf(nil, format, values...)}
}

func (s system) process(pid, parent int, folder string, mebibytes int) {
	s.write(fmt.Sprintf("proc/%d/stat", pid), "%d (a) b) S %d 0", pid, parent)
	s.write(fmt.Sprintf("proc/%d/statm", pid), "0 %d 1000 0", 1000+mebibytes*mebibyte/os.Getpagesize())
	s.MapFS[fmt.Sprintf("proc/%d/cwd", pid)] = &fstest.MapFile{Data: []byte(folder), Mode: fs.ModeSymlink}
}

// most is how many units the budget lets run at once, up to 100.
func most(b *Budget) (units int) {
	b.sample()
	for units < 100 && b.Room(units) {
		units++
	}
	return units
}

func TestLimits(t *testing.T) {
	version2 := machine(16000)
	version2.write("proc/self/cgroup", "0::/runner/job\n")
	version2.write("sys/fs/cgroup/runner/job/memory.max", "max\n")
	version2.write("sys/fs/cgroup/runner/memory.max", "%d\n", 2000*mebibyte)
	version2.write("sys/fs/cgroup/runner/memory.current", "%d\n", 1900*mebibyte)
	version2.write("sys/fs/cgroup/runner/memory.stat", "anon 1\ninactive_file %d\nactive_file %d\n", 1000*mebibyte, 800*mebibyte)
	version1 := machine(16000)
	version1.write("proc/self/cgroup", "5:cpu:/\n4:memory:/docker/unseen\n")
	version1.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "%d\n", 1500*mebibyte)
	for name, c := range map[string]struct {
		system
		want int
	}{"machine": {machine(4400), 8}, "cgroup 2": {version2, 3}, "cgroup 1": {version1, 2}, "not Linux": {system{}, 100}} {
		if got := most(&Budget{root: c.system}); got != c.want {
			t.Errorf("%s: %d units, want %d", name, got, c.want)
		}
	}
}

func TestNeedIsWhatAUnitWasSeenToUse(t *testing.T) {
	s := machine(4400)
	b := &Budget{root: s, pid: 10}
	b.UnitEnded()
	if got := most(b); got != 16 {
		t.Errorf("%d small units, want 16", got)
	}
	s.process(11, 10, "/a", 300) // an engine
	s.process(12, 10, "/a", 0)   // its proxy
	s.process(13, 12, "/a", 700) // its provider
	s.process(14, 10, "/b", 100)
	s.process(20, 1, "/a", 9000) // not this run's
	if got := most(b); got != 5 {
		t.Errorf("%d large units, want 5", got)
	}
	s.process(13, 12, "/a", 0)
	if got := most(b); got != 4 {
		t.Errorf("%d units after the peak, want 4", got)
	}
}

func TestThisMachine(t *testing.T) {
	child := exec.Command("cat")
	input, _ := child.StdinPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	b := Watch(t.Context())
	input.Close()
	if err := child.Wait(); err != nil {
		t.Fatal(err)
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if linux := runtime.GOOS == "linux"; b.known != linux || b.available > 0 != linux || b.most > 0 != linux {
		t.Errorf("known %v, available %d, most %d", b.known, b.available, b.most)
	}
}
