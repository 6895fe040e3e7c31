//go:build !linux

package proxy

import "syscall"

// childAttributes give a provider a group of its own.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
