package memory

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/proc"
)

func read(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name) // a missing file reads as empty, in which no number is found
	return string(text)
}

func number(text string) (int64, bool) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return n, err == nil
}

// entry returns the number after a name, in a file with one such pair a line.
func entry(text, name string) (int64, bool) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == name {
			return number(words[1])
		}
	}
	return 0, false
}

// A hierarchy names the files of one version of cgroups.
type hierarchy struct {
	// controller is as in /proc/self/cgroup.
	controller, mount string
	limit, usage      string
	// cache has the entries of memory.stat that the kernel frees before it kills.
	cache [2]string
}

var hierarchies = []hierarchy{
	{"", "sys/fs/cgroup", "memory.max", "memory.current", [2]string{"inactive_file", "active_file"}},
	{"memory", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", [2]string{"total_inactive_file", "total_active_file"}},
}

// available is the least that is left in the machine, and in any cgroup around this process.
func available(root fs.FS) (bytes int64, known bool) {
	kibibytes, known := entry(read(root, "proc/meminfo"), "MemAvailable:")
	bytes = kibibytes << 10
	for line := range strings.Lines(read(root, "proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		for _, h := range hierarchies {
			if len(parts) == 3 && slices.Contains(strings.Split(parts[1], ","), h.controller) {
				bytes = min(bytes, h.left(root, parts[2], bytes))
			}
		}
	}
	return bytes, known
}

// left returns the least room in group and its ancestors, or most if that is less.
// In a container only the root of the hierarchy can be seen.
func (h hierarchy) left(root fs.FS, group string, most int64) int64 {
	for group = path.Join("/", group); ; group = path.Dir(group) {
		dir := path.Join(h.mount, group)
		if limit, limited := number(read(root, path.Join(dir, h.limit))); limited {
			usage, _ := number(read(root, path.Join(dir, h.usage)))
			stat := read(root, path.Join(dir, "memory.stat"))
			for _, name := range h.cache {
				cached, _ := entry(stat, name)
				usage -= cached
			}
			most = min(most, limit-max(usage, 0))
		}
		if group == "/" {
			return most
		}
	}
}

// useByFolder sums the private memory of processes by their working directory,
// which an engine shares with its providers.
func useByFolder(root fs.FS, pids []int) map[string]int64 {
	use := map[string]int64{}
	for _, pid := range pids {
		if pages := strings.Fields(read(root, proc.File(pid, "statm"))); len(pages) > 2 {
			resident, _ := number(pages[1])
			shared, _ := number(pages[2])
			folder, _ := fs.ReadLink(root, proc.File(pid, "cwd"))
			use[folder] += (resident - shared) * int64(os.Getpagesize())
		}
	}
	return use
}
