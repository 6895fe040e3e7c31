//go:build pipelines

package e2e

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stackrun/stackrun/cmd/internal/ci/apitest"
	"github.com/stackrun/stackrun/cmd/internal/sandbox"
)

func onBothSystems(t *testing.T, units []string, tell func(*testing.T, *story)) {
	bin := t.TempDir()
	if err := sandbox.Build(bin); err != nil {
		t.Fatal(err)
	}
	for name, start := range map[string]func(*estate) system{"github": newGitHub, "gitlab": newGitLab} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEstate(t, bin, units...)
			tell(t, &story{estate: e, system: start(e), tip: strings.Repeat("0", 40)})
		})
	}
}

func TestPipelines(t *testing.T) {
	onBothSystems(t, slices.Sorted(maps.Keys(allUnits)), func(t *testing.T, s *story) {
		write(t, filepath.Join(s.repo, project, "stackrun.hcl"), layers)
		s.generate(t, "--unguarded", "stacks", "--unguarded", "env/dev")
		_ = t.Run("the first push applies everything in order", s.firstPush) &&
			t.Run("a commit that affects nothing", s.nothingAffected) &&
			t.Run("a failure stops its dependents", s.failure) &&
			t.Run("a revert undoes what the failed run applied", s.revert) &&
			t.Run("an old run is not run again", s.oldRun) &&
			t.Run("prod waits for its approval", s.unapproved) &&
			t.Run("an unreviewed replacement is refused until it is allowed by hand", s.unreviewed) &&
			t.Run("a rename without its block is refused", s.bareRename) &&
			t.Run("a request has one comment", s.requestPlanned) &&
			t.Run("the merge moves, deletes and removes what was reviewed", s.merge) &&
			t.Run("a fork is not planned", s.fork) &&
			t.Run("drift", s.drift)
	})
}

func (s *story) firstPush(t *testing.T) {
	r, log := s.push(t, play{}, true, applied{
		"cert": "/cert@1", "net": "/net@1", "dns": "/net@1/dns@1", "app": "/net@1/dns@1/app@1", "web": "/web@1", "cdn": "/web@1/cdn@1",
	})
	for _, pair := range [][2]string{{"net", "dns"}, {"dns", "app"}, {"cert", "app"}, {"app", "web"}, {"web", "cdn"}} {
		log.wantOrder(t, pair[0], pair[1])
	}
	if len(log.checkouts) != len(s.units) || log.checkouts[s.repo] {
		t.Errorf("the jobs share checkouts: %v", log.checkouts)
	}
	wantText(t, r.markdown, "stacks/net", "stacks/dns", "env/prod/web")
	wantText(t, r.output, "apply stacks/net", "approve prod")
	if _, isGitHub := s.system.(gitHub); isGitHub {
		want := []string{"end app", "approve production", "start web", "end web", "start cdn", "end cdn"}
		if !slices.Equal(log.order[len(log.order)-len(want):], want) {
			t.Errorf("prod was not approved once, after dev: %q", log.order)
		}
		if strings.Contains(r.output, "Main Refuse to undo") {
			t.Error("a job of the first attempt spent a call on newer runs")
		}
	}
}

func (s *story) nothingAffected(t *testing.T) {
	write(t, filepath.Join(s.repo, "README.md"), "Hello\n")
	r, _ := s.push(t, play{}, true, nil)
	wantText(t, r.output, "Nothing to apply")
	if r.markdown != "" {
		t.Errorf("some unit was run:\n%s", r.markdown)
	}
}

func (s *story) failure(t *testing.T) {
	s.revise(t, "net", "2")
	s.revise(t, "dns", "broken")
	s.revise(t, "app", "2")
	r, log := s.push(t, play{}, false, applied{"net": "/net@2"})
	if !slices.Equal(log.order, []string{"start net", "end net", "start dns"}) {
		t.Errorf("got %q", log.order)
	}
	if strings.Contains(r.output, "apply env/dev/it") {
		t.Error("the dependent's job was started")
	}
}

// revert makes the files equal to those of the last run that succeeded.
func (s *story) revert(t *testing.T) {
	s.mustRun(t, "git", "revert", "--no-commit", "HEAD")
	s.push(t, play{}, true, applied{"net": "/net@1", "dns": "/net@1/dns@1"})
}

func (s *story) oldRun(t *testing.T) {
	s.mustRun(t, "git", "reset", "-q", "--hard", "HEAD~")
	old := *s.api.Runs[len(s.api.Runs)-2] // a copy, for the record must stay as it is
	r, _ := s.want(t, play{run: &old}, false, nil)
	wantText(t, r.output, "would undo it")
	s.mustRun(t, "git", "reset", "-q", "--hard", s.tip)
}

func (s *story) unapproved(t *testing.T) {
	s.revise(t, "cdn", "2")
	r, _ := s.push(t, play{unapproved: true}, false, nil)
	if strings.Contains(r.output, "$ stackrun apply") {
		t.Error("prod's job was started")
	}
}

func (s *story) unreviewed(t *testing.T) {
	r, _ := s.push(t, play{}, false, nil)
	wantText(t, r.output, "pushed without a request", "terraform_data.this", "by hand")
	wantText(t, r.markdown, "by hand")
	run := s.api.Begin(apitest.Run{Event: apitest.ByHand, Commit: s.tip})
	s.want(t, play{run: run, allowDestroy: "env/prod/cdn"}, true, applied{"cdn": "/web@1/cdn@2"})
}

func (s *story) bareRename(t *testing.T) {
	s.mustRun(t, "git", "mv", project+"/stacks/cert", project+"/stacks/tls")
	r, _ := s.push(t, play{}, false, nil)
	wantText(t, r.output, "moved {")
}

func (s *story) requestPlanned(t *testing.T) {
	write(t, filepath.Join(s.repo, project, "stackrun.hcl"), layers+"moved {\n  from = \"stacks/cert\"\n  to   = \"stacks/tls\"\n}\n")
	s.revise(t, "dns", "2")
	s.propose(t)
	wantText(t, s.onlyComment(t), "stacks/dns", "github.sha", "known after apply", "stacks/cert", s.request.Head)

	s.revise(t, "dns", "1")
	write(t, s.file("web", "terraform.tfvars"), "database = false\n")
	s.mustRun(t, "git", "rm", "-rq", s.file("cdn", ""))
	s.propose(t)
	comment := s.onlyComment(t)
	top, _, _ := strings.Cut(comment, "stacks/net")
	wantText(t, top, "env/prod/web", "env/prod/cdn", "terraform_data.database")
	wantText(t, comment, s.request.Head)
}

func (s *story) onlyComment(t *testing.T) string {
	t.Helper()
	if len(s.request.Comments) != 1 {
		t.Fatalf("the request has %d comments", len(s.request.Comments))
	}
	return s.request.Comments[0].Body
}

// merge makes nothing, so the renamed unit has kept its resources.
func (s *story) merge(t *testing.T) {
	r, log := s.squash(t, applied{"web's database": "destroyed", "cdn's database": "destroyed"})
	if slices.Index(log.order, "destroy web") > slices.Index(log.order, "destroy cdn") {
		t.Errorf("the removed unit did not go last: %q", log.order)
	}
	wantText(t, r.markdown, "stacks/tls", "env/prod/cdn")
}

func (s *story) fork(t *testing.T) {
	s.request = s.api.Open("")
	s.request.Fork = true
	s.revise(t, "web", "2")
	if r := s.propose(t); r.markdown != "" || len(s.request.Comments) > 0 {
		t.Errorf("a fork's request was planned:\n%s", r.markdown)
	}
	s.mustRun(t, "git", "reset", "-q", "--hard", s.tip)
}

// drift counts the one unit whose code is not applied.
func (s *story) drift(t *testing.T) {
	write(t, s.file("web", "main.tf"), module+`resource "terraform_data" "unapplied" {}`)
	r, _ := s.want(t, play{run: s.api.Begin(apitest.Run{Event: apitest.Schedule, Commit: s.commit(t)})}, false, nil)
	wantText(t, r.markdown, "terraform_data.unapplied")
}
