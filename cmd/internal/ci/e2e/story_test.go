//go:build pipelines

package e2e

import (
	"maps"
	"path/filepath"
	"regexp"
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

var unguarded = []string{"--unguarded", "stacks", "--unguarded", "env/dev"}

func TestPipelines(t *testing.T) {
	onBothSystems(t, slices.Sorted(maps.Keys(allUnits)), func(t *testing.T, s *story) {
		write(t, filepath.Join(s.repo, project, "stackrun.hcl"), layers)
		s.generate(t, unguarded...)
		_ = t.Run("the first push applies everything in order", s.firstPush) &&
			t.Run("an old pipeline stops, and its upgrade applies nothing", s.upgrade) &&
			t.Run("a failure stops its dependents", s.failure) &&
			t.Run("a revert undoes what the failed run applied", s.revert) &&
			t.Run("an old run is not run again", s.oldRun) &&
			t.Run("prod waits for its approval", s.unapproved) &&
			t.Run("an unreviewed replacement is refused before anyone is asked", s.unreviewed) &&
			t.Run("a change after the approver's plan is refused", s.surprise) &&
			t.Run("a rename without its block is refused", s.bareRename) &&
			t.Run("a request has one comment", s.requestPlanned) &&
			t.Run("the merge moves, deletes and removes what was reviewed", s.merge) &&
			t.Run("a split carries a resource over, in one job", s.split) &&
			t.Run("a hotfix gets past a failing dev", s.hotfix) &&
			t.Run("a fork is not planned", s.fork) &&
			t.Run("a merge queue is answered", s.queue) &&
			t.Run("drift", s.drift)
	})
}

func (s *story) firstPush(t *testing.T) {
	r, log := s.push(t, play{}, true, applied{
		"cert": "/cert@1", "old": "/old@1", "net": "/net@1", "dns": "/net@1/dns@1", "app": "/net@1/dns@1/app@1", "web": "/web@1", "cdn": "/web@1/cdn@1",
	})
	for _, pair := range [][2]string{{"net", "dns"}, {"dns", "app"}, {"cert", "app"}, {"app", "web"}, {"web", "cdn"}} {
		log.wantOrder(t, pair[0], pair[1])
	}
	if c := log.checkouts; c["net"] != c["dns"] || c["web"] != c["cdn"] || c["net"] == c["cert"] || c["net"] == c["app"] || c["app"] == c["web"] || c["net"] == s.repo {
		t.Errorf("not each group has a checkout of its own: %v", c)
	}
	const stacks, prod = "apply/stacks/", "apply/prod/production"
	if want := map[string]string{"cert": stacks, "old": stacks, "net": stacks, "dns": stacks, "app": "apply/dev/", "web": prod, "cdn": prod}; !maps.Equal(log.identities, want) {
		t.Errorf("the identities are %v", log.identities)
	}
	wantText(t, r.markdown, "stacks/net", "stacks/dns", "env/prod/web")
	wantText(t, r.output, "apply stacks/net +1")
	if _, isGitHub := s.system.(gitHub); isGitHub {
		want := []string{"end app", "approve production", "start web", "end web", "start cdn", "end cdn"}
		if !slices.Equal(log.order[len(log.order)-len(want):], want) {
			t.Errorf("prod was not approved once, after dev: %q", log.order)
		}
		if strings.Contains(r.output, "ci guard") {
			t.Error("a job of the first attempt spent a call on newer runs")
		}
	}
}

func (s *story) upgrade(t *testing.T) {
	s.outdate(t)
	r, _ := s.push(t, play{}, false, nil)
	wantText(t, r.output, "Generate it again with `stackrun ci generate")
	s.generate(t, unguarded...)
	r, _ = s.push(t, play{}, true, nil)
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

const added = `
resource "terraform_data" "added" {}
output "added" { value = terraform_data.added.id }
`

func (s *story) unapproved(t *testing.T) {
	write(t, s.file("web", "added.tf"), added)
	r, _ := s.push(t, play{unapproved: true}, false, nil)
	wantText(t, r.markdown, "env/prod/web", "terraform_data.added")
}

func (s *story) unreviewed(t *testing.T) {
	s.revise(t, "cdn", "2")
	r, log := s.push(t, play{}, false, nil)
	wantText(t, r.output, "pushed without a request", "terraform_data.this", "by hand")
	wantText(t, r.markdown, "by hand")
	if len(log.order) > 0 {
		t.Errorf("got %q", log.order)
	}
}

// surprise allows the replacement by hand, twice: only the second plan shows what then happens.
func (s *story) surprise(t *testing.T) {
	byHand := func() play {
		return play{run: s.api.Begin(apitest.Run{Event: apitest.ByHand, Commit: s.tip}), allowDestroy: "env/prod/cdn"}
	}
	write(t, s.outside()+".pending/cdn", "")
	r, _ := s.want(t, byHand(), false, nil)
	wantText(t, r.markdown, "approved plan does not list", "create terraform_data.surprise")
	s.want(t, byHand(), true, applied{"cdn": "/web@1/cdn@2"})
}

// split is a direct push, which may destroy nothing.
func (s *story) split(t *testing.T) {
	id := func(unit string) string {
		out := s.mustRun(t, "stackrun", "-C", project, "output", unit, "--json")
		return regexp.MustCompile(`"added": *"[\w-]+"`).FindString(out)
	}
	before := id("env/prod/web")
	s.add(t, "store", unit{dir: "env/prod/store"})
	s.mustRun(t, "mv", s.file("web", "added.tf"), s.file("store", "added.tf"))
	s.mustRun(t, "stackrun", "-C", project, "mv", "env/prod/web:terraform_data.added", "env/prod/store")
	r, _ := s.push(t, play{}, true, applied{"store": "/store@1"})
	wantText(t, r.output, "Applying: env/prod/store, env/prod/web")
	if after := id("env/prod/store"); before == "" || after != before {
		t.Errorf("the resource was %s, and is %s", before, after)
	}
}

// hotfix adds mail to prod, while the change to web stays behind dev.
func (s *story) hotfix(t *testing.T) {
	s.revise(t, "app", "broken")
	write(t, s.file("web", "note.tf"), "# Changed\n")
	s.push(t, play{}, false, nil)
	s.add(t, "mail", unit{dir: "env/prod/mail"})
	r, log := s.push(t, play{}, false, applied{"mail": "/mail@1"})
	if !slices.Contains(log.order, "start app") || strings.Contains(r.output, "Applying: env/prod/web") {
		t.Errorf("dev was not tried again, or prod did not wait for it: %q", log.order)
	}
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
	s.mustRun(t, "git", "rm", "-rq", s.file("cdn", ""), s.file("old", ""))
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
	r, log := s.squash(t, applied{"old's database": "destroyed", "web's database": "destroyed", "cdn's database": "destroyed"})
	if order := log.order; !slices.Equal(order[len(order)-3:], []string{"destroy web", "destroy cdn", "destroy old"}) || log.identities["old"] != "apply/stacks/" {
		t.Errorf("the removed units did not go last, each in its layer: %q, %v", order, log.identities)
	}
	approvals := strings.Count(strings.Join(log.order, "\n"), "approve")
	if log.identities["cdn"] != "apply/prod/production" || approvals > 1 {
		t.Errorf("the removal ran as %q, after %d approvals", log.identities["cdn"], approvals)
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

func (s *story) queue(t *testing.T) {
	if _, isGitHub := s.system.(gitHub); !isGitHub {
		return // a merge train runs the request's pipeline
	}
	r, _ := s.want(t, play{run: s.api.Begin(apitest.Run{Event: apitest.Queue, Commit: s.tip})}, true, nil)
	if strings.Contains(r.output, "Could not find any stages") || strings.Contains(r.output, "Run Main") {
		t.Errorf("the workflow has no trigger for it, or ran a job:\n%s", r.output)
	}
}

// drift counts the one unit whose code is not applied.
func (s *story) drift(t *testing.T) {
	write(t, s.file("web", "main.tf"), module+`resource "terraform_data" "unapplied" {}`)
	r, _ := s.want(t, play{run: s.api.Begin(apitest.Run{Event: apitest.Schedule, Commit: s.commit(t)})}, false, nil)
	wantText(t, r.markdown, "terraform_data.unapplied")
}
