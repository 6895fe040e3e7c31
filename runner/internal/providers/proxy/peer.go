package proxy

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
)

// adoptEnvironment gives the providers the environment that the engine really
// has: a wrapper around it may have added credentials.
func (e *endpoint) adoptEnvironment(socket net.Conn) error {
	env, dir, err := peerOf(socket)
	if err != nil {
		return fmt.Errorf("its environment cannot be read: %w", err)
	}
	if lookup(env, ReattachVariable) == "" {
		return errors.New("its environment cannot be read")
	}
	expected, expectedErr := os.Stat(e.launch.Dir)
	actual, actualErr := os.Stat(dir)
	if expectedErr != nil || actualErr != nil || !os.SameFile(expected, actual) {
		return errors.New("it changes the folder")
	}
	// These decided which packages were verified, and that the proxy could serve at all.
	for _, name := range []string{"TF_DATA_DIR", "TF_CLI_CONFIG_FILE", "HOME", "TF_LOG", "TF_LOG_PROVIDER"} {
		if lookup(env, name) != lookup(e.launch.Env, name) {
			return fmt.Errorf("it changes %s", name)
		}
	}
	e.launch.Env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, ReattachVariable+"=") })
	slices.Sort(e.launch.Env)
	return nil
}

func lookup(env []string, name string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
