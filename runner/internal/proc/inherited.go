package proc

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Attributes are what a process hands down to its children, apart from its
// environment and its working directory. The keys are fit for a message.
type Attributes map[string]string

// statusAttributes names the lines of /proc/PID/status that children inherit.
var statusAttributes = map[string]string{
	"Umask": "umask", "Uid": "user", "Gid": "groups", "Groups": "groups",
	"CapInh": "capabilities", "CapEff": "capabilities", "CapBnd": "capabilities", "CapAmb": "capabilities",
	"NoNewPrivs": "sandbox", "Seccomp": "sandbox", "Seccomp_filters": "sandbox", "TracerPid": "tracer",
	"Cpus_allowed": "CPU affinity", "Mems_allowed": "memory nodes",
}

// fileAttributes names the files of /proc/PID that count as a whole. A kernel may lack any of them.
var fileAttributes = map[string]string{
	"cgroup": "cgroup", "attr/current": "security label", "oom_score_adj": "out-of-memory score", "personality": "personality",
}

// Inherited reads the attributes of a Go program. It fails for another user's.
func Inherited(root fs.FS, pid int) (Attributes, error) {
	var fault error
	note := func(text string, err error) string {
		if fault == nil {
			fault = err
		}
		return text
	}
	read := func(name string) string {
		text, err := fs.ReadFile(root, File(pid, name))
		return note(string(text), err)
	}
	a := Attributes{
		"root folder":          note(fs.ReadLink(root, File(pid, "root"))),
		"limits":               limits(read("limits")),
		"open files":           note(inheritedFiles(root, pid)),
		"priority":             statField(root, pid, niceField) + " " + statField(root, pid, policyField),
		"controlling terminal": statField(root, pid, terminalField),
	}
	for line := range strings.Lines(read("status")) {
		if name, _, _ := strings.Cut(line, ":"); statusAttributes[name] != "" {
			a[statusAttributes[name]] += line
		}
	}
	for name, attribute := range fileAttributes {
		text, _ := fs.ReadFile(root, File(pid, name))
		a[attribute] = string(text)
	}
	namespaces, err := fs.ReadDir(root, File(pid, "ns"))
	for _, namespace := range namespaces {
		id, _ := fs.ReadLink(root, File(pid, "ns/"+namespace.Name())) // one that is made for children may have no link yet
		a["namespaces"] += id
	}
	note("", err)
	if fault == nil && a["umask"] == "" {
		fault = fmt.Errorf("/%s has no umask", File(pid, "status"))
	}
	return a, fault
}

// limits leaves out the soft limit of open files, which a Go program raises for itself as it starts.
func limits(text string) string {
	var words []string
	for line := range strings.Lines(text) {
		if rest, isFiles := strings.CutPrefix(line, "Max open files"); isFiles {
			_, line, _ = strings.Cut(strings.TrimSpace(rest), " ")
		}
		words = append(words, strings.Fields(line)...)
	}
	return strings.Join(words, " ")
}

// inheritedFiles lists the descriptors above stderr that stay open across an exec.
// Go opens none of its own that way.
func inheritedFiles(root fs.FS, pid int) (string, error) {
	entries, err := fs.ReadDir(root, File(pid, "fd"))
	var files []string
	for _, entry := range entries {
		if number, _ := strconv.Atoi(entry.Name()); number <= syscall.Stderr {
			continue
		}
		info, _ := fs.ReadFile(root, File(pid, "fdinfo/"+entry.Name())) // it may just have been closed
		_, rest, _ := strings.Cut(string(info), "flags:")
		var flags int
		if _, err := fmt.Sscanf(rest, "%o", &flags); err == nil && flags&syscall.O_CLOEXEC == 0 {
			target, _ := fs.ReadLink(root, File(pid, "fd/"+entry.Name()))
			files = append(files, entry.Name()+" "+target)
		}
	}
	return strings.Join(files, "\n"), err
}

// Differences names the attributes in which other differs, sorted.
func (a Attributes) Differences(other Attributes) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(name string) bool { return a[name] == other[name] })
}
