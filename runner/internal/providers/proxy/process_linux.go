package proxy

import "syscall"

// childAttributes give a provider a group of its own, and end it if the host is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
