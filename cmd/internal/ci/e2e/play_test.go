//go:build pipelines

package e2e

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stackrun/stackrun/cmd/internal/ci/apitest"
)

// A system has a pipeline in the repository, and runs it on HEAD.
type system interface {
	generate(t *testing.T, flags ...string)
	// outdate makes it call ci select as a pipeline of release 0.2.0 does.
	outdate(*testing.T)
	play(*testing.T, play) result
}

// A play is one run of the pipeline.
type play struct {
	run *apitest.Run
	// before is the tip of main before a push, or the base of a request.
	before       string
	unapproved   bool
	allowDestroy string
}

type result struct {
	ok       bool
	output   string
	markdown string // the reports that the run left for people
	record   string // and the one for the merge
}

// applied gives the outputs of the units that a run applies, and the databases that it destroys.
type applied map[string]string

// A story is the life of one repository. Each part builds on those before it.
type story struct {
	*estate
	system
	tip     string
	request *apitest.Request
}

func (s *story) push(t *testing.T, p play, ok bool, want applied) (result, applyLog) {
	t.Helper()
	p.before, s.tip = s.tip, s.commit(t)
	p.run = s.api.Begin(apitest.Run{Event: apitest.Push, Commit: s.tip})
	return s.want(t, p, ok, want)
}

// propose commits to the request, which it opens if need be.
func (s *story) propose(t *testing.T) result {
	t.Helper()
	if s.request == nil {
		s.request = s.api.Open("")
	}
	s.request.Head = s.commit(t)
	run := s.api.Begin(apitest.Run{Event: apitest.Planning, Commit: s.request.Head, Request: s.request, Fork: s.request.Fork})
	r, _ := s.want(t, play{run: run, before: s.tip}, true, nil)
	return r
}

// squash merges the request.
func (s *story) squash(t *testing.T, want applied) (result, applyLog) {
	t.Helper()
	s.mustRun(t, "git", "reset", "-q", "--soft", s.tip)
	before := s.tip
	s.tip = s.commit(t)
	s.api.Merge(s.request, s.tip)
	s.request = nil
	return s.want(t, play{run: s.api.Begin(apitest.Run{Event: apitest.Push, Commit: s.tip}), before: before}, true, want)
}

// want runs the pipeline, and checks its outcome and what it did.
func (s *story) want(t *testing.T, p play, ok bool, want applied) (result, applyLog) {
	t.Helper()
	r := s.play(t, p)
	if r.record != "" {
		p.run.Record = []byte(r.record)
	}
	s.api.End(p.run, r.ok)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(r.output)
		}
	})
	log := s.takeLog(t)
	if diff := cmp.Diff(want, applied(log.values), cmpopts.EquateEmpty()); diff != "" || r.ok != ok {
		t.Fatalf("the run succeeded: %v, want %v. Applied (-want +got):\n%s", r.ok, ok, diff)
	}
	return r, log
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
