package journal

import (
	"context"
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
