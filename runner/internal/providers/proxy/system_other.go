//go:build !linux

package proxy

import (
	"errors"
	"net"
	"syscall"
)

func childAttributes() *syscall.SysProcAttr { return nil }

func peerProcess(net.Conn) (int, error) { return 0, errors.ErrUnsupported }
