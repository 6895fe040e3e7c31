// Package proc reads what Linux's /proc says about processes: who has started
// whom, and what a process would hand down to its children. On other systems
// there is no such folder, so no process is found and nothing is known.
package proc

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Root is the real file system. Functions take a root so that tests can give another.
var Root = os.DirFS("/")

// File names one of a process's files, from the root.
func File(pid int, name string) string { return path.Join("proc", strconv.Itoa(pid), name) }

// The fields of /proc/PID/stat, numbered as in proc_pid_stat(5).
const (
	stateField    = 3
	parentField   = 4
	terminalField = 7
	niceField     = 19
	policyField   = 41
)

// statField returns "" for a process that has ended.
func statField(root fs.FS, pid, number int) string {
	text, _ := fs.ReadFile(root, File(pid, "stat"))
	// "pid (name) state parent ...", where the name may hold spaces and brackets.
	fields := strings.Fields(string(text[strings.LastIndex(string(text), ")")+1:]))
	if number-stateField >= len(fields) {
		return ""
	}
	return fields[number-stateField]
}

// A Tree has each process's parent, by their ids.
type Tree map[int]int

// ReadTree lists the running processes. A busy machine has thousands, so those
// in an earlier tree are not read again. One whose parent has ended keeps that
// parent, and so is not found below any running process.
func ReadTree(root fs.FS, earlier Tree) Tree {
	tree := Tree{}
	entries, _ := fs.ReadDir(root, "proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if parent, seen := earlier[pid]; seen {
			tree[pid] = parent
		} else if parent, err := strconv.Atoi(statField(root, pid, parentField)); err == nil {
			tree[pid] = parent
		}
	}
	return tree
}

// Descendants lists the processes below pid, the nearest first.
func (t Tree) Descendants(pid int) []int {
	children := map[int][]int{}
	for child, parent := range t {
		if child != pid { // an id that was reused while /proc was read could close a cycle
			children[parent] = append(children[parent], child)
		}
	}
	found := slices.Clone(children[pid])
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}
