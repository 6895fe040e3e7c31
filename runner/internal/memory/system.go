package memory

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

func read(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name) // what is missing has no numbers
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

// left goes up to the root, which in a container is the only group that can be seen.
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

// parents has each process's parent, by their ids.
type parents map[string]string

// current reads only the processes that are new: a busy machine has thousands. One whose
// parent has ended keeps it, and so is still not found below any that is running.
func (earlier parents) current(root fs.FS) parents {
	now := parents{}
	entries, _ := fs.ReadDir(root, "proc")
	for _, process := range entries {
		id := process.Name()
		if parent, seen := earlier[id]; seen {
			now[id] = parent
		} else if _, isProcess := number(id); isProcess {
			// "pid (name) state parent ...", where the name may hold anything.
			stat := read(root, path.Join("proc", id, "stat"))
			if words := strings.Fields(stat[strings.LastIndex(stat, ")")+1:]); len(words) > 1 {
				now[id] = words[1]
			}
		}
	}
	return now
}

// descendantsUse sums the private memory of the processes below pid by their
// working directory, which an engine shares with its providers.
func (p parents) descendantsUse(root fs.FS, pid int) map[string]int64 {
	children := map[string][]string{}
	for child, parent := range p {
		children[parent] = append(children[parent], child)
	}
	use := map[string]int64{}
	for queue := slices.Clone(children[strconv.Itoa(pid)]); len(queue) > 0; queue = queue[1:] {
		dir := path.Join("proc", queue[0])
		queue = append(queue, children[queue[0]]...)
		delete(children, queue[0])
		if pages := strings.Fields(read(root, path.Join(dir, "statm"))); len(pages) > 2 {
			resident, _ := number(pages[1])
			shared, _ := number(pages[2])
			folder, _ := fs.ReadLink(root, path.Join(dir, "cwd"))
			use[folder] += (resident - shared) * int64(os.Getpagesize())
		}
	}
	return use
}
