// Package terminal decides what happens when a program below an engine or a
// provider asks a question at /dev/tty: ssh for a passphrase, say.
//
// Engines and providers run outside the terminal's foreground process group, so
// that Ctrl-C reaches only stackrun, which passes on exactly one interrupt. But
// the kernel stops a background group as soon as one of its members reads from
// the terminal. So each group is started in one of two ways:
//
//   - Where nobody can answer, it has a session of its own. It then has no
//     terminal, and opening /dev/tty fails at once.
//   - Otherwise a [Lender] watches it. When it is stopped for asking, it is made
//     the foreground group and continued, as by a shell's fg. It stays so until
//     its work ends or the user presses Ctrl-C or Ctrl-Z, since nothing tells
//     when a program has asked its last question.
package terminal

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// device is the controlling terminal of the process that opens it.
const device = "/dev/tty"

// shellReaction is how long a shell is given to take the terminal from a job that has stopped.
const shellReaction = 300 * time.Millisecond

// Access says whether the programs in a process group may ask at the terminal.
// With the zero value they may not.
type Access struct {
	// Owner is stackrun's process group, which has the terminal otherwise.
	Owner int
	// BorrowerFile holds the id of the group that borrowed the terminal last. One of
	// a run's groups may take the terminal from another, but not from the user's shell.
	BorrowerFile string
}

// Allow gives access to this process's terminal. dir is a folder of the run's own.
func Allow(dir string) Access {
	return Access{Owner: syscall.Getpgrp(), BorrowerFile: filepath.Join(dir, "terminal-borrower")}
}

// NewGroup returns the attributes that start a program as the leader of a process group with this access.
func (a Access) NewGroup() *syscall.SysProcAttr {
	// Only where there is a terminal to get away from: Linux may also schedule each session apart.
	detach := a.Owner == 0 && hasTerminal()
	return &syscall.SysProcAttr{Setsid: detach, Setpgid: !detach}
}

func hasTerminal() bool {
	tty, err := os.Open(device)
	return err == nil && tty.Close() == nil
}

// A Lender gives the terminal to one process group when that asks. A nil one does nothing.
type Lender struct {
	Access
	group int
	tty   *os.File
	// Closing watching ends the sentinel, whose input it is.
	watching, sentinelInput *os.File
	closed, interrupted     atomic.Bool
	done                    chan struct{}
}

// Watch lends the terminal to a group that was started by [Access.NewGroup], whenever
// that asks. It returns nil without access, or without a terminal.
func (a Access) Watch(group int) *Lender {
	if a.Owner == 0 {
		return nil
	}
	tty, err := os.Open(device)
	if err != nil {
		return nil
	}
	l := &Lender{Access: a, group: group, tty: tty, done: make(chan struct{})}
	if l.sentinelInput, l.watching, err = os.Pipe(); err != nil {
		tty.Close()
		return nil
	}
	go func() {
		defer close(l.done)
		for l.watch() {
			l.passOnInterrupt()
		}
	}()
	return l
}

// Interrupted says whether the group has had a Ctrl-C straight from the terminal.
func (l *Lender) Interrupted() bool { return l != nil && l.interrupted.Load() }

// Close returns the terminal to stackrun, if the group has it.
func (l *Lender) Close() {
	if l == nil {
		return
	}
	l.closed.Store(true)
	l.watching.Close()
	<-l.done
	l.takeBack()
	l.sentinelInput.Close()
	l.tty.Close()
}

// watch puts a sentinel into the group: an idle shell, whose stops and end show its
// parent which signals the group gets. It returns when the sentinel has ended.
func (l *Lender) watch() (interrupted bool) {
	sentinel := exec.Command("/bin/sh", "-c", "read line")
	sentinel.Dir, sentinel.Env, sentinel.Stdin = "/", []string{}, l.sentinelInput
	sentinel.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: l.group}
	if sentinel.Start() != nil { // the group has ended already
		return false
	}
	defer sentinel.Process.Release() //nolint:errcheck // Wait4 has reaped it.
	for {
		// The first time, this has a program that asked before the sentinel was there ask again.
		_ = syscall.Kill(-l.group, syscall.SIGCONT)
		var status syscall.WaitStatus
		_, err := syscall.Wait4(sentinel.Process.Pid, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil || !status.Stopped():
			return status.Signaled() && status.Signal() == syscall.SIGINT
		case status.StopSignal() == syscall.SIGTTIN || status.StopSignal() == syscall.SIGTTOU:
			l.lend()
		case status.StopSignal() == syscall.SIGTSTP && l.takeBack():
			_ = syscall.Kill(-l.Owner, syscall.SIGTSTP)
			time.Sleep(shellReaction) // or the program would ask again while the terminal still seems stackrun's
		}
	}
}

// passOnInterrupt gives stackrun a Ctrl-C that went to the group. The terminal
// goes back first, since a second Ctrl-C would make an engine quit without saving.
func (l *Lender) passOnInterrupt() {
	if l.foreground() == l.group {
		l.interrupted.Store(true)
		l.takeBack()
		_ = syscall.Kill(-l.Owner, syscall.SIGINT)
	}
}

func (l *Lender) lend() {
	borrower, _ := os.ReadFile(l.BorrowerFile)
	holder := l.foreground()
	if !l.closed.Load() && (holder == l.Owner || strconv.Itoa(holder) == string(borrower)) {
		_ = os.WriteFile(l.BorrowerFile, []byte(strconv.Itoa(l.group)), 0o600) // without it, another group has to wait for this one
		l.setForeground(l.group)
		return
	}
	// stackrun is a background job. The program asks again each time that it is continued.
	time.Sleep(shellReaction)
}

// takeBack says whether the group had the terminal.
func (l *Lender) takeBack() bool {
	lent := l.foreground() == l.group
	if lent {
		l.setForeground(l.Owner)
	}
	return lent
}

// foreground returns 0 once the terminal has hung up.
func (l *Lender) foreground() int {
	group, _ := unix.IoctlGetInt(int(l.tty.Fd()), unix.TIOCGPGRP)
	return group
}

// setForeground leaves the call to a child. A background process may make it only with
// SIGTTOU blocked, which Go offers nowhere else than between its fork and its exec.
func (l *Lender) setForeground(group int) {
	child := exec.Command("/bin/sh", "-c", ":")
	child.Dir, child.Env = "/", []string{}
	child.SysProcAttr = &syscall.SysProcAttr{Foreground: true, Pgid: group, Ctty: int(l.tty.Fd())}
	_ = child.Run() // it fails if the group or the terminal has gone
}
