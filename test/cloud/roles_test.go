package cloud

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/internal/server/cloud"
	"github.com/terrace/terrace/test/rig"
)

// Who may do a thing, besides the server's administrator. Reader is a viewer who may read state, and other an admin of another stack.
const (
	managers = "manager"
	planners = managers + " approver planner"
	viewers  = planners + " viewer reader"
	signedIn = viewers + " other"
)

// Those who may get status, which is chosen so that the request changes nothing that a later row needs.
var table = []struct {
	route, body, who string
	status           int
}{
	{"GET /api/v2/", "", signedIn, 422},
	{"GET /api/v2/ping", "", signedIn, 204},
	{"GET /api/v2/account/details", "", signedIn, 200},
	{"GET /api/v2/organizations/{org}", "", signedIn, 200},
	{"GET /api/v2/organizations/{org}/entitlement-set", "", signedIn, 200},
	{"GET /api/v2/organizations/{org}/projects", "", signedIn, 200},
	{"GET /api/v2/organizations/{org}/workspaces", "", signedIn, 200},
	{"POST /api/v2/organizations/{org}/workspaces", `{"data": {"attributes": {"name": "wep"}}}`, signedIn, 422},
	{"GET /api/v2/organizations/{org}/workspaces/{name}", "", viewers, 200},
	{"GET /api/v2/organizations/{org}/workspaces/{name}?include=outputs", "", viewers, 200},
	{"DELETE /api/v2/organizations/{org}/workspaces/{name}", "", viewers, 422},
	{"POST /api/v2/organizations/{org}/workspaces/{name}/actions/safe-delete", "", viewers, 422},
	{"GET /api/v2/workspaces/{workspace}", "", viewers, 200},
	{"PATCH /api/v2/workspaces/{workspace}", "", viewers, 422},
	{"POST /api/v2/workspaces/{workspace}/relationships/tags", "", viewers, 422},
	{"GET /api/v2/workspaces/{workspace}/tag-bindings", "", viewers, 200},
	{"GET /api/v2/workspaces/{workspace}/effective-tag-bindings", "", viewers, 200},
	{"PATCH /api/v2/workspaces/{workspace}/tag-bindings", "", viewers, 422},
	{"GET /api/v2/workspaces/{workspace}/vars", "", viewers, 200},
	{"GET /api/v2/workspaces/{workspace}/all-vars", "", viewers, 200},
	{"POST /api/v2/workspaces/{workspace}/actions/unlock", "", managers, 409},
	{"POST /api/v2/workspaces/{workspace}/actions/force-unlock", "", managers, 409},
	{"POST /api/v2/workspaces/{workspace}/state-versions", `{"data": {"attributes": {"serial": 9, "md5": "00"}}}`, "", 409},
	{"GET /api/v2/workspaces/{workspace}/current-state-version", "", "reader", 200},
	{"GET /api/v2/workspaces/{workspace}/current-state-version-outputs", "", viewers, 200},
	{"GET /api/v2/state-versions/{version}", "", "reader", 200},
	{"GET /api/v2/state-versions/{version}/download", "", "reader", 200},
	{"GET /api/v2/state-version-outputs/{output}", "", "reader", 200},
	{"POST /api/v2/workspaces/{workspace}/configuration-versions", `{"data": {"attributes": {"auto-queue-runs": false}}}`, planners, 201},
	{"GET /api/v2/configuration-versions/{configuration}", "", "", 200},
	{"POST /api/v2/runs", sameRun, "", 201},
	{"GET /api/v2/runs/{run}", "", viewers, 200},
	{"GET /api/v2/runs/{run}/run-events", "", viewers, 200},
	{"GET /api/v2/plans/{run}", "", viewers, 200},
	{"GET /api/v2/plans/{run}/json-output", "", "reader", 200},
	{"GET /api/v2/plans/{run}/json-output-redacted", "", viewers, 422},
	{"GET /api/v2/applies/{run}", "", viewers, 200},
	{"POST /api/v2/runs/{run}/actions/apply", "", managers + " approver", 409},
	{"POST /api/v2/runs/{run}/actions/discard", "", planners, 202},
	{"POST /api/v2/runs/{run}/actions/cancel", "", planners, 409},
	{"POST /api/v2/workspaces/{workspace}/actions/lock", "", "", 200},
}

const sameRun = `{"data": {"relationships": {"workspace": {"data": {"id": "{workspace}"}}, "configuration-version": {"data": {"id": "{configuration}"}}}}}`

func TestRoutesAndRoles(t *testing.T) {
	t.Parallel()
	s := cliDriven(t)
	tokens := map[string]string{"nobody": "", "admin": rig.AdminToken}
	for name, grant := range map[string]rig.Object{
		"viewer": {"role": "viewer", "stack": "web"}, "planner": {"role": "planner", "stack": "web"}, "approver": {"role": "approver", "stack": "web"},
		"manager": {"role": "admin", "stack": "web"}, "reader": {"role": "viewer", "stack": "web", "state": true},
		"other": {"role": "admin", "stack": "other", "state": true},
	} {
		tokens[name] = s.Account(name, grant).Token
	}
	fill := prepare(t, s)

	for _, row := range table {
		method, path, _ := strings.Cut(fill.Replace(row.route), " ")
		body := fill.Replace(row.body)
		for _, name := range strings.Fields("nobody " + signedIn + " admin") {
			may, want := name == "admin" || slices.Contains(strings.Fields(row.who), name), []int{403}
			switch {
			case name == "nobody":
				want = []int{401}
			case may:
				want = []int{row.status}
			case name == "other" || strings.Contains(row.route+row.body, "{configuration}"): // a client takes any other 404 for an answer
				want = []int{403, 404}
			}
			status, answer := send(t, method, s.URL+path, tokens[name], strings.NewReader(body), int64(len(body)))
			reveals := may && row.who == "reader" && !strings.HasSuffix(row.route, "version") && !strings.HasSuffix(row.route, "{version}")
			namesWorkspace := strings.Contains(answer, `"web"`) || strings.Contains(answer, `\"web\"?`)
			if !slices.Contains(want, status) || strings.Contains(answer, "hunter2") != reveals || name == "other" && may && namesWorkspace {
				t.Errorf("%s as %s: %d %.600s", row.route, name, status, answer)
			}
		}
	}
	if runs := s.Runs("web"); len(runs) != 1 {
		t.Errorf("a repeated request made another run: %+v", runs)
	}
	for _, route := range cloud.Routes() {
		checkCovered(t, s, route)
	}
}

// checkCovered makes sure that a route is in the table, or else opens only to a signature or leads only to a page.
func checkCovered(t *testing.T, s *rig.Server, route cloud.Route) {
	if route.TakesToken() {
		for _, row := range table {
			if row.route == route.Pattern || row.route == "GET "+route.Pattern {
				return
			}
		}
		t.Errorf("the table lacks %s", route.Pattern)
		return
	}
	method, path, _ := strings.Cut(strings.NewReplacer("{", "", "}", "").Replace(route.Pattern), " ")
	want := http.StatusUnauthorized
	if strings.HasPrefix(path, "/app/") {
		want = http.StatusSeeOther
	}
	if status, answer := send(t, method, s.URL+path, rig.AdminToken, nil, 0); status != want {
		t.Errorf("%s: %d %s", route.Pattern, status, answer)
	}
}

// prepare gives the workspace a state and a rejected run, and returns what fills their IDs into a route.
func prepare(t *testing.T, s *rig.Server) *strings.Replacer {
	c, ctx, dir := connect(t, s, rig.AdminToken), t.Context(), t.TempDir()
	c.lock()
	rig.Must(t, c.push(stateFile("ours", 5, "first")))
	c.unlock()
	version, err := c.StateVersions.ReadCurrent(ctx, c.workspace.ID)
	rig.Must(t, err)
	outputs, err := c.StateVersionOutputs.ReadCurrent(ctx, c.workspace.ID)
	rig.Must(t, err)

	rig.Must(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(`resource "terraform_data" "b" {}`), 0o644))
	rig.Must(t, os.WriteFile(filepath.Join(dir, "terrace.hcl"), []byte(settingsFor("tofu")), 0o644))
	files, err := c.ConfigurationVersions.Create(ctx, c.workspace.ID, tfe.ConfigurationVersionCreateOptions{AutoQueueRuns: new(false)})
	rig.Must(t, err)
	rig.Must(t, c.ConfigurationVersions.Upload(ctx, files.UploadURL, dir))
	started, err := c.Runs.Create(ctx, tfe.RunCreateOptions{Workspace: c.workspace, ConfigurationVersion: files})
	rig.Must(t, err)
	s.Settle(strings.TrimPrefix(started.ID, "run-"), "waiting")
	rig.Must(t, c.Runs.Discard(ctx, started.ID, tfe.RunDiscardOptions{}))
	return strings.NewReplacer("{org}", "any", "{name}", "web", "{workspace}", c.workspace.ID, "{version}", version.ID,
		"{output}", outputs.Items[0].ID, "{configuration}", files.ID, "{run}", started.ID)
}
