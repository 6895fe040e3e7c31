package proxy

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
)

// childAttributes give a provider a group of its own, and end it if the host is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// peerOf returns the environment and the folder of the process at the other end of a Unix socket.
func peerOf(socket net.Conn) (env []string, dir string, err error) {
	raw, err := socket.(*net.UnixConn).SyscallConn()
	if err != nil {
		return nil, "", err
	}
	var peer *syscall.Ucred
	controlErr := raw.Control(func(fd uintptr) {
		peer, err = syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	})
	if err := errors.Join(controlErr, err); err != nil {
		return nil, "", err
	}
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", peer.Pid))
	return strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00"), fmt.Sprintf("/proc/%d/cwd", peer.Pid), err
}
