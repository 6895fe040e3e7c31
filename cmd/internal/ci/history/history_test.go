package history

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stackrun/stackrun/cmd/internal/ci/apitest"
)

// A record is a run in GitHub's words, oldest first. The run for the commit
// "this" is the one that asks. A word after the commit says that the run was started
// by hand: for "all" units, or for the "changes".
type record struct {
	commit, conclusion string
	ended              int64
}

var cases = map[string]struct {
	before  string
	records []record
	bases   []string
	all     string // part of the reason to apply every unit
	failure string
	stale   bool
}{
	"after a success": {
		before: "b", records: []record{{"a", "success", 1}, {"b", "success", 2}, {"this", "", 3}},
		bases: []string{"b"},
	},
	"after a failure, which a revert must not hide": {
		before: "b", records: []record{{"a", "success", 1}, {"b", "failure", 2}, {"this", "", 3}},
		bases: []string{"a", "b"}, failure: "b",
	},
	"after a run dropped from the queue": {
		before: "c", records: []record{{"a", "success", 3}, {"b", "failure", 4}, {"c", "cancelled", 2}, {"this", "", 5}},
		bases: []string{"a", "b", "c"}, failure: "b",
	},
	"after a push that started no run": {
		before: "b", records: []record{{"a", "success", 1}, {"this", "", 3}},
		bases: []string{"a", "b"},
	},
	"a failure before the last success": {
		before: "b", records: []record{{"a", "failure", 1}, {"b", "success", 2}, {"this", "", 3}},
		bases: []string{"b"},
	},
	"an old run that was run again": {
		before: "b", records: []record{{"a", "failure", 3}, {"b", "success", 2}, {"this", "", 4}},
		bases: []string{"a", "b"}, failure: "a",
	},
	"a manual run": {
		records: []record{{"a", "success", 1}, {"this all", "", 2}},
		bases:   []string{"a"},
	},
	"a manual run of all that failed": {
		before: "a", records: []record{{"a", "success", 1}, {"a all", "failure", 2}, {"this", "", 3}},
		bases: []string{"a"}, all: "by hand", failure: "a",
	},
	"a manual run of all that was dropped while a push was applied": {
		before: "a", records: []record{{"a", "success", 2}, {"a all", "cancelled", 1}, {"this", "", 3}},
		bases: []string{"a"}, all: "by hand",
	},
	"a manual run of all that was taken over": {
		before: "b", records: []record{{"a all", "failure", 1}, {"b", "success", 2}, {"this", "", 3}},
		bases: []string{"b"},
	},
	"a manual run of the changes that failed": {
		before: "a", records: []record{{"a", "success", 1}, {"a changes", "failure", 2}, {"this", "", 3}},
		bases: []string{"a"}, failure: "a",
	},
	"newer runs that only wait, or were dropped": {
		before: "a", records: []record{{"a", "success", 1}, {"this", "", 2}, {"c", "cancelled", 3}, {"d", "", 4}},
		bases: []string{"a"},
	},
	"the first run":   {before: "a", records: []record{{"this", "", 1}}, bases: []string{"a"}, all: "No earlier run"},
	"no success yet":  {before: "a", records: []record{{"a", "failure", 1}, {"this", "", 2}}, bases: []string{"a"}, all: "No earlier run", failure: "a"},
	"a newer success": {records: []record{{"this", "", 3}, {"b", "success", 2}}, all: "No earlier run", stale: true},
	"a newer failure": {records: []record{{"this", "", 3}, {"b", "failure", 2}}, all: "No earlier run", stale: true},
}

// job returns the environment of the last run for the commit "this", on both systems at once.
func job(t *testing.T, before string, records []record) (map[string]string, *apitest.Server) {
	server := apitest.Start(t)
	this := &apitest.Run{Event: apitest.Push}
	for _, r := range records {
		commit, manual, _ := strings.Cut(r.commit, " ")
		run := server.Begin(apitest.Run{Event: apitest.Push, Commit: commit, Conclusion: r.conclusion, Chosen: manual == "all"})
		run.Updated = time.Unix(r.ended, 0)
		if manual != "" {
			run.Event = apitest.ByHand
		}
		if commit == "this" {
			this = run
		}
		server.Begin(apitest.Run{Event: apitest.Schedule, Commit: "drift", Conclusion: "success"})
	}
	env := server.GitHubEnv(this, before)
	env["GITHUB_TOKEN"] = apitest.JobToken
	maps.Copy(env, server.GitLabEnv(this, before))
	return env, server
}

func lookUp(env map[string]string) func(string) string {
	return func(name string) string { return env[name] }
}

var systems = map[string]struct {
	token string
	read  func(*testing.T, map[string]string) (History, error)
}{
	"github": {"GITHUB_TOKEN", func(t *testing.T, env map[string]string) (History, error) {
		return FromGitHub(t.Context(), lookUp(env))
	}},
	"gitlab": {"CI_JOB_TOKEN", func(t *testing.T, env map[string]string) (History, error) {
		return FromGitLab(t.Context(), lookUp(env), "stackrun")
	}},
}

func TestBases(t *testing.T) {
	for system, s := range systems {
		for name, c := range cases {
			t.Run(system+"/"+name, func(t *testing.T) {
				env, _ := job(t, c.before, c.records)
				h, err := s.read(t, env)
				if err != nil {
					t.Fatal(err)
				}
				if got := h.Bases(); !slices.Equal(got, c.bases) {
					t.Errorf("got the bases %q, want %q", got, c.bases)
				}
				if why := h.WhyEverything(); (why == "") != (c.all == "") || !strings.Contains(why, c.all) {
					t.Errorf("WhyEverything: %q", why)
				}
				if got := h.LastFailure("this"); got != c.failure {
					t.Errorf("LastFailure: %q", got)
				}
				if err := h.RequireNewest(); (err != nil) != c.stale {
					t.Errorf("RequireNewest: %v", err)
				}
			})
		}
	}
}

func TestExpiredRunsAreNoFirstRun(t *testing.T) {
	forgotten := func(system string, deleted int, records ...record) bool {
		env, server := job(t, "a", append(records, record{"this", "", 999}))
		for _, run := range server.Runs[:deleted] {
			run.Deleted = true
		}
		h, err := systems[system].read(t, env)
		if err != nil {
			t.Fatal(err)
		}
		return h.Forgotten
	}
	success, failure := record{"a", "success", 1}, record{"b", "failure", 2}
	if !forgotten("github", 2, success) || !forgotten("github", 1, success, failure) || forgotten("github", 1, failure, success) {
		t.Error("a success counts if and only if it has not expired")
	}
	for system := range systems {
		if forgotten(system, 0, failure) || !forgotten(system, 0, append([]record{success}, slices.Repeat([]record{failure}, 100)...)...) {
			t.Errorf("%s: a first run is not told from one whose last success is too far back", system)
		}
	}
}

func TestTheGuardMakesOneCall(t *testing.T) {
	for name, c := range cases {
		env, server := job(t, c.before, c.records)
		h, err := NewerFromGitHub(t.Context(), lookUp(env))
		if err != nil || (h.RequireNewest() != nil) != c.stale || server.Calls != 1 {
			t.Errorf("%s: %v, %v, in %d calls", name, err, h.RequireNewest(), server.Calls)
		}
		server.PageSize, server.Faults = 1, []apitest.Fault{{Status: 502}}
		if h, err := NewerFromGitHub(t.Context(), lookUp(env)); err != nil || (h.RequireNewest() != nil) != c.stale {
			t.Errorf("%s, past a fault and over pages: %v, %v", name, err, h.RequireNewest())
		}
	}
}

func TestARetryDoesNotMakeACommitNewer(t *testing.T) {
	env, _ := job(t, "", []record{{"this", "failure", 1}, {"b", "success", 2}, {"this", "", 3}})
	h, err := systems["gitlab"].read(t, env)
	if err != nil || h.RequireNewest() == nil {
		t.Errorf("the retry may go ahead: %v", err)
	}
}

func TestWithoutATokenOnlyThePushIsKnown(t *testing.T) {
	for system, s := range systems {
		for before, want := range map[string][]string{"a": {"a"}, "0000000000": nil} {
			env, _ := job(t, before, nil)
			delete(env, s.token)
			if h, err := s.read(t, env); err != nil || h.Recorded || !slices.Equal(h.Bases(), want) || (h.WhyEverything() != "") != (want == nil) {
				t.Errorf("%s: got %+v, %v", system, h, err)
			}
		}
	}
}

func TestARefusalIsNotAnEmptyHistory(t *testing.T) {
	for system, s := range systems {
		env, _ := job(t, "a", nil)
		env[s.token] = "expired"
		if _, err := s.read(t, env); err == nil || !strings.Contains(err.Error(), "401") || strings.Contains(err.Error(), "expired") {
			t.Errorf("%s: got %v", system, err)
		}
	}
}
