package apitest

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
)

const gitHubCommentLimit = 65536

// GitHubEnv is the environment of a run's jobs, but for the token. before is the
// tip of the branch before a push.
func (s *Server) GitHubEnv(run *Run, before string) map[string]string {
	event, ref := object{"ref": "refs/heads/main", "before": before}, "refs/heads/main"
	if run.Request != nil {
		request := gitHubRequest(run.Request)
		request["head"].(object)["sha"], request["base"].(object)["sha"] = run.Commit, before
		event, ref = object{"number": run.Request.Number, "pull_request": request}, fmt.Sprintf("refs/pull/%d/merge", run.Request.Number)
	}
	file := filepath.Join(s.t.TempDir(), "event.json")
	content, err := json.Marshal(event)
	if err := errors.Join(err, os.WriteFile(file, content, 0o600)); err != nil {
		s.t.Fatal(err)
	}
	return map[string]string{
		"GITHUB_API_URL": s.URL, "GITHUB_REPOSITORY": Repository, "GITHUB_REF": ref,
		"GITHUB_RUN_ID": fmt.Sprint(run.Number), "GITHUB_RUN_NUMBER": fmt.Sprint(run.Number),
		"GITHUB_WORKFLOW_REF": Repository + "/.github/workflows/stackrun.yml@" + ref,
		"GITHUB_EVENT_NAME":   string(run.Event), "GITHUB_EVENT_PATH": file,
	}
}

func gitHubRepository(fork bool) object {
	if fork {
		return object{"full_name": "someone/infra"}
	}
	return object{"full_name": Repository}
}

func gitHubRequest(r *Request) object {
	request := object{
		"number": r.Number, "merged_at": nil, "merge_commit_sha": nil,
		"head": object{"sha": r.Head, "ref": "topic", "repo": gitHubRepository(r.Fork)},
		"base": object{"ref": r.Branch, "repo": gitHubRepository(false)},
	}
	if len(r.Landed) > 0 {
		request["merged_at"], request["merge_commit_sha"] = r.Merged, r.Landed[len(r.Landed)-1]
	}
	return request
}

func gitHubRun(r *Run) object {
	run := object{
		"id": r.Number, "workflow_id": 1, "run_number": r.Number, "event": r.Event, "display_title": "Change",
		"head_branch": "main", "head_sha": r.Commit, "head_repository": gitHubRepository(r.Fork), "conclusion": nil, "updated_at": r.Updated,
	}
	if r.Event == Planning {
		run["head_branch"] = "topic"
	}
	if r.Event == ByHand && !r.Chosen {
		run["display_title"] = "Apply what has changed"
	}
	if r.Conclusion != "" {
		run["conclusion"] = r.Conclusion
	}
	return run
}

func (s *Server) serveGitHub(mux *http.ServeMux) {
	handle := func(method, path string, serve http.HandlerFunc) {
		mux.HandleFunc(method+" /repos/"+Repository+path, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Header.Get("Authorization") != "Bearer "+JobToken:
				refuse(w, http.StatusUnauthorized)
			case r.Header.Get("X-GitHub-Api-Version") != "2022-11-28": // the only one that is served here
				refuse(w, http.StatusBadRequest)
			case r.PathValue("run") != "" && at(s.Runs, r.PathValue("run")) == nil,
				r.PathValue("request") != "" && at(s.Requests, r.PathValue("request")) == nil,
				r.PathValue("comment") != "" && s.comment(r.PathValue("comment")) == nil,
				!slices.Contains([]string{"", "1", "stackrun.yml"}, r.PathValue("workflow")):
				refuse(w, http.StatusNotFound)
			default:
				serve(w, r)
			}
		})
	}
	mux.HandleFunc("GET /user", func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusForbidden) })
	handle("GET", "/actions/runs/{run}", func(w http.ResponseWriter, r *http.Request) { reply(w, gitHubRun(at(s.Runs, r.PathValue("run")))) })
	handle("GET", "/actions/workflows/{workflow}/runs", s.gitHubRuns)
	handle("GET", "/actions/runs/{run}/artifacts", func(w http.ResponseWriter, r *http.Request) {
		var artifacts []object
		if run := at(s.Runs, r.PathValue("run")); run.Record != nil {
			artifacts = append(artifacts, object{"id": run.Number, "name": "review", "expired": run.Expired, "created_at": run.Updated})
		}
		reply(w, object{"total_count": len(artifacts), "artifacts": s.page(w, r, artifacts)})
	})
	handle("GET", "/actions/artifacts/{run}/zip", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, s.storage+"/zip?run="+r.PathValue("run"), http.StatusFound)
	})
	handle("GET", "/commits/{commit}/pulls", func(w http.ResponseWriter, r *http.Request) {
		reply(w, s.page(w, r, s.requestsWith(r.PathValue("commit"), gitHubRequest)))
	})
	handle("GET", "/pulls/{request}", func(w http.ResponseWriter, r *http.Request) {
		reply(w, gitHubRequest(at(s.Requests, r.PathValue("request"))))
	})
	handle("GET", "/issues/{request}/comments", func(w http.ResponseWriter, r *http.Request) {
		var comments []object
		for _, c := range at(s.Requests, r.PathValue("request")).Comments {
			user := object{"login": cmp.Or(c.Author, "github-actions[bot]"), "type": "User"}
			if c.Author == "" {
				user["type"] = "Bot"
			}
			comments = append(comments, object{"id": c.ID, "body": c.Body, "user": user})
		}
		reply(w, s.page(w, r, comments))
	})
	handle("POST", "/issues/{request}/comments", func(w http.ResponseWriter, r *http.Request) {
		s.write(w, r, gitHubCommentLimit, func(body string) { s.Say(at(s.Requests, r.PathValue("request")), "", body) })
	})
	handle("PATCH", "/issues/comments/{comment}", func(w http.ResponseWriter, r *http.Request) {
		s.write(w, r, gitHubCommentLimit, func(body string) { s.comment(r.PathValue("comment")).Body = body })
	})
}

func (s *Server) gitHubRuns(w http.ResponseWriter, r *http.Request) {
	var runs []object
	for _, run := range slices.Backward(s.Runs) {
		fields := gitHubRun(run)
		matches := func(parameter, field string) bool {
			want := r.URL.Query().Get(parameter)
			return want == "" || want == fmt.Sprint(fields[field])
		}
		if !run.Deleted && matches("branch", "head_branch") && matches("event", "event") && matches("head_sha", "head_sha") {
			runs = append(runs, fields)
		}
	}
	reply(w, object{"total_count": len(runs), "workflow_runs": s.page(w, r, runs)})
}

func (s *Server) requestsWith(commit string, describe func(*Request) object) []object {
	var requests []object
	for _, request := range s.Requests {
		if request.Head == commit || slices.Contains(request.Landed, commit) {
			requests = append(requests, describe(request))
		}
	}
	return requests
}

func (s *Server) zipped(record []byte) []byte {
	var archive bytes.Buffer
	files := zip.NewWriter(&archive)
	file, err := files.Create("review.json")
	if err == nil {
		_, err = file.Write(record)
	}
	if err := errors.Join(err, files.Close()); err != nil {
		s.t.Error(err)
	}
	return archive.Bytes()
}
