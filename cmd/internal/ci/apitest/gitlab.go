package apitest

import (
	"fmt"
	"net/http"
	"slices"
)

const (
	gitLabCommentLimit = 1_000_000
	// gitLabBot is the user of the [AccessToken].
	gitLabBot = 7
)

var gitLabSources = map[Event]string{Push: "push", ByHand: "web", Planning: "merge_request_event", Schedule: "schedule"}

// GitLabEnv is the variables of a run's jobs, but for the [AccessToken]. before is
// the tip of the branch before a push.
func (s *Server) GitLabEnv(run *Run, before string) map[string]string {
	env := map[string]string{
		"CI_API_V4_URL": s.URL + "/api/v4", "CI_JOB_TOKEN": JobToken, "CI_PROJECT_ID": "1",
		"CI_PIPELINE_ID": fmt.Sprint(run.Number), "CI_PIPELINE_SOURCE": gitLabSources[run.Event], "CI_COMMIT_SHA": run.Commit,
	}
	if run.Request == nil {
		env["CI_COMMIT_BRANCH"], env["CI_COMMIT_BEFORE_SHA"] = "main", before
		return env
	}
	env["CI_MERGE_REQUEST_IID"], env["CI_MERGE_REQUEST_DIFF_BASE_SHA"] = fmt.Sprint(run.Request.Number), before
	env["CI_MERGE_REQUEST_PROJECT_ID"], env["CI_MERGE_REQUEST_SOURCE_PROJECT_ID"] = "1", fmt.Sprint(gitLabProject(run.Request.Fork))
	return env
}

func gitLabProject(fork bool) int {
	if fork {
		return 2
	}
	return 1
}

func gitLabRequest(r *Request) object {
	request := object{
		"iid": r.Number, "state": "opened", "sha": r.Head, "merge_commit_sha": nil, "squash_commit_sha": nil, "merged_at": nil,
		"target_branch": r.Branch, "source_project_id": gitLabProject(r.Fork), "target_project_id": 1,
	}
	if len(r.Landed) > 0 {
		request["state"], request["merged_at"] = "merged", r.Merged
		if tip := r.Landed[len(r.Landed)-1]; tip != r.Head && !r.Rebased { // a fast-forward makes no commit
			request["merge_commit_sha"] = tip
		}
	}
	return request
}

func (s *Server) serveGitLab(mux *http.ServeMux) {
	handle := func(method, path string, jobsMay bool, serve http.HandlerFunc) {
		mux.HandleFunc(method+" /api/v4"+path, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Header.Get("Private-Token") != AccessToken && (!jobsMay || r.Header.Get("Job-Token") != JobToken):
				refuse(w, http.StatusUnauthorized)
			case r.PathValue("request") != "" && at(s.Requests, r.PathValue("request")) == nil,
				r.PathValue("comment") != "" && s.comment(r.PathValue("comment")) == nil:
				refuse(w, http.StatusNotFound)
			default:
				serve(w, r)
			}
		})
	}
	const project, request = "/projects/1", "/projects/1/merge_requests/{request}"
	handle("GET", "/user", false, func(w http.ResponseWriter, _ *http.Request) { reply(w, object{"id": gitLabBot}) })
	handle("GET", project+"/deployments", true, s.gitLabDeployments)
	handle("GET", project+"/jobs/artifacts/{ref}/raw/.stackrun-ci/reports/review.json", true, s.gitLabArtifact)
	handle("GET", project+"/repository/commits/{commit}/merge_requests", true, func(w http.ResponseWriter, r *http.Request) {
		reply(w, s.page(w, r, s.requestsWith(r.PathValue("commit"), gitLabRequest)))
	})
	handle("GET", request, true, func(w http.ResponseWriter, r *http.Request) {
		reply(w, gitLabRequest(at(s.Requests, r.PathValue("request"))))
	})
	handle("GET", request+"/notes", true, func(w http.ResponseWriter, r *http.Request) {
		var notes []object
		for _, c := range at(s.Requests, r.PathValue("request")).Comments {
			author := object{"id": gitLabBot}
			if c.Author != "" {
				author = object{"id": gitLabBot + 1, "username": c.Author}
			}
			notes = append(notes, object{"id": c.ID, "body": c.Body, "author": author})
		}
		if r.URL.Query().Get("sort") != "asc" {
			slices.Reverse(notes)
		}
		reply(w, s.page(w, r, notes))
	})
	handle("POST", request+"/notes", false, func(w http.ResponseWriter, r *http.Request) {
		s.write(w, r, gitLabCommentLimit, func(body string) { s.Say(at(s.Requests, r.PathValue("request")), "", body) })
	})
	handle("PUT", request+"/notes/{comment}", false, func(w http.ResponseWriter, r *http.Request) {
		s.write(w, r, gitLabCommentLimit, func(body string) { s.comment(r.PathValue("comment")).Body = body })
	})
}

func (s *Server) gitLabDeployments(w http.ResponseWriter, r *http.Request) {
	statuses := map[string]string{"": "created", "success": "success", "failure": "failed", "cancelled": "canceled"}
	var deployments []object
	for _, run := range s.Runs {
		if run.Event != Push && run.Event != ByHand || r.URL.Query().Get("environment") != "stackrun" {
			continue
		}
		job := object{"name": "stackrun-apply", "pipeline": object{"id": run.Number, "source": gitLabSources[run.Event]}}
		if run.Event == ByHand && !run.Chosen {
			job["name"] = "stackrun-apply-changes"
		}
		deployments = append(deployments, object{
			"id": run.Number, "sha": run.Commit, "status": statuses[run.Conclusion], "updated_at": run.Updated, "deployable": job,
		})
	}
	if r.URL.Query().Get("sort") == "desc" {
		slices.Reverse(deployments)
	}
	reply(w, s.page(w, r, deployments))
}

// gitLabArtifact serves a file of the last pipeline of a ref that succeeded.
func (s *Server) gitLabArtifact(w http.ResponseWriter, r *http.Request) {
	for _, run := range slices.Backward(s.Runs) {
		if run.Request == nil || run.Fork || run.Conclusion != "success" || r.PathValue("ref") != fmt.Sprintf("refs/merge-requests/%d/head", run.Request.Number) {
			continue
		}
		if run.Record != nil && !run.Expired && r.URL.Query().Get("job") == "stackrun-plan" {
			http.Redirect(w, r, fmt.Sprint(s.storage, "/raw?run=", run.Number), http.StatusFound)
			return
		}
		break
	}
	refuse(w, http.StatusNotFound)
}
