package supervisor

import (
	"os"
	"os/exec"
	"syscall"
	"time"
)

// runSequel starts the job's Sequel, if it has one, and waits for it. No interrupt stops it, but [Force] does.
// Its outcome is not told: a stackrun that is still there has to check it.
func (j Job) runSequel() {
	env := listFromEnviron(sequelVariable)
	self, err := os.Executable()
	if len(env) == 0 || err != nil || j.isForced() {
		return
	}
	cmd := exec.Command(self)
	cmd.Env, cmd.SysProcAttr = env, &syscall.SysProcAttr{Setpgid: true}
	if cmd.Start() != nil {
		return
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for ticks := time.Tick(tick); ; {
		select {
		case <-ended:
			return
		case <-ticks:
			if j.isForced() {
				_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have just ended
			}
		}
	}
}

func (j Job) isForced() bool {
	_, err := os.Stat(forceFile(j.Private))
	return err == nil
}
