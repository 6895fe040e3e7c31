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

	"github.com/stackrun/stackrun/cmd/internal/ci/stage"
	"github.com/stackrun/stackrun/runner"
)

const (
	workVersion = 2
	// maxWorkBytes bounds what the work of a stage may unpack to.
	maxWorkBytes = 64 << 20
)

// Work is what `ci select` hands to the jobs of a stage.
type Work struct {
	Version int `json:"version"`
	// NeedsApproval says that the jobs are held to the plan that an approver was shown.
	NeedsApproval bool     `json:"needs_approval,omitempty"`
	Jobs          [][]Step `json:"jobs"`
	// Late are the steps of the job that runs after the later stages.
	Late []Step `json:"late,omitempty"`
}

// A Step is one run of a job.
type Step struct {
	Units []string `json:"units"`
	// RemovedSince, if set, is a commit that had the units, and they are destroyed.
	RemovedSince string `json:"removed_since,omitempty"`
	// RenamedSince is as in [Rollout].
	RenamedSince []string `json:"renamed_since,omitempty"`
	// Reviewed is all that the units may destroy or replace, but for the Unguarded ones.
	Reviewed  map[string][]runner.Change `json:"reviewed,omitempty"`
	Unguarded []string                   `json:"unguarded,omitempty"`
	// Hotfix has the units that are applied even if a stage that they follow has failed.
	Hotfix []string `json:"hotfix,omitempty"`
}

func (r Rollout) steps(job stage.Job) []Step {
	var steps []Step
	add := func(unit, removedSince string) {
		if len(steps) == 0 || steps[len(steps)-1].RemovedSince != removedSince {
			steps = append(steps, Step{RemovedSince: removedSince, Reviewed: map[string][]runner.Change{}})
		}
		step := &steps[len(steps)-1]
		step.Units = append(step.Units, unit)
		if removedSince == "" {
			step.RenamedSince = r.RenamedSince
		}
		if changes := r.Reviewed[unit]; len(changes) > 0 {
			step.Reviewed[unit] = changes
		}
		if r.Unguarded[unit] {
			step.Unguarded = append(step.Unguarded, unit)
		}
		if r.Hotfix[unit] {
			step.Hotfix = append(step.Hotfix, unit)
		}
	}
	for _, unit := range job.Units {
		add(unit, "")
	}
	for _, removal := range job.Removals {
		add(removal.Path, removal.Since)
	}
	return steps
}

// pack writes the work of a share in hexadecimal. GitHub drops an output that
// holds any line of a secret, which may be as short as a brace or a word of a path.
func (r Rollout) pack(share stage.Share) (string, error) {
	work := Work{Version: workVersion, NeedsApproval: share.Environment != ""}
	for _, job := range share.Jobs {
		work.Jobs = append(work.Jobs, r.steps(job))
	}
	for _, job := range share.Late {
		work.Late = r.steps(job)
	}
	var packed bytes.Buffer
	compressor := zlib.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(compressor).Encode(work), compressor.Close()); err != nil {
		return "", err
	}
	text := hex.EncodeToString(packed.Bytes())
	if len(text) > maxVariableBytes {
		return "", fmt.Errorf("the paths and reviewed deletions of one stage take %d bytes, and a job can be given 128 KiB\n"+
			"Split the units between more layers, or between several pipelines with selectors and --name", len(text))
	}
	return text, nil
}

// Unpack reads what `ci select` wrote.
func Unpack(text string) (Work, error) {
	if text == "" {
		return Work{}, errNoWork
	}
	var w Work
	content, err := zlib.NewReader(hex.NewDecoder(strings.NewReader(text)))
	if err == nil {
		var plain []byte
		// Only reading to the end checks the sum.
		if plain, err = io.ReadAll(io.LimitReader(content, maxWorkBytes)); err == nil {
			err = json.Unmarshal(plain, &w)
		}
	}
	switch {
	case w.Version != 0 && w.Version != workVersion:
		return Work{}, fmt.Errorf("--work has version %d, and this stackrun reads version %d\nGive all jobs the same stackrun, and start a new run", w.Version, workVersion)
	case err != nil:
		return Work{}, fmt.Errorf("--work was not written by `stackrun ci select`: %w", err)
	}
	return w, nil
}

var errNoWork = errors.New("the job was given no work: GitHub drops an output that holds a line of a secret\n" +
	"Look for \"Skip output\" in the log of the select job, and keep secrets of a few characters out of its set-up")

// Job returns the steps of one of the jobs that run side by side.
func (w Work) Job(number int) ([]Step, error) {
	switch {
	case number < 0:
		return nil, errNoWork
	case number >= len(w.Jobs):
		return nil, fmt.Errorf("--job is %d, and --work has %d jobs, counted from 0", number, len(w.Jobs))
	}
	return w.Jobs[number], nil
}
