package journal

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Home returns the unitDir that this package's functions take: the unit's folder, or for
// an instance, which shares that with others, a private one within it.
func Home(dir, instance string) string {
	if instance == "" {
		return dir
	}
	return filepath.Join(dir, folderName, "@"+instance)
}

// TakeTurn keeps the other instances of a folder, in any run, from the work of that name until end is called.
func TakeTurn(ctx context.Context, dir, work string, waiting func()) (end func(), err error) {
	if err := MakeIgnored(filepath.Join(dir, folderName)); err != nil {
		return nil, err
	}
	file := flock.New(filepath.Join(dir, folderName, work+".lock"))
	return func() { file.Close() }, await(ctx, file.TryLock, waiting)
}

// Join counts the caller, until it calls leave, among the instances of a folder that do the work of
// that name. Whenever one comes or goes, its changed is told whether any other is at work.
func Join(ctx context.Context, dir, work string, changed func(others bool)) (leave func(), err error) {
	member := flock.New(filepath.Join(dir, folderName, work+".lock"))
	atTheDoor := func(ctx context.Context, then func() error) error {
		end, err := TakeTurn(ctx, dir, work+"-door", func() {})
		if err != nil {
			return err
		}
		defer end()
		_ = member.Unlock() // it fails only for one that is not held
		alone, err := member.TryLock()
		changed(!alone)
		return errors.Join(err, member.Unlock(), then())
	}
	leave = func() { _ = atTheDoor(context.WithoutCancel(ctx), member.Close) } // the end of the process releases it too
	return leave, atTheDoor(ctx, member.RLock)
}
