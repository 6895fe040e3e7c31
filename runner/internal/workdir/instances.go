package workdir

// A file that changes during a run is taken for the user's, and is not put back. But the instances of a folder
// write the same files, also from runs side by side. So each notes in the folder how it has left them.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

func (d *Dir) writeMark(path string) (file, text string) {
	now, _ := lstat(path) // one that is gone has the zero stamp
	return filepath.Join(d.unit, ownPrefix, "written", pathHash(path)), fmt.Sprint(now)
}

// noteWritten notes that an instance has left the user's files among paths as they are now.
func (d *Dir) noteWritten(paths []string) (err error) {
	if d.instance == "" {
		return nil
	}
	for _, path := range d.usersAmong(paths) {
		file, text := d.writeMark(path)
		err = errors.Join(err, saveFile(file, []byte(text)))
	}
	return err
}

// writtenByInstance reports whether a file is as an instance of the folder has left it.
func (d *Dir) writtenByInstance(path string) bool {
	file, text := d.writeMark(path)
	noted, _ := os.ReadFile(file) // most have none
	return d.instance != "" && string(noted) == text
}
