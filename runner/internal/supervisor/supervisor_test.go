package supervisor_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/stackrun/stackrun/runner/internal/supervisor"
)

func shell(t *testing.T, script string) supervisor.Job {
	return supervisor.Job{Program: "/bin/sh", Flags: []string{"-c", script}, Env: []string{"PATH=" + os.Getenv("PATH"), "GIVEN=yes"}, Private: t.TempDir()}
}

// started returns once the job has printed its first line.
func started(t *testing.T, cmd *exec.Cmd) *bufio.Scanner {
	t.Helper()
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	lines := bufio.NewScanner(out)
	if err != nil || !lines.Scan() {
		t.Fatal("the job did not start: ", err)
	}
	return lines
}

func TestTheProgramGetsItsOwnEnvironmentAndExitCode(t *testing.T) {
	cmd := shell(t, "env; exit 7").Command(t.Context(), t.TempDir())
	out, _ := cmd.Output()
	if cmd.ProcessState.ExitCode() != 7 || !strings.Contains(string(out), "GIVEN=yes") || strings.Contains(string(out), "STACKRUN") {
		t.Errorf("exit code %d with\n%s", cmd.ProcessState.ExitCode(), out)
	}
}

func TestItsOwnFaultIsNeverTakenForChanges(t *testing.T) {
	job := shell(t, "")
	job.Program = "/no/such/program"
	cmd := job.Command(t.Context(), t.TempDir())
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), job.Program) {
		t.Errorf("exit code %d with %s", cmd.ProcessState.ExitCode(), out)
	}
}

func TestOnlyOneInterruptIsPassedOnUntilForced(t *testing.T) {
	job := shell(t, `trap 'echo interrupted' INT; echo ready; while :; do sleep 0.02; done`)
	cmd := job.Command(context.Background(), t.TempDir())
	lines := started(t, cmd)
	for i, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		if i == 0 && (!lines.Scan() || lines.Text() != "interrupted") {
			t.Fatalf("got %q", lines.Text())
		}
	}
	if err := supervisor.Force(job.Private); err != nil {
		t.Fatal(err)
	}
	if lines.Scan() {
		t.Errorf("then it printed %q", lines.Text())
	}
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 128+int(syscall.SIGKILL) {
		t.Errorf("exit code %d", cmd.ProcessState.ExitCode())
	}
}

func TestTheProgramOutlivesItsReader(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	defer writer.Close()
	cmd := shell(t, "seq 100000; sleep 0.1; seq 100000").Command(t.Context(), t.TempDir())
	cmd.Stdout = writer
	if err := cmd.Run(); err != nil {
		t.Error(err)
	}
}

func TestOutputThatCannotBeWrittenIsAnError(t *testing.T) {
	readOnly, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer readOnly.Close()
	var stderr strings.Builder
	cmd := shell(t, "echo state").Command(t.Context(), t.TempDir())
	cmd.Stdout, cmd.Stderr = readOnly, &stderr
	if _ = cmd.Run(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), "is lost") {
		t.Errorf("exit code %d with %q", cmd.ProcessState.ExitCode(), &stderr)
	}
}

func TestOutputNeedsNoRoomInAFile(t *testing.T) {
	out, err := shell(t, "ulimit -f 0; seq 200000").Command(t.Context(), t.TempDir()).Output()
	if err != nil || strings.Count(string(out), "\n") != 200000 {
		t.Errorf("got %d bytes, %v", len(out), err)
	}
}

func TestTheProgramDoesNotWaitForASlowReader(t *testing.T) {
	dir := t.TempDir()
	cmd := shell(t, "seq 200000; touch done").Command(t.Context(), dir)
	lines := started(t, cmd)
	awaitFile(t, dir, "done")
	if got := rest(lines); len(got) != 199999 || cmd.Wait() != nil {
		t.Errorf("got %d more lines", len(got))
	}
}

func TestAChildInTheBackgroundStays(t *testing.T) {
	dir := t.TempDir()
	job := shell(t, "("+untilReleased+"; seq 200000 && touch done) & echo started")
	job.Lock = filepath.Join(dir, "lock")
	if out, err := job.Command(t.Context(), dir).CombinedOutput(); err != nil || string(out) != "started\n" || held(t, job.Lock) {
		t.Errorf("got %q, %v, and held is %v", out, err, held(t, job.Lock))
	}
	release(t, dir)
	awaitFile(t, dir, "done")
}

// engine stops as one does: it takes its time, prints much, and must get only one interrupt.
const engine = `trap 'echo interrupted >&2; touch interrupted' INT; echo ready; ` + untilReleased + `; seq 200000 && echo saved && touch saved`

const untilReleased = `until [ -e released ]; do sleep 0.02; done`

func TestAKilledSupervisorsProgramIsInterruptedOnceAndWaitedFor(t *testing.T) {
	for _, interruptedBefore := range []bool{false, true} {
		dir := t.TempDir()
		job := shell(t, engine)
		job.Lock, job.MergeOutput = filepath.Join(dir, "lock"), true
		cmd := job.Command(context.Background(), dir)
		lines := started(t, cmd)
		if interruptedBefore {
			_ = cmd.Process.Signal(syscall.SIGTERM)
		} else {
			time.Sleep(200 * time.Millisecond) // until the guard knows of the program
			_ = cmd.Process.Kill()
		}
		if !lines.Scan() || lines.Text() != "interrupted" {
			t.Fatalf("got %q", lines.Text())
		}
		_ = cmd.Process.Kill()
		time.Sleep(200 * time.Millisecond) // for a second interrupt to show
		if !held(t, job.Lock) {
			t.Error("the lock is free while the program runs")
		}
		release(t, dir)
		if got := rest(lines); len(got) != 200001 || got[200000] != "saved" {
			t.Errorf("then it printed %d lines", len(got))
		}
		_ = cmd.Wait()
		await(t, "the lock's release", func() bool { return !held(t, job.Lock) })
	}
}

func TestTheProgramOutlivesBothSupervisorAndReader(t *testing.T) {
	dir := t.TempDir()
	cmd := shell(t, engine).Command(context.Background(), dir)
	started(t, cmd)
	_ = cmd.Process.Kill()
	_ = cmd.Wait() // which closes the pipe
	release(t, dir)
	awaitFile(t, dir, "saved")
}

func TestAnEngineBehindAWrapperSavesItsState(t *testing.T) {
	dir := t.TempDir()
	job := shell(t, `echo $$; sh -c "$ENGINE"; exit`)
	job.Env = append(job.Env, "ENGINE="+engine)
	cmd := job.Command(context.Background(), dir)
	lines := started(t, cmd)
	wrapper, _ := strconv.Atoi(lines.Text())
	if !lines.Scan() || wrapper <= 0 || syscall.Kill(wrapper, syscall.SIGKILL) != nil {
		t.Fatalf("got %d and %q", wrapper, lines.Text())
	}
	awaitFile(t, dir, "interrupted")
	release(t, dir)
	if got := rest(lines); !slices.Contains(got, "saved") || cmd.Wait() == nil {
		t.Errorf("then it printed %d lines", len(got))
	}
}

func TestAWrappedEngineOutlivesSupervisorAndWrapper(t *testing.T) {
	dir := t.TempDir()
	job := shell(t, `trap exit INT; sh -c "$ENGINE" & wait`)
	job.Env = append(job.Env, "ENGINE="+engine)
	job.Lock = filepath.Join(dir, "lock")
	cmd := job.Command(context.Background(), dir)
	lines := started(t, cmd)
	time.Sleep(200 * time.Millisecond) // until the guard knows of the program
	_ = cmd.Process.Kill()
	time.Sleep(500 * time.Millisecond) // for a kill to show
	if !held(t, job.Lock) {
		t.Error("the lock is free while the engine runs")
	}
	release(t, dir)
	if got := rest(lines); !slices.Contains(got, "saved") {
		t.Errorf("then it printed %d lines", len(got))
	}
	_ = cmd.Wait()
}

func TestAnInterruptPassesAWrapperThatKeepsIt(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the engine is found through /proc")
	}
	dir := t.TempDir()
	job := shell(t, `trap : INT; cp /bin/sh tofu && ./tofu -c "$ENGINE" | cat; echo tidied`)
	job.Env = append(job.Env, "ENGINE="+engine)
	cmd := job.Command(context.Background(), dir)
	lines := started(t, cmd)
	_ = cmd.Process.Signal(syscall.SIGTERM)
	awaitFile(t, dir, "interrupted")
	release(t, dir)
	if got := rest(lines); !slices.Contains(got, "saved") || !slices.Contains(got, "tidied") {
		t.Errorf("then it printed %d lines", len(got))
	}
	_ = cmd.Wait()
}

func TestAProgramInTheTerminalStaysInTheForegroundGroup(t *testing.T) {
	job := shell(t, `trap 'echo interrupted; exit' INT; read -r answer; echo "$answer"; `+untilReleased)
	job.Terminal, job.SignalGroup = true, true
	job.Flags[1] = "echo $$; " + job.Flags[1]
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cmd := job.Command(ctx, t.TempDir())
	cmd.Stdin = strings.NewReader("42\n")
	lines := started(t, cmd)
	pid, _ := strconv.Atoi(lines.Text())
	if group, _ := syscall.Getpgid(pid); group != syscall.Getpgrp() || !lines.Scan() || lines.Text() != "42" {
		t.Errorf("it is in group %d, and printed %q", group, lines.Text())
	}
	cancel()
	if got := rest(lines); !slices.Equal(got, []string{"interrupted"}) {
		t.Errorf("then it printed %q", got)
	}
	_ = cmd.Wait()
}

func rest(lines *bufio.Scanner) (all []string) {
	for lines.Scan() {
		all = append(all, lines.Text())
	}
	return all
}

func release(t *testing.T, dir string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, "released"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
}

func held(t *testing.T, path string) bool {
	t.Helper()
	lock := flock.New(path)
	defer lock.Close()
	taken, err := lock.TryLock()
	if err != nil {
		t.Fatal(err)
	}
	return !taken
}

func await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s never came", what)
		}
	}
}

func awaitFile(t *testing.T, dir, name string) {
	t.Helper()
	await(t, "the file "+name, func() bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}
