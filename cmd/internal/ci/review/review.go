// Package review shows a request's plan in a comment, and finds that plan again
// when the request is merged.
//
// The comment is only for people: many can edit it, or write one like it. What
// binds the merge is a [Record] among the artifacts of the job that planned the
// request's last commit. A fork's is never read, since its author wrote that job.
package review

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/ci/api"
)

// maxRequests bounds the calls of one run, at about four for each request.
const maxRequests = 50

// MaxCommits is how far back [Collect] should be given commits: each costs a call.
const MaxCommits = 150

// A Request is a pull or merge request.
type Request struct {
	Number int
	// Name is the number as the system writes it: #12 or !12.
	Name string
	// Head is its last commit.
	Head string

	landed string // the tip of the branch once it was merged
	// mayBeRebased says that the system may have put other commits on the branch than any that it names.
	mayBeRebased bool
	merged       time.Time
	fork         bool
}

// A Host is the system that keeps the requests of a repository.
type Host interface {
	// Current returns the request that this job plans.
	Current() (Request, error)
	// JobURL is the page of this job.
	JobURL() string

	// usable fails if the job has no token.
	usable() error
	// access says how to give the job the right to comment, or to read reviews.
	access(comment bool) string
	// mergedWith lists the requests into this job's branch that have the commit.
	mergedWith(ctx context.Context, commit string) ([]Request, error)
	// record fails with a [notReviewed] if the request has none.
	record(ctx context.Context, request Request) (Record, error)
	head(ctx context.Context, request Request) (string, error)
	// ownComment returns the id of this token's comment that starts with marker, or 0.
	ownComment(ctx context.Context, request Request, marker string) (int64, error)
	// writeComment makes a new one if id is 0.
	writeComment(ctx context.Context, request Request, id int64, body string) error
}

var errNoToken = errors.New("the job has no token for the API")

// A Review is the plan that a merged request showed.
type Review struct {
	Request Request
	Record  Record
	// Unreviewed is the first commit after the merge that had no review, or "". The
	// plan says nothing of a unit that has changed from there on.
	Unreviewed string
}

// Collect finds the reviews of the commits that a run takes over: the branch's
// first parents, newest first. Each note says why some commits have none.
func Collect(ctx context.Context, host Host, commits []string) (reviews []Review, notes []string, err error) {
	if err := host.usable(); err != nil {
		return nil, []string{fmt.Sprintf("No review can be read: %v. %s.", err, host.access(false))}, nil
	}
	reviewed := map[int]bool{} // by the number of each request that was met
	var unreviewed string
	for _, commit := range commits {
		if len(reviewed) == maxRequests {
			return reviews, append(notes, fmt.Sprintf("Only the reviews of the last %d requests count.", maxRequests)), nil
		}
		requests, err := host.mergedWith(ctx, commit)
		if api.Refused(err) {
			return reviews, append(notes, fmt.Sprintf("No review can be read: %v. %s.", err, host.access(false))), nil
		} else if err != nil {
			return nil, nil, unreadable(err)
		}
		request, found := introducer(requests, commit, reviewed)
		if _, met := reviewed[request.Number]; found && !met {
			record, err := recordOf(ctx, host, request)
			reviewed[request.Number] = err == nil
			if reason, ok := errors.AsType[notReviewed](err); ok {
				notes = append(notes, fmt.Sprintf("%s has no reviewed plan: %s.", request.Name, reason))
			} else if err != nil {
				return nil, nil, unreadable(err)
			} else {
				reviews = append(reviews, Review{request, record, unreviewed})
			}
		}
		if !found {
			notes = append(notes, fmt.Sprintf("Commit %.12s was pushed without a request, and so has no review.", commit))
		}
		if !reviewed[request.Number] {
			unreviewed = commit
		}
	}
	return reviews, notes, nil
}

// introducer picks the request that put a commit on the branch: it ended there or,
// if it was rebased or fast-forwarded, at a later commit.
func introducer(requests []Request, commit string, later map[int]bool) (Request, bool) {
	for _, request := range requests {
		if request.landed == commit {
			return request, true
		}
	}
	for _, request := range requests {
		if _, met := later[request.Number]; met || request.mayBeRebased {
			return request, true
		}
	}
	return Request{}, false
}

func recordOf(ctx context.Context, host Host, request Request) (Record, error) {
	if request.fork {
		return Record{}, notReviewed("it came from a fork")
	}
	record, err := host.record(ctx, request)
	if api.Refused(err) {
		return Record{}, notReviewed(fmt.Sprintf("%v. %s", err, host.access(false)))
	}
	return record, err
}

func unreadable(err error) error {
	return fmt.Errorf("cannot read the reviewed plans: %w\nRun the job again later, or let the next run take over", err)
}
