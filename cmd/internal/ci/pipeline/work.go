package pipeline

import (
	"bytes"
	"compress/zlib"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/stackrun/stackrun/runner"
)

const (
	workVersion = 1
	// maxWorkBytes bounds what the work of a wave may unpack to.
	maxWorkBytes = 64 << 20
)

// A Step is one command of a job.
type Step struct {
	// Units has each after those that it waits for.
	Units []string `json:"units"`
	// RemovedSince, if set, is a commit that had the units, and they are destroyed.
	RemovedSince string `json:"removed_since,omitempty"`
	// RenamedSince is as in [Rollout].
	RenamedSince []string `json:"renamed_since,omitempty"`
	// Reviewed is all that the step may destroy or replace, unless it is Unguarded.
	Reviewed  map[string][]runner.Change `json:"reviewed,omitempty"`
	Unguarded bool                       `json:"unguarded,omitempty"`
}

// work is what `ci select` hands to the jobs of a wave.
type work struct {
	Version int      `json:"version"`
	Jobs    [][]Step `json:"jobs"`
}

func (r Rollout) applySteps(units []string) []Step {
	return r.steps(Step{RenamedSince: r.RenamedSince}, units)
}

func (r Rollout) removalSteps() []Step {
	var steps []Step
	for _, removal := range r.Removals {
		steps = append(steps, r.steps(Step{RemovedSince: removal.Since}, removal.Units)...)
	}
	return steps
}

// steps keeps the order of the units. A command guards all of its units or none.
func (r Rollout) steps(blank Step, units []string) []Step {
	var steps []Step
	for i, unit := range units {
		if i == 0 || r.Unguarded[unit] != r.Unguarded[units[i-1]] {
			blank.Unguarded, blank.Reviewed = r.Unguarded[unit], map[string][]runner.Change{}
			steps = append(steps, blank)
		}
		step := &steps[len(steps)-1]
		step.Units = append(step.Units, unit)
		if changes := r.Reviewed[unit]; len(changes) > 0 {
			step.Reviewed[unit] = changes
		}
	}
	return steps
}

// pack writes the steps of some jobs in hexadecimal. GitHub drops an output that
// holds any line of a secret, which may be as short as a brace or a word of a path.
func pack(jobs ...[]Step) (string, error) {
	var packed bytes.Buffer
	compressor := zlib.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(compressor).Encode(work{workVersion, jobs}), compressor.Close()); err != nil {
		return "", err
	}
	text := hex.EncodeToString(packed.Bytes())
	if len(text) > maxVariableBytes {
		return "", fmt.Errorf("the paths and reviewed deletions of the units from %q on take %d bytes, and a job can be given 128 KiB\n"+
			"Split the units between several pipelines, with selectors and --name", jobs[0][0].Units[0], len(text))
	}
	return text, nil
}

// Unpack returns the steps of one job, from the work that `ci select` wrote.
func Unpack(text string, job int) ([]Step, error) {
	if text == "" || job < 0 {
		return nil, errors.New("the job was given no work: GitHub drops an output that holds a line of a secret\n" +
			"Look for \"Skip output\" in the log of the select job, and keep secrets of a few characters out of its set-up")
	}
	var w work
	content, err := zlib.NewReader(hex.NewDecoder(strings.NewReader(text)))
	if err == nil {
		var plain []byte
		// Only reading to the end checks the sum.
		if plain, err = io.ReadAll(io.LimitReader(content, maxWorkBytes)); err == nil {
			err = json.Unmarshal(plain, &w)
		}
	}
	switch {
	case w.Version > workVersion:
		return nil, fmt.Errorf("--work has version %d, and this stackrun reads version %d\nGive all jobs the same stackrun", w.Version, workVersion)
	case err != nil:
		return nil, fmt.Errorf("--work was not written by `stackrun ci select`: %w", err)
	case job >= len(w.Jobs):
		return nil, fmt.Errorf("--job is %d, and --work has %d jobs, counted from 0", job, len(w.Jobs))
	}
	return w.Jobs[job], nil
}
