// Stackrun runs many Terraform or OpenTofu root modules as one system.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/stackrun/stackrun/cmd/internal/cli"
)

func main() {
	abortOnCrash()
	defer failOnPanic()
	// Parsing makes much garbage beside little live data, so the collector would run all the
	// time. Memory that is never touched costs nothing, and spaces the collections out.
	headroom := make([]byte, 32<<20)
	code := cli.Main(os.Args[1:])
	runtime.KeepAlive(headroom)
	os.Exit(code)
}

// abortOnCrash makes a crash in any goroutine end with SIGABRT. Go would exit 2,
// which means "has changes". There is no core file, which would hold secrets.
func abortOnCrash() {
	debug.SetTraceback("crash")
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_CORE, &limit) == nil {
		limit.Cur = 0
		_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &limit) // to lower a limit cannot fail
	}
}

// failOnPanic words the crashes that can be caught.
func failOnPanic() {
	if fault := recover(); fault != nil {
		fmt.Fprintf(os.Stderr, "stackrun crashed: %v\n\n%s", fault, debug.Stack())
		os.Exit(1)
	}
}
