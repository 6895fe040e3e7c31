package state

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func TestReadersShareOneRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker, want, loads, finish := NewTracker(), &Snapshot{}, 0, make(chan struct{})
		for range 3 {
			go func() {
				got, err := tracker.Read(t.Context(), func() (*Snapshot, error) {
					loads++
					<-finish
					tracker.Publish(want)
					return want, nil
				})
				if got != want || err != nil {
					t.Errorf("got %v, %v", got, err)
				}
			}()
		}
		if synctest.Wait(); !tracker.Awaited() {
			t.Error("nobody is said to wait")
		}
		close(finish)
		if synctest.Wait(); loads != 1 {
			t.Errorf("it was read %d times", loads)
		}
	})
}

func TestAFailureHoldsForThePassUnlessItsReaderWasCancelled(t *testing.T) {
	tracker, loads, failure := NewTracker(), 0, errors.New("denied")
	read := func(cancelled bool, want int) {
		t.Helper()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		got, err := tracker.Read(ctx, func() (*Snapshot, error) {
			if loads++; cancelled {
				cancel()
			}
			return nil, failure
		})
		if got != nil || !errors.Is(err, failure) || loads != want || tracker.Known() != nil {
			t.Errorf("got %v, %v after %d reads, want the failure after %d", got, err, loads, want)
		}
	}
	read(true, 1)
	read(false, 2)
	read(false, 2)
	tracker.BeginPass()
	read(false, 3)
}

func TestAReaderDoesNotWaitForTheSiteOnceTheStateIsPublished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker, want := NewTracker(), &Snapshot{}
		if got, err := tracker.AwaitStateOrSite(t.Context()); got != nil || err != nil {
			t.Fatalf("got %v, %v in place of the free site", got, err)
		}
		var got *Snapshot
		go func() { got, _ = tracker.AwaitStateOrSite(t.Context()) }()
		synctest.Wait()
		tracker.Forget()
		synctest.Wait()
		tracker.Publish(want)
		if synctest.Wait(); got != want {
			t.Errorf("got %v", got)
		}
	})
}
