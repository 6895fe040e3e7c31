package supervisor

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// engineBelow returns the engine that runs command for the wrapper pid, or else pid.
// Many wrappers pass no interrupt on: a shell waits for its child, and others die.
// It needs Linux's /proc.
func engineBelow(pid int, command string) int {
	if isEngine(pid, command) {
		return pid
	}
	children := childrenByParent()
	// The nearest, since an engine's provisioners may run engines of their own.
	for queue := children[pid]; len(queue) > 0; queue = slices.Concat(queue[1:], children[queue[0]]) {
		if isEngine(queue[0], command) {
			return queue[0]
		}
		if slices.Contains(children[queue[0]], pid) { // the id was reused while /proc was read
			break
		}
	}
	return pid
}

func isEngine(pid int, command string) bool {
	program, _ := os.Readlink(procFile(pid, "exe"))
	words, _ := os.ReadFile(procFile(pid, "cmdline"))
	name := filepath.Base(program)
	return (strings.HasPrefix(name, "tofu") || strings.HasPrefix(name, "terraform")) && slices.Contains(strings.Split(string(words), "\x00"), command)
}

func childrenByParent() map[int][]int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// "pid (name) state parent ...", where the name may hold anything.
		stat, _ := os.ReadFile(procFile(pid, "stat"))
		if words := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:])); len(words) > 1 {
			parent, _ := strconv.Atoi(words[1])
			children[parent] = append(children[parent], pid)
		}
	}
	return children
}

func procFile(pid int, name string) string { return filepath.Join("/proc", strconv.Itoa(pid), name) }
