package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/runner/internal/proc"
)

// wrappedEnvironment returns the environment of the engine at the other end of socket, to
// which a wrapper may have added credentials. Variables are all that the host can pass on
// to a provider, so it is an error if the engine differs from the host in anything else.
func wrappedEnvironment(socket net.Conn, expected Launch) ([]string, error) {
	pid, err := peerProcess(socket)
	if err != nil {
		return nil, fmt.Errorf("what it sets up cannot be read: %w", err)
	}
	environ, environErr := fs.ReadFile(proc.Root, proc.File(pid, "environ"))
	engine, engineErr := proc.Inherited(proc.Root, pid)
	host, hostErr := proc.Inherited(proc.Root, os.Getpid())
	if err := cmp.Or(environErr, engineErr, hostErr); err != nil {
		return nil, fmt.Errorf("what it sets up cannot be read: %w", err)
	}
	env := strings.Split(strings.TrimSuffix(string(environ), "\x00"), "\x00")
	if lookup(env, ReattachVariable) == "" {
		return nil, errors.New("the engine's environment cannot be read")
	}

	changed := host.Differences(engine)
	if !isWorkingDirectory(expected.Dir, pid) {
		changed = append(changed, "folder")
	}
	// An engine's providers share its stdin. Node.js gives every child a socket there, which is no input.
	if stdin, _ := fs.ReadLink(proc.Root, proc.File(pid, "fd/0")); stdin != os.DevNull && !strings.HasPrefix(stdin, "socket:") {
		changed = append(changed, "standard input")
	}
	// These decided which packages were verified, and that the proxy could serve at all.
	for _, name := range append([]string{"TF_DATA_DIR", "TF_CLI_CONFIG_FILE", "HOME"}, LogVariables...) {
		if lookup(env, name) != lookup(expected.Env, name) {
			changed = append(changed, name)
		}
	}
	if len(changed) > 0 {
		return nil, fmt.Errorf("it changes the engine's %s", strings.Join(changed, ", "))
	}
	env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, ReattachVariable+"=") })
	slices.Sort(env)
	return env, nil
}

func isWorkingDirectory(dir string, pid int) bool {
	expected, expectedErr := os.Stat(dir)
	actual, actualErr := fs.Stat(proc.Root, proc.File(pid, "cwd"))
	return expectedErr == nil && actualErr == nil && os.SameFile(expected, actual)
}

func lookup(env []string, name string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
