package forgetest

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/forge"
)

// InstallationToken is GitHub's other token, which is like an app's or a workflow's: its account is Self[bot].
const InstallationToken = "stand-in-installation-token"

func (s *Server) gitHub() {
	s.RepoURL = s.Config.URL + "/acme/shop.git"
	const repo = "/api/v3/repos/acme/shop"
	login := func(x exchange) string {
		return map[string]string{"Bearer " + Token: Self, "Bearer " + InstallationToken: Self + "[bot]"}[x.Header.Get("Authorization")]
	}
	route := s.route(func(x exchange) bool {
		if login(x) == "" {
			x.refuse(http.StatusUnauthorized, "Bad credentials")
		}
		return login(x) != ""
	})
	shape := func(p forge.Pull) object {
		return object{
			"id": 9000 + p.Number, "number": p.Number, "html_url": p.URL,
			"state": pick(p.Open, "open", "closed"), "base": object{"ref": p.Base, "repo": object{"id": 1}},
			"head": object{"ref": "topic", "sha": p.Head, "repo": object{"id": pick(p.Fork, 2, 1)}},
		}
	}
	route("GET /api/v3/user", func(x exchange) {
		if login(x) != Self {
			x.refuse(http.StatusForbidden, "Resource not accessible by integration")
			return
		}
		x.answer(http.StatusOK, object{"login": Self})
	})
	route("POST /api/graphql", func(x exchange) {
		x.answer(http.StatusOK, object{"data": object{"viewer": object{"login": login(x)}}})
	})
	route("GET "+repo+"/pulls", func(x exchange) { paged(x, s.open(x.FormValue("base")), shape) })
	route("GET "+repo+"/pulls/{pull}", s.withPull(func(x exchange, p forge.Pull) { x.answer(http.StatusOK, shape(p)) }))
	route("GET "+repo+"/issues/{pull}/comments", s.withPull(func(x exchange, p forge.Pull) {
		paged(x, s.comments(p.Number), func(c Comment) object { return object{"id": c.ID, "body": c.Body, "user": object{"login": c.Author}} })
	}))
	route("POST "+repo+"/issues/{pull}/comments", s.withPull(func(x exchange, p forge.Pull) {
		var in struct{ Body string }
		x.read(&in)
		if len([]rune(in.Body)) > 65536 {
			x.refuse(http.StatusUnprocessableEntity, "Validation Failed")
			return
		}
		x.answer(http.StatusCreated, object{"id": s.state.AddComment(p.Number, login(x), in.Body).ID})
	}))
	route("PATCH "+repo+"/issues/comments/{id}", s.change)
	route("DELETE "+repo+"/issues/comments/{id}", s.change)
	route("POST "+repo+"/statuses/{sha}", func(x exchange) {
		var in map[string]string
		x.read(&in)
		if len([]rune(in["description"])) > 140 {
			x.refuse(http.StatusUnprocessableEntity, "Validation Failed")
			return
		}
		s.addStatus(x, Status{x.PathValue("sha"), in["context"], in["state"], in["description"], in["target_url"]}, "error", "failure", "pending", "success")
	})
}

func (s *Server) gitLab() {
	s.RepoURL = s.Config.URL + "/acme/infra/shop.git"
	const project = "/api/v4/projects/acme%2Finfra%2Fshop"
	route := s.route(func(x exchange) bool {
		known := x.Header.Get("Authorization") == "Bearer "+Token || x.Header.Get("Private-Token") == Token
		if !known {
			x.refuse(http.StatusUnauthorized, "401 Unauthorized")
		}
		return known
	})
	shape := func(p forge.Pull) object {
		return object{
			"id": 9000 + p.Number, "iid": p.Number, "web_url": p.URL,
			"state": pick(p.Open, "opened", "merged"), "target_branch": p.Base, "sha": p.Head,
			"source_project_id": pick(p.Fork, 2, 1), "target_project_id": 1,
		}
	}
	const request = project + "/merge_requests/{pull}"
	route("GET /api/v4/user", func(x exchange) { x.answer(http.StatusOK, object{"id": 1, "username": Self}) })
	route("GET "+project+"/merge_requests", func(x exchange) { paged(x, s.open(x.FormValue("target_branch")), shape) })
	route("GET "+request, s.withPull(func(x exchange, p forge.Pull) { x.answer(http.StatusOK, shape(p)) }))
	route("GET "+request+"/notes", s.withPull(func(x exchange, p forge.Pull) {
		paged(x, s.comments(p.Number), func(c Comment) object {
			return object{"id": c.ID, "body": c.Body, "author": object{"username": c.Author}}
		})
	}))
	route("POST "+request+"/notes", s.withPull(func(x exchange, p forge.Pull) {
		var in struct{ Body string }
		x.read(&in)
		x.answer(http.StatusCreated, object{"id": s.state.AddComment(p.Number, Self, in.Body).ID})
	}))
	route("PUT "+request+"/notes/{id}", s.change)
	route("DELETE "+request+"/notes/{id}", s.change)
	route("POST "+project+"/statuses/{sha}", func(x exchange) {
		var in map[string]string
		x.read(&in)
		status := Status{x.PathValue("sha"), in["name"], in["state"], in["description"], in["target_url"]}
		for _, last := range slices.Backward(s.state.Statuses) {
			if last.Commit != status.Commit || last.Context != status.Context {
				continue
			}
			if last.State == "pending" && status.State == "pending" {
				x.refuse(http.StatusBadRequest, "Cannot transition status via :enqueue from :pending")
				return
			}
			break
		}
		s.addStatus(x, status, "pending", "running", "success", "failed", "canceled", "skipped")
	})
}

func (s *Server) azure() {
	s.RepoURL = s.Config.URL + "/acme/Web%20Shop/_git/shop"
	const repo = "/acme/Web%20Shop/_apis/git/repositories/shop"
	route := s.route(func(x exchange) bool {
		_, password, _ := x.BasicAuth()
		switch {
		case password != Token:
			x.w.WriteHeader(http.StatusNonAuthoritativeInfo)
			fmt.Fprint(x.w, "<html>Sign in</html>")
		case x.URL.Query().Get("api-version") == "":
			x.refuse(http.StatusBadRequest, "No api-version was supplied")
		default:
			return true
		}
		return false
	})
	shape := func(p forge.Pull) object {
		return object{
			"pullRequestId": p.Number,
			"status":        pick(p.Open, "active", "completed"), "sourceRefName": "refs/heads/topic", "targetRefName": "refs/heads/" + p.Base,
			"lastMergeSourceCommit": object{"commitId": p.Head}, "forkSource": pick(p.Fork, object{"name": "refs/heads/topic"}, nil),
		}
	}
	list := func(x exchange, value []object) { x.answer(http.StatusOK, object{"count": len(value), "value": value}) }
	const request = repo + "/pullrequests/{pull}"
	route("GET /acme/_apis/connectionData", func(x exchange) {
		x.answer(http.StatusOK, object{"authenticatedUser": object{"id": "id-" + Self}})
	})
	route("GET "+repo+"/pullrequests", func(x exchange) {
		list(x, window(s.open(strings.TrimPrefix(x.FormValue("searchCriteria.targetRefName"), "refs/heads/")), x.number("$skip"), x.number("$top"), shape))
	})
	route("GET "+request, s.withPull(func(x exchange, p forge.Pull) { x.answer(http.StatusOK, shape(p)) }))
	route("GET "+request+"/iterations", s.withPull(func(x exchange, p forge.Pull) {
		list(x, []object{{"id": 1, "sourceRefCommit": object{"commitId": p.Head}}})
	}))
	route("GET "+request+"/threads", s.withPull(func(x exchange, p forge.Pull) {
		// A deleted comment stays in the list.
		all := slices.DeleteFunc(slices.Clone(s.state.Comments), func(c Comment) bool { return c.Pull != p.Number })
		list(x, window(all, 0, len(all), func(c Comment) object {
			return object{"id": c.ID, "comments": []object{{"id": 1, "content": c.Body, "isDeleted": c.Deleted, "author": object{"id": "id-" + c.Author}}}}
		}))
	}))
	route("POST "+request+"/threads", s.withPull(func(x exchange, p forge.Pull) {
		var in struct{ Comments [1]struct{ Content string } }
		x.read(&in)
		x.answer(http.StatusOK, object{"id": s.state.AddComment(p.Number, Self, in.Comments[0].Content).ID})
	}))
	route("PATCH "+request+"/threads/{id}/comments/1", s.change)
	route("DELETE "+request+"/threads/{id}/comments/1", s.change)
	status := func(x exchange, commit string) {
		var in struct {
			State, Description, TargetURL string
			Context                       struct{ Genre, Name string }
		}
		x.read(&in)
		s.addStatus(x, Status{commit, path.Join(in.Context.Genre, in.Context.Name), in.State, in.Description, in.TargetURL}, "pending", "succeeded", "failed", "error")
	}
	route("POST "+repo+"/commits/{sha}/statuses", func(x exchange) { status(x, x.PathValue("sha")) })
	route("POST "+request+"/statuses", s.withPull(func(x exchange, p forge.Pull) { status(x, p.Head) }))
}
