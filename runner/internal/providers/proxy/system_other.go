//go:build !linux

package proxy

import (
	"errors"
	"net"
	"syscall"
)

// childAttributes give a provider a group of its own.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func peerOf(net.Conn) (env []string, dir string, err error) { return nil, "", errors.ErrUnsupported }
