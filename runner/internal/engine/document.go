package engine

import (
	"bufio"
	"encoding/json"
	"io"
	"os"

	tfjson "github.com/hashicorp/terraform-json"
)

// A document is the JSON of a plan as the engine wrote it. That has each value of the state four times,
// so it stays out of memory.
type document struct {
	text io.ReaderAt
	layout
	// changes, if set, take the place of its resource_changes.
	changes []*tfjson.ResourceChange
}

// A layout has offsets in the JSON of a plan.
type layout struct {
	// changesStart is right after the name "resource_changes", and changesEnd after its value. Both are 0 if it has none.
	changesStart, changesEnd int64
	end                      int64
}

// namelessFile returns one that no other program can open. It goes with the last reference to it, or with the process.
func namelessFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "plan-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

// HasJSON is false for a summary, and under [Session.DropsJSON].
func (d *Details) HasJSON() bool { return d.document.text != nil }

// WriteJSON writes the engine's own account of the plan, with its secrets, as one line.
func (d *Details) WriteJSON(to io.Writer) error {
	out := bufio.NewWriter(to)
	if err := d.document.write(out); err != nil {
		return err
	}
	_ = out.WriteByte('\n') // Flush reports the first error of any write
	return out.Flush()
}

// write leaves all but the changes as it is, with fields that the library does not know.
func (d document) write(out *bufio.Writer) error {
	copyPart := func(start, end int64) error {
		_, err := io.Copy(out, io.NewSectionReader(d.text, start, end-start))
		return err
	}
	if d.changes == nil {
		return copyPart(0, d.end)
	}
	separator := ":["
	if d.changesStart == 0 {
		d.changesStart, d.changesEnd, separator = d.end-1, d.end-1, `,"resource_changes":[`
	}
	if err := copyPart(0, d.changesStart); err != nil {
		return err
	}
	for _, change := range d.changes {
		text, err := json.Marshal(change)
		if err != nil {
			return err
		}
		_, _ = out.WriteString(separator) // as in WriteJSON
		_, _ = out.Write(text)
		separator = ","
	}
	_ = out.WriteByte(']')
	return copyPart(d.changesEnd, d.end)
}
