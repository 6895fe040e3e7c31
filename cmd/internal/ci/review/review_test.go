package review

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stackrun/stackrun/cmd/internal/ci/api"
	"github.com/stackrun/stackrun/cmd/internal/ci/apitest"
	"github.com/stackrun/stackrun/runner"
)

// A forge is one of the systems, with the stand-in for its API.
type forge struct {
	*apitest.Server
	*testing.T
	gitLab bool
	token  string
}

func onBoth(t *testing.T, test func(f *forge)) {
	t.Run("github", func(t *testing.T) { test(&forge{apitest.Start(t), t, false, apitest.JobToken}) })
	t.Run("gitlab", func(t *testing.T) { test(&forge{apitest.Start(t), t, true, apitest.AccessToken}) })
}

func (f *forge) host(run *apitest.Run) Host {
	env := f.GitHubEnv(run, "")
	if f.gitLab {
		env = f.GitLabEnv(run, "")
	}
	env[api.TokenVariable] = f.token
	getenv := func(name string) string { return env[name] }
	if f.gitLab {
		return GitLab(getenv, "stackrun")
	}
	return GitHub(getenv)
}

func (f *forge) planJob(request *apitest.Request) (*apitest.Run, Host, Request) {
	run := f.Begin(apitest.Run{Event: apitest.Planning, Commit: request.Head, Request: request})
	host := f.host(run)
	current, err := host.Current()
	if err != nil {
		f.Fatal(err)
	}
	return run, host, current
}

// plan leaves the record of a plan that deletes one resource of the unit "db".
func (f *forge) plan(request *apitest.Request, address string) *apitest.Run {
	run, _, current := f.planJob(request)
	changes := []runner.Change{{Address: "new", Action: "create"}, {Address: address, Action: "delete"}}
	run.Record, _ = json.Marshal(NewRecord(current, &runner.Report{Units: []runner.Result{{Path: "db", Changes: changes}}}))
	f.End(run, true)
	return run
}

func (f *forge) merged(head, address string, landed ...string) {
	request := f.Open(head)
	f.plan(request, address)
	f.Merge(request, landed...)
}

// collect returns each deletion that counts, with the unreviewed commit after it, and the notes.
func (f *forge) collect(commits ...string) ([]string, string, error) {
	reviews, notes, err := Collect(f.Context(), f.host(f.Begin(apitest.Run{Event: apitest.Push, Commit: commits[0]})), commits)
	var deletions []string
	for _, review := range reviews {
		for _, change := range review.Record.Deletions["db"] {
			deletions = append(deletions, strings.TrimSpace(change.Address+" "+review.Unreviewed))
		}
	}
	return deletions, strings.Join(notes, "\n"), err
}

func TestWhichPlansBindAMerge(t *testing.T) {
	for name, c := range map[string]struct {
		story   func(f *forge)
		commits string // newest first
		want    []string
		note    string
	}{
		"a merge or a squash": {story: func(f *forge) { f.merged("h", "x", "m") }, commits: "m", want: []string{"x"}},
		"a fast-forward":      {story: func(f *forge) { f.merged("h", "x", "g", "h") }, commits: "h g", want: []string{"x"}},
		"an automatic rebase": {
			story:   func(f *forge) { f.merged("h", "x", "r1", "r2"); f.Requests[0].Rebased = true },
			commits: "r2 r1", want: []string{"x"},
		},
		"a record of release 0.2.0": {story: func(f *forge) {
			f.merged("h", "x", "m")
			f.Runs[0].Record = []byte(`{"version":1,"request":1,"commit":"h","made":"2020-01-02T03:04:05Z","deletions":{"db":[{"address":"old","action":"delete"}]}}`)
		}, commits: "m", want: []string{"old"}},
		"several at once, one rebased": {
			story:   func(f *forge) { f.merged("h", "x", "m"); f.merged("i", "y", "r1", "r2") },
			commits: "r2 r1 m", want: []string{"y", "x"},
		},
		"direct pushes after a merge": {
			story:   func(f *forge) { f.merged("h", "x", "m") },
			commits: "d2 d1 m", want: []string{"x d1"}, note: "Commit d2 was pushed without a request",
		},
		"a direct push that a later request holds": {story: func(f *forge) { f.merged("h", "x", "d", "m") }, commits: "d", note: "without a request"},
		"the commit of an open request":            {story: func(f *forge) { f.plan(f.Open("h"), "x") }, commits: "h", note: "without a request"},
		"a request into another branch": {
			story:   func(f *forge) { f.merged("h", "x", "m"); f.Requests[0].Branch = "dev" },
			commits: "m", note: "without a request",
		},
		"only the last commit's plan": {story: func(f *forge) {
			request := f.Open("early")
			f.plan(request, "x")
			request.Head = "last"
			f.plan(request, "y")
			f.Merge(request, "m")
		}, commits: "m", want: []string{"y"}},
		"a last commit without a plan": {
			story:   func(f *forge) { f.merged("early", "x", "m"); f.Requests[0].Head = "last" },
			commits: "m", note: "its last commit",
		},
		"a fork": {story: func(f *forge) { f.merged("h", "x", "m"); f.Requests[0].Fork = true }, commits: "m", note: "came from a fork"},
		"a fork's run of the same commit": {story: func(f *forge) {
			request := f.Open("h")
			f.plan(request, "x")
			f.plan(request, "forged").Fork = true
			f.Merge(request, "m")
		}, commits: "m", want: []string{"x"}},
		"another request of the same commit": {story: func(f *forge) {
			f.merged("h", "x", "m")
			f.plan(f.Open("h"), "other")
			f.Merge(f.Requests[0], "m")
		}, commits: "m", want: []string{"x"}},
		"a comment that looks like a plan": {story: func(f *forge) {
			f.merged("h", "x", "m")
			f.Say(f.Requests[0], "mallory", "<!-- stackrun plan: stackrun -->\n"+string(f.Runs[0].Record))
			f.Runs[0].Record = nil
		}, commits: "m", note: "has no reviewed plan"},
		"a plan made after the merge": {
			story:   func(f *forge) { f.merged("h", "x", "m"); f.Requests[0].Merged = time.Now().Add(-time.Minute) },
			commits: "m", note: "only after the merge",
		},
		"an expired artifact": {story: func(f *forge) { f.merged("h", "x", "m"); f.Runs[0].Expired = true }, commits: "m", note: "artifact"},
		"a newer record": {
			story:   func(f *forge) { f.merged("h", "x", "m"); f.Runs[0].Record = []byte(`{"version": 2, "commit": []}`) },
			commits: "m", note: "has version 2",
		},
		"a foreign record": {
			story:   func(f *forge) { f.merged("h", "x", "m"); f.Runs[0].Record = []byte("<html>") },
			commits: "m", note: "was not written by",
		},
		"a token that may not read": {story: func(f *forge) { f.merged("h", "x", "m"); f.token = "weak" }, commits: "m", note: "No review can be read"},
		"faults that pass": {story: func(f *forge) {
			f.merged("h", "x", "m")
			f.Faults = []apitest.Fault{{Status: http.StatusBadGateway}, {Status: http.StatusTooManyRequests}}
		}, commits: "m", want: []string{"x"}},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(f *forge) {
				f.PageSize = 1
				c.story(f)
				got, notes, err := f.collect(strings.Fields(c.commits)...)
				if err != nil || !slices.Equal(got, c.want) || !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
					f.Errorf("got %q, %v, with the notes: %s", got, err, notes)
				}
			})
		})
	}
}

func TestAnOutageIsNotALackOfReviews(t *testing.T) {
	onBoth(t, func(f *forge) {
		f.Faults = slices.Repeat([]apitest.Fault{{Status: http.StatusServiceUnavailable}}, 9)
		if _, _, err := f.collect("m"); err == nil || !strings.Contains(err.Error(), "503") {
			f.Errorf("got %v", err)
		}
	})
}

func TestManyMergesKeepWithinTheAllowance(t *testing.T) {
	onBoth(t, func(f *forge) {
		var commits []string
		for i := range maxRequests + 10 {
			commits = append(commits, fmt.Sprint("m", i))
			f.merged(fmt.Sprint("h", i), "x", commits[i])
		}
		got, notes, err := f.collect(commits...)
		if err != nil || len(got) != maxRequests || f.Calls > 5*maxRequests || !strings.Contains(notes, "Only the reviews") {
			f.Errorf("%d reviews in %d calls: %v: %s", len(got), f.Calls, err, notes)
		}
	})
}

func (f *forge) post(request *apitest.Request, comment Comment) error {
	_, host, current := f.planJob(request)
	return Post(f.Context(), host, current, comment)
}

func (f *forge) wantComments(request *apitest.Request, err error, parts ...string) {
	f.Helper()
	if err != nil || len(request.Comments) != len(parts) {
		f.Fatalf("%d comments, want %d: %v", len(request.Comments), len(parts), err)
	}
	for i, part := range parts {
		if !strings.Contains(request.Comments[i].Body, part) {
			f.Errorf("%q is missing from:\n%s", part, request.Comments[i].Body)
		}
	}
}

func TestOneCommentUpdatesItself(t *testing.T) {
	onBoth(t, func(f *forge) {
		f.PageSize = 1
		request := f.Open("first")
		f.wantComments(request, f.post(request, Comment{Pipeline: "stackrun", Markdown: "nothing", OnlyUpdate: true}))
		f.Say(request, "mallory", "<!-- stackrun plan: stackrun -->\nlookalike")
		f.wantComments(request, f.post(request, Comment{Pipeline: "stackrun-dns", Markdown: "dns"}), "lookalike", "dns")
		f.Faults = []apitest.Fault{{Method: http.MethodPost, Status: http.StatusBadGateway, AfterEffect: true}}
		f.wantComments(request, f.post(request, Comment{Pipeline: "stackrun", Markdown: "/merge"}), "lookalike", "dns", "\n /merge")

		_, oldJob, old := f.planJob(request)
		request.Head = "second"
		long := strings.Repeat("x", MaxMarkdown)
		f.wantComments(request, f.post(request, Comment{Pipeline: "stackrun", Markdown: long, OnlyUpdate: true}), "lookalike", "dns", "for commit second")
		if err := Post(f.Context(), oldJob, old, Comment{Pipeline: "stackrun", Markdown: "old"}); err == nil {
			f.Error("the plan of an earlier commit replaced that of the last")
		}
	})
}

func TestWithoutTheRightToComment(t *testing.T) {
	onBoth(t, func(f *forge) {
		want := "pull-requests: write"
		if f.ReadOnly = !f.gitLab; f.gitLab {
			f.token, want = "", api.TokenVariable
		}
		if err := f.post(f.Open("h"), Comment{Pipeline: "stackrun"}); err == nil || !strings.Contains(err.Error(), want) {
			f.Errorf("got %v", err)
		}
		f.merged("i", "x", "m")
		if got, notes, err := f.collect("m"); len(got) != 1 {
			f.Errorf("the review is lost with the comment: %v: %s", err, notes)
		}
	})
}

func TestMaskFindsTheSecretsWithinAValue(t *testing.T) {
	for variable, shown := range map[string]string{
		`TF_VAR_secrets={"db": {"users": ["open sesame"]}}`:             `"open sesame"`,
		`TF_VAR_passwords={ db = "open sesame" }`:                       `"open sesame"`,
		`GOOGLE_CREDENTIALS={"private_key": "line-one-a\nline-two-b"}`:  "line-two-b",
		`DATABASE_URL=postgres://app:open%20sesame@db.example.com/main`: "open sesame",
		`TF_VAR_proxy=https://app:open%20sesame@example.com`:            "open%20sesame",
		`TF_VAR_slack_webhook=https://example.com/T0/B0/abc`:            "https://example.com/T0/B0/abc",
	} {
		changes := []runner.Change{{Address: "a.b[" + shown + "]", Action: "delete"}}
		report := &runner.Report{Units: []runner.Result{{Diff: shown, Changes: changes, NotDone: changes, MetaTargets: []string{shown}}}}
		Mask(report, []string{variable})
		if got := fmt.Sprint(report.Units); strings.Contains(got, strings.Trim(shown, `"`)) {
			t.Errorf("%s is shown in %s", variable, got)
		}
	}
}

func TestMask(t *testing.T) {
	const text = `a = "hunter2\"hunter2" b = key-line-one c = eu-west-1 d = true /home/me/infra`
	report := &runner.Report{Error: text, Units: []runner.Result{{Diff: text, Error: text, Reason: text, Policies: []runner.PolicyResult{{Output: text}}}}}
	Mask(report, []string{`TF_VAR_db_password=hunter2"hunter2`, "SSH_KEY={\nkey-line-one\n}", "AWS_REGION=eu-west-1", "USE_TOKEN=true", "PWD=/home/me/infra"})
	const masked = `a = "***" b = *** c = eu-west-1 d = true /home/me/infra`
	want := &runner.Report{Error: masked, Units: []runner.Result{{Diff: masked, Error: masked, Reason: masked, Policies: []runner.PolicyResult{{Output: masked}}}}}
	if diff := cmp.Diff(want, report); diff != "" {
		t.Error(diff)
	}
}
