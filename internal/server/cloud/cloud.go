// Package cloud serves the part of HCP Terraform's API that the stock terraform and tofu use with a cloud block or the
// remote backend. It makes no decisions: it calls the service, which checks permissions and makes changes.
//
// The clients read much into a 404. For a workspace it means "create it", for a state "it is empty", and for a deletion
// "done". So nothing here answers 404 unless that is true, or the caller may not see the workspace at all.
package cloud

import (
	"context"
	"net/http"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/source"
)

// Prefix starts the path of every route that takes a token.
const Prefix = "/api/v2/"

// apiVersion is the oldest with which the clients allow all that is served here.
const apiVersion = "2.6"

// The most bytes that a request's body may have. Older clients send a state within a document, twice and in base64.
const (
	maxDocument    = 4 << 20
	maxInlineState = 128 << 20
)

// call is one request. A handler that returns an error has written nothing.
type call struct {
	w http.ResponseWriter
	r *http.Request
	s *service.Service
}

func (c *call) ctx() context.Context { return c.r.Context() }

// Route is one operation.
type Route struct {
	// Pattern is as http.ServeMux reads it.
	Pattern string
	// MaxBody is the most bytes that the body may have.
	MaxBody int64

	handle func(*call) error
}

// TakesToken reports whether the route must sit behind auth's Authenticate. The others are redirects, or signed links.
func (r Route) TakesToken() bool { return strings.Contains(r.Pattern, Prefix) }

// TakesRunToken reports whether the route is one with which terraform_remote_state or tfe_outputs reads a workspace.
func (r Route) TakesRunToken() bool {
	switch strings.TrimPrefix(r.Pattern, "GET "+Prefix) {
	case "ping", "organizations/{org}/entitlement-set", "organizations/{org}/workspaces/{name}",
		"workspaces/{workspace}/current-state-version", "state-versions/{version}/download",
		"workspaces/{workspace}/current-state-version-outputs", "state-version-outputs/{output}":
		return true
	}
	return false
}

// FollowsRun reports whether a client polls the route while it follows a run.
func (r Route) FollowsRun() bool { return r.Pattern == "GET "+logLinks.pattern() }

// Routes lists every route.
func Routes() []Route {
	api := func(pattern string, handle func(*call) error) Route {
		method, path, _ := strings.Cut(pattern, " ")
		return Route{strings.TrimSpace(method + " " + Prefix + path), maxDocument, handle}
	}
	return []Route{
		api(" ", noSuchRoute),
		api("GET ping", ping),
		api("GET account/details", account),
		api("GET organizations/{org}", organization),
		api("GET organizations/{org}/entitlement-set", entitlements),
		api("GET organizations/{org}/projects", projects),
		api("GET organizations/{org}/workspaces", listWorkspaces),
		api("POST organizations/{org}/workspaces", refuseToCreate),
		api("GET organizations/{org}/workspaces/{name}", onWorkspace(readWorkspace)),
		api("DELETE organizations/{org}/workspaces/{name}", onWorkspace(refuseToChange)),
		api("POST organizations/{org}/workspaces/{name}/actions/safe-delete", onWorkspace(refuseToChange)),
		api("GET workspaces/{workspace}", onWorkspace(readWorkspace)),
		api("PATCH workspaces/{workspace}", onWorkspace(refuseToChange)),
		api("POST workspaces/{workspace}/relationships/tags", onWorkspace(refuseToChange)),
		api("GET workspaces/{workspace}/tag-bindings", onWorkspace(tagBindings)),
		api("GET workspaces/{workspace}/effective-tag-bindings", onWorkspace(effectiveTagBindings)),
		api("PATCH workspaces/{workspace}/tag-bindings", onWorkspace(refuseToChange)),
		api("GET workspaces/{workspace}/vars", onWorkspace(variables)),
		api("GET workspaces/{workspace}/all-vars", onWorkspace(variables)),
		api("POST workspaces/{workspace}/actions/lock", onWorkspace(lock)),
		api("POST workspaces/{workspace}/actions/unlock", onWorkspace(unlock)),
		api("POST workspaces/{workspace}/actions/force-unlock", onWorkspace(forceUnlock)),

		api("GET workspaces/{workspace}/current-state-version", onWorkspace(currentVersion)),
		api("GET workspaces/{workspace}/current-state-version-outputs", onWorkspace(currentOutputs)),
		{"POST " + Prefix + "workspaces/{workspace}/state-versions", maxInlineState, onWorkspace(createVersion)},
		api("GET state-versions/{version}", readVersion),
		api("GET state-versions/{version}/download", downloadState),
		api("GET state-version-outputs/{output}", readOutput),
		{"PUT " + stateLinks.pattern(), service.MaxStateSize, stateLinks.open(uploadState)},
		{"PUT " + jsonStateLinks.pattern(), 2 * service.MaxStateSize, jsonStateLinks.open(dropJSONState)},

		api("POST workspaces/{workspace}/configuration-versions", onWorkspace(createConfiguration)),
		api("GET configuration-versions/{configuration}", readConfiguration),
		{"PUT " + archiveLinks.pattern(), source.MaxArchiveSize, archiveLinks.open(uploadArchive)},
		api("POST runs", createRun),
		api("GET runs/{run}", onRun(readRun)),
		api("GET runs/{run}/run-events", onRun(runEvents)),
		api("POST runs/{run}/actions/apply", decide(confirm)),
		api("POST runs/{run}/actions/discard", decide(discard)),
		api("POST runs/{run}/actions/cancel", decide(cancel)),
		api("GET plans/{run}", onRun(readPlan)),
		api("GET plans/{run}/json-output", onRun(readPlanJSON)),
		api("GET plans/{run}/json-output-redacted", onRun(refuseToShow)),
		api("GET applies/{run}", readApply),
		{"GET " + logLinks.pattern(), 0, logLinks.open(readLog)},
		{"GET /app/{org}/{name}/runs/{run}", 0, goToRun},
	}
}

// Handler serves the route.
func (r Route) Handler(s *service.Service) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("TFP-API-Version", apiVersion)
		c := &call{w, request, s}
		if r.TakesToken() && auth.From(c.ctx()) == nil {
			c.fail(auth.ErrUnauthenticated)
			return
		}
		if err := r.handle(c); err != nil {
			c.fail(err)
		}
	})
}

// noSuchRoute is no 404, which a client could take for an answer.
func noSuchRoute(c *call) error {
	return diag.Errorf("Terrace does not serve that part of HCP Terraform's API",
		"It serves what the terraform and tofu commands need, and not %s %s.", c.r.Method, c.r.URL.Path)
}

func ping(c *call) error { return c.done() }
