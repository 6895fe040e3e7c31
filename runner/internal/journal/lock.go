package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// A Holder is a run that has, or last had, a unit's lock.
type Holder struct {
	Run     string    `json:"run"`
	Command string    `json:"command"`
	User    string    `json:"user"`
	PID     int       `json:"pid"`
	Since   time.Time `json:"since"`
	// Family is the run itself or, if a hook has called it, the outermost run.
	Family string `json:"family,omitempty"`
	// Lent is set while the holder waits for a hook.
	Lent *Loan `json:"lent,omitempty"`
}

// A Loan lets the runs of a family work on a unit while its holder waits for a hook.
type Loan struct {
	// Hooks names those that are running.
	Hooks []string `json:"hooks"`
	// Dir is the working directory, which the borrower must leave as it is, and Digest
	// that of its files. Both are empty before the holder has prepared it.
	Dir    string `json:"dir,omitempty"`
	Digest string `json:"digest,omitempty"`
}

func (h Holder) String() string {
	if h.PID == 0 {
		return "another run"
	}
	return fmt.Sprintf("`stackrun %s` by %s (pid %d, since %s)", h.Command, h.User, h.PID, h.Since.Local().Format(time.TimeOnly))
}

const lockRetry = 50 * time.Millisecond

// EngineLock is the file that a unit's supervisors hold, shared, for as long as
// their engines live.
func EngineLock(unitDir string) string { return filepath.Join(unitDir, folderName, "engine.lock") }

// A UnitLock keeps other runs from a unit. The system releases the lock of a run that
// dies, so it cannot go stale.
//
// The holder has run.lock. A run that borrows the unit from it has run.1.lock, which keeps other
// borrowers out and the holder from going on; one that borrows from that has run.2.lock, and so on.
type UnitLock struct {
	// Previous is the run that had the unit last.
	Previous Holder
	// Borrowed is set if the unit is lent to this run.
	Borrowed *Loan

	unitDir string
	depth   int
	self    Holder
	file    *flock.Flock
}

// LockUnit takes a unit for one run. If it has to wait, it first calls waiting with whom for.
func LockUnit(ctx context.Context, unitDir string, self Holder, waiting func(whom string)) (*UnitLock, error) {
	if err := MakeIgnored(filepath.Join(unitDir, folderName)); err != nil {
		return nil, err
	}
	self.PID, self.Family = os.Getpid(), cmp.Or(self.Family, self.Run)
	l := &UnitLock{unitDir: unitDir, self: self}
	if err := await(ctx, l.try, func() { waiting(l.holder(0).String()) }); err != nil {
		return nil, err
	}
	var err error
	if l.Borrowed == nil { // an engine outlives a killed run while it saves its state
		engines := flock.New(EngineLock(unitDir))
		err = await(ctx, engines.TryLock, func() { waiting("the engine left by " + l.holder(0).String()) })
		engines.Close()
	}
	if err == nil {
		l.Previous, l.self.Since = l.holder(l.depth), time.Now()
		err = l.write()
	}
	if err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

// await tries until it succeeds, and calls waiting if the first try does not.
func await(ctx context.Context, try func() (bool, error), waiting func()) error {
	for first := true; ; first = false {
		if done, err := try(); done || err != nil {
			return err
		}
		if first {
			waiting()
		}
		select {
		case <-time.After(lockRetry):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// try takes the unit if it is free, or lent by the innermost holder of this run's family.
func (l *UnitLock) try() (bool, error) {
	for l.depth = 0; ; l.depth++ {
		l.file = flock.New(l.path(l.depth))
		locked, err := l.file.TryLock()
		switch {
		case err != nil || locked && l.depth == 0:
			return locked, err
		case locked:
			// The loan is read only now: the lender ends it before it waits for this file.
			if lender := l.holder(l.depth - 1); lender.Lent != nil && lender.Family == l.self.Family {
				l.Borrowed = lender.Lent
				return true, nil
			}
			return false, l.file.Close()
		case l.self.Family == l.self.Run || l.holder(l.depth).Family != l.self.Family:
			return false, nil
		}
	}
}

func (l *UnitLock) path(depth int) string {
	name := "run.lock"
	if depth > 0 {
		name = fmt.Sprintf("run.%d.lock", depth)
	}
	return filepath.Join(l.unitDir, folderName, name)
}

func (l *UnitLock) holder(depth int) (holder Holder) {
	data, _ := os.ReadFile(l.path(depth))
	_ = json.Unmarshal(data, &holder) // it is empty at first, and while it is being written
	return holder
}

func (l *UnitLock) write() error {
	data, _ := json.Marshal(l.self) // strings, a number and the time cannot fail
	return os.WriteFile(l.path(l.depth), data, 0o600)
}

// Family names the runs that may borrow the unit.
func (l *UnitLock) Family() string { return l.self.Family }

// Lend lets the family borrow the unit until [UnitLock.Reclaim].
func (l *UnitLock) Lend(loan Loan) error {
	if l.Borrowed != nil {
		loan.Hooks = slices.Concat(l.Borrowed.Hooks, loan.Hooks)
	}
	l.self.Lent = &loan
	return l.write()
}

// Reclaim ends the loan, and waits for a borrower that is still at work, unless ctx ends.
func (l *UnitLock) Reclaim(ctx context.Context) {
	l.self.Lent = nil
	_ = l.write() // one that fails leaves the file empty, which lends nothing
	if _, err := os.Stat(l.path(l.depth + 1)); err == nil {
		borrower := flock.New(l.path(l.depth + 1))
		_ = await(ctx, borrower.TryLock, func() {}) // the caller sees the end of ctx
		borrower.Close()
	}
}

// Release lets the next run have the unit.
func (l *UnitLock) Release() { l.file.Close() }
