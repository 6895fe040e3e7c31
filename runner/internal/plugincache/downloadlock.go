package plugincache

import (
	"context"
	"os"
	"time"

	"github.com/gofrs/flock"
)

const (
	lockRetry = 20 * time.Millisecond
	// selectionLife is how long the same constraints are expected to select the same version.
	selectionLife = 15 * time.Minute
)

// A downloadLock lets one init download a provider while the others wait, and then find it in the store.
type downloadLock struct {
	lock *flock.Flock
	// mark is touched when an init with the same demands has succeeded.
	mark string
}

func (s store) downloadLock(address, constraints string, locked selection) downloadLock {
	return downloadLock{flock.New(s.file("lock", address)), s.file("done", address, constraints, locked.version, s.downloadKey(locked.hashes))}
}

func (t downloadLock) doneLately() bool {
	info, err := os.Stat(t.mark)
	return err == nil && time.Since(info.ModTime()) < selectionLife
}

// await returns with the lock, or without it as soon as settled says that no download is needed.
func (t downloadLock) await(ctx context.Context, settled func() bool) (held bool, err error) {
	for !settled() {
		if held, err = t.lock.TryLock(); err != nil {
			return false, nil // a file system without locks costs downloads, and no more
		} else if held && settled() {
			return false, t.lock.Close()
		} else if held {
			return true, nil
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(lockRetry):
		}
	}
	return false, nil
}

func (t downloadLock) end(ok bool) {
	if ok {
		_ = os.WriteFile(t.mark, nil, 0o644) // without it, the next init takes the lock too
	}
	t.lock.Close()
}
