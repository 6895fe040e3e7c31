package review

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/stackrun/stackrun/runner"
)

// RecordFile is the name of a [Record] among the plan job's artifacts.
const RecordFile = "review.json"

const recordVersion = 1

// A Record is what the plan of one commit of a request destroys or replaces.
type Record struct {
	Version int       `json:"version"`
	Request int       `json:"request"`
	Commit  string    `json:"commit"`
	Made    time.Time `json:"made"`
	// Deletions are by the path of the unit.
	Deletions map[string][]runner.Change `json:"deletions"`
}

// NewRecord keeps what binds the merge of a plan's report.
func NewRecord(request Request, report *runner.Report) Record {
	record := Record{recordVersion, request.Number, request.Head, time.Now().UTC(), map[string][]runner.Change{}}
	for _, unit := range report.Units {
		deletions := slices.DeleteFunc(slices.Clone(unit.Changes), func(change runner.Change) bool {
			return change.Action != "delete" && change.Action != "replace"
		})
		if len(deletions) > 0 {
			record.Deletions[unit.Path] = deletions
		}
	}
	return record
}

// A notReviewed says why a request has no plan that could bind its merge.
type notReviewed string

func (n notReviewed) Error() string { return string(n) }

func readRecord(content []byte, request Request) (Record, error) {
	var record Record
	// A field of the wrong type does not keep the version from being read.
	err := json.Unmarshal(content, &record)
	switch {
	case record.Version > recordVersion:
		return Record{}, notReviewed(fmt.Sprintf("its %s has version %d, and this stackrun reads version %d", RecordFile, record.Version, recordVersion))
	case err != nil || record.Version != recordVersion:
		return Record{}, notReviewed(fmt.Sprintf("its %s was not written by `stackrun ci plan`", RecordFile))
	case record.Request != request.Number:
		return Record{}, notReviewed("the plan of its last commit was made for another request")
	case record.Commit != request.Head:
		return Record{}, notReviewed(fmt.Sprintf("its plan is of commit %.12s, and its last commit is %.12s", record.Commit, request.Head))
	case !request.merged.IsZero() && record.Made.Truncate(time.Second).After(request.merged):
		return Record{}, errPlannedLate
	}
	return record, nil
}

const errPlannedLate = notReviewed("its last commit was planned only after the merge")
