package pipeline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// none is the output that skips a stage's jobs. An empty one was dropped, and fails them.
// It is JSON, since act reads the matrix of a job that it skips.
const none = "null"

// Outputs is the text for the GITHUB_OUTPUT file of a workflow's select step. It has no
// brace or bracket: a secret in JSON has lines that are nothing else. The workflow puts
// each list in its brackets.
func (r Rollout) Outputs(maxJobs int) ([]byte, error) {
	shares, err := r.arrange(min(maxJobs, MaxMatrixJobs))
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "idle=%t\n", len(r.Paths()) == 0)
	labels := labeller{}
	for i, id := range stageIDs(r.Stages) {
		share := shares[i]
		var numbers, names []string
		for number, job := range share.Jobs {
			name, _ := json.Marshal(labels.label(job.Paths())) // strings always marshal
			numbers, names = append(numbers, fmt.Sprint(number)), append(names, string(name))
		}
		fmt.Fprintf(&text, "jobs-%s=%s\nlate-%[1]s=%[3]t\nhotfix-%[1]s=%[4]t\n", id, cmp.Or(strings.Join(numbers, ","), none), len(share.Late) > 0, share.Hotfix)
		if share.Idle() {
			continue
		}
		work, err := r.pack(share)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&text, "names-%s=%s\nwork-%[1]s=%[3]s\n", id, strings.Join(names, ","), work)
	}
	return []byte(text.String()), requireOutputRoom(text.String())
}
