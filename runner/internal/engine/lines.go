package engine

import (
	"bytes"
	"sync"
)

// longestLine bounds the memory that one line takes; a longer one is handed over in parts.
// A line may be a whole document of JSON, or hold the only copy of a state.
const longestLine = 1 << 30

// A LineWriter hands what is written to it to a function, a line at a time.
// It never fails: a writer that did would make the engine hang.
type LineWriter struct {
	mu      sync.Mutex
	line    func(string)
	partial []byte
}

// NewLineWriter returns a writer that calls line without the line's ending.
func NewLineWriter(line func(string)) *LineWriter { return &LineWriter{line: line} }

func (w *LineWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for piece := range bytes.Lines(p) {
		w.partial = append(w.partial, piece...)
		if bytes.HasSuffix(piece, []byte("\n")) || len(w.partial) > longestLine {
			w.Flush()
		}
	}
	return len(p), nil
}

// Flush hands over a last line that has no ending.
func (w *LineWriter) Flush() {
	if len(w.partial) > 0 {
		w.line(string(bytes.TrimRight(w.partial, "\r\n")))
		w.partial = w.partial[:0]
	}
}
