package api

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/test/rig"
)

// Who may do a thing, besides the server's administrator. Dev is an admin of that deployment alone, and other of another stack.
const (
	adminOnly = ""
	managers  = "manager"
	approvers = managers + " approver"
	planners  = approvers + " planner"
	wholeView = planners + " viewer reader"
	viewers   = wholeView + " dev"
	signedIn  = viewers + " other"
)

// access is one row of the table. Those who may get status, which is chosen so that the request changes nothing that a later row needs.
type access struct {
	operation, query, body, who string
	status                      int
}

const (
	prd          = `{"deployment": "prd", "digest": "stale"}`
	prdOfRollout = `{"plans": [{"run": "{id}", "deployment": "prd", "digest": "stale"}]}`
)

var table = []access{
	{"GET /openapi.json", "", "", signedIn, 200},
	{"GET /me", "", "", signedIn, 200},
	{"GET /stacks", "", "", signedIn, 200},
	{"POST /stacks", "", `{"name": 1}`, adminOnly, 422},
	{"GET /stacks/{name}", "", "", viewers, 200},
	{"PATCH /stacks/{name}", "", `{"notify": ["ops@example.com"]}`, adminOnly, 200},
	{"DELETE /stacks/{name}", "", "", managers, 409},
	{"POST /stacks/{name}/runs", "", `{"unknown": true}`, planners + " dev", 422},
	{"POST /stacks/{name}/runs", "", `{"deployments": ["absent"]}`, planners, 422},
	{"POST /stacks/{name}/uploads", "", "", planners + " dev", 422},
	{"GET /stacks/{name}/runs", "", "", viewers, 200},
	{"GET /stacks/{name}/runs", "limit=many", "", viewers, 422},
	{"GET /runs", "", "", signedIn, 200},
	{"GET /awaiting", "", "", signedIn, 200},
	{"GET /runs/{id}", "", "", viewers, 200},
	{"POST /runs/{id}/approve", "", prd, approvers, 409},
	{"POST /runs/{id}/approve", "", `{"deployment": "dev", "digest": "stale"}`, approvers + " dev", 409},
	{"POST /runs/{id}/reject", "", prd, approvers, 409},
	{"POST /runs/{id}/cancel", "", `{"comment": 1}`, planners + " dev", 422},
	{"POST /runs/{id}/apply", "", `{"deployments": ["prd"]}`, planners, 409},
	{"POST /runs/{id}/rollback", "", `{"deployments": ["prd"]}`, planners, 409},
	{"POST /rollouts", "", `{"stacks": ["shop"], "deployments": ["absent"]}`, planners + " dev", 422},
	{"GET /rollouts/{id}", "", "", viewers, 200},
	{"POST /rollouts/{id}/approve", "", prdOfRollout, approvers, 409},
	{"POST /rollouts/{id}/reject", "", prdOfRollout, approvers, 409},
	{"GET /runs/{id}/logs", "", "", viewers, 200},
	{"GET /runs/{id}/logs", "deployment=prd", "", wholeView, 200},
	{"GET /runs/{id}/diff", "", "", viewers, 200},
	{"GET /runs/{id}/diff", "deployment=prd", "", wholeView, 200},
	{"GET /runs/{id}/activity", "", "", viewers, 200},
	{"GET /runs/{id}/view", "", "", viewers, 200},
	{"GET /runs/{id}/view/{hash}", "", "", wholeView, 200},
	{"GET /stacks/{name}/outputs", "", "", viewers, 200},
	{"GET /stacks/{name}/outputs", "deployment=prd", "", wholeView, 200},
	{"GET /stacks/{name}/outputs", "show_sensitive=true", "", "reader", 200},
	{"GET /stacks/{name}/variables", "", "", viewers, 200},
	{"GET /stacks/{name}/states", "", "", viewers, 200},
	{"GET /stacks/{name}/states/history", "deployment=prd", "", wholeView, 200},
	{"GET /resources", "q=terraform_data", "", signedIn, 200},
	{"GET /resources", "stack=shop", "", viewers, 200},
	{"GET /stacks/{name}/resource", "deployment=prd&address=terraform_data.a", "", wholeView, 200},
	{"GET /runs/{id}/why", "address=terraform_data.b", "", viewers, 200},
	{"GET /runs/{id}/why", "address=terraform_data.b&deployment=prd", "", wholeView, 200},
	{"GET /stacks/{name}/states/changes", "deployment=prd", "", "reader", 200},
	{"GET /stacks/{name}/states/changes", "deployment=prd&since=1", "", "reader", 200},
	{"GET /stacks/{name}/states/changes", "deployment=prd&version=99", "", "reader", 404},
	{"GET /stacks/{name}/states/content", "deployment=prd", "", "reader", 200},
	{"PUT /stacks/{name}/states/commands/{id}", "", `{"command": "show", "deployment": "prd"}`, "reader", 422},
	{"PUT /stacks/{name}/states/commands/{id}", "", `{"command": "rm", "deployment": "prd"}`, adminOnly, 422},
	{"PUT /stacks/{name}/states/commands/{id}", "", `{"command": "force-unlock", "deployment": "prd"}`, managers, 422},
	{"PUT /stacks/{name}/states/pushes/{id}", "deployment=prd", secret, adminOnly, 422},
	{"PUT /stacks/{name}/states/imports/{id}", "deployment=prd", secret, adminOnly, 422},
	{"GET /stacks/{name}/states/commands/{id}", "", "", signedIn, 404},
	{"GET /stacks/{name}/files", "deployment=prd", "", "reader", 200},
	{"GET /stacks/{name}/files/content", "deployment=prd&path=none", "", "reader", 404},
	{"GET /stacks/{name}/secrets", "", "", viewers, 200},
	{"PUT /stacks/{name}/secrets/{secret}", "", `{"value": "` + secret + `", "deployment": "dev"}`, managers + " dev", 200},
	{"PUT /stacks/{name}/secrets/{secret}", "", `{"value": "` + secret + `"}`, managers, 200},
	{"PUT /stacks/{name}/secrets/{secret}", "", `{"value": ["` + secret + `"]}`, managers + " dev", 422},
	{"PUT /stacks/{name}/secrets/{secret}", "", secret, managers + " dev", 400},
	{"DELETE /stacks/{name}/secrets/{secret}", "", "", managers, 200},
	{"PUT /varsets/{varset}/secrets/{secret}", "", `{"value": "` + secret + `"}`, adminOnly, 200},
	{"GET /varsets", "", "", adminOnly, 200},
	{"DELETE /varsets/{varset}/secrets/{secret}", "", "", adminOnly, 200},
	{"POST /credentials", "", `{"name": "shop", "host": "git.example", "token": "` + secret + `"}`, adminOnly, 201},
	{"GET /credentials", "", "", adminOnly, 200},
	{"DELETE /credentials/{name}", "", "", adminOnly, 200},
	{"PATCH /settings", "", `{"retention_days": 30}`, adminOnly, 200},
	{"POST /policy-sets", "", `{"name": "shop", "files": {"policies.hcl": "policy \"a\" { query = \"data.a.deny\" }", "a.rego": "package a\ndeny := []"}}`, adminOnly, 201},
	{"DELETE /policy-sets/{name}", "", "", adminOnly, 200},
	{"GET /settings", "", "", adminOnly, 200},
	{"POST /webhooks", "", `{"name": "shop", "url": "HOOK/` + secret + `", "secret": "` + secret + `"}`, adminOnly, 201},
	{"GET /webhooks", "", "", adminOnly, 200},
	{"POST /webhooks/{name}/test", "", "", adminOnly, 200},
	{"DELETE /webhooks/{name}", "", "", adminOnly, 200},
	{"POST /invitations", "", `{"name": "guest", "grants": [{"role": "viewer"}]}`, adminOnly, 201},
	{"POST /service-accounts", "", `{"name": "robot"}`, adminOnly, 201},
	{"GET /users", "", "", adminOnly, 200},
	{"PUT /users/{user}/grants", "", `{"grants": []}`, adminOnly, 200},
	{"POST /users/{user}/link", "", `{"host": "git.example", "id": "7"}`, adminOnly, 200},
	{"POST /users/{user}/unlink", "", `{"host": "https://GIT.example/", "id": "7"}`, adminOnly, 200},
	{"POST /stacks/{name}/unlock", "", `{"deployment": "prd"}`, planners, 409},
	{"POST /users/{user}/disable", "", "", adminOnly, 200},
	{"POST /users/{user}/enable", "", "", adminOnly, 200},
	{"PUT /groups", "", `{"name": "/ops/on call", "grants": [{"role": "viewer"}]}`, adminOnly, 200},
	{"GET /groups", "", "", adminOnly, 200},
	{"POST /tokens", "", `{"name": "mine"}`, signedIn, 201},
	{"POST /tokens", "", `{"name": "theirs", "user": "robot"}`, adminOnly, 201},
	{"GET /tokens", "", "", signedIn, 200},
	{"GET /tokens", "user=robot", "", adminOnly, 200},
	{"DELETE /tokens/{id}", "", "", adminOnly, 200},
	{"POST /repositories", "", `{"name": "infra", "repo": "REPO", "paused": true}`, adminOnly, 201},
	{"GET /repositories", "", "", signedIn, 200},
	{"GET /repositories/{repository}", "", "", viewers, 200},
	{"PATCH /repositories/{repository}", "", `{"notify": ["ops@example.com"]}`, adminOnly, 200},
	{"DELETE /repositories/{repository}", "", "", adminOnly, 200},
	{"POST /modules", "", `{"address": "acme/vpc/aws", "repo": "REPO"}`, adminOnly, 201},
	{"GET /modules", "", "", signedIn, 200},
	{"GET /modules/{namespace}/{module}/{system}", "", "", signedIn, 200},
	{"GET /modules/{namespace}/{module}/{system}/{version}", "", "", signedIn, 404},
	{"DELETE /modules/{namespace}/{module}/{system}/{version}", "", "", adminOnly, 404},
	{"DELETE /modules/{namespace}/{module}/{system}", "", "", adminOnly, 200},
	{"GET /audit", "", "", signedIn, 200},
	{"GET /audit", "stack=shop", "", viewers, 200},
	{"GET /audit/export", "format=csv", "", signedIn, 200},
	{"GET /audit/export", "stack=shop", "", viewers, 200},
}

type document struct {
	Version     string `json:"format_version"`
	Diagnostics []struct{ Summary string }
}

func checkTableIsWhole(t *testing.T, s *rig.Server) {
	var spec struct {
		Paths map[string]map[string]json.RawMessage
	}
	s.Call(http.MethodGet, "/openapi.json", nil, &spec)
	described := map[string]bool{}
	for path, methods := range spec.Paths {
		for method := range methods {
			operation := strings.ToUpper(method) + " " + strings.TrimPrefix(path, "/api/v1")
			described[operation] = true
			if !slices.ContainsFunc(table, func(row access) bool { return row.operation == operation }) {
				t.Errorf("the table lacks %s", operation)
			}
		}
	}
	for _, row := range table {
		if !described[row.operation] {
			t.Errorf("openapi.json lacks %s", row.operation)
		}
	}
}

// checkRoles needs a stack named shop that has been applied, and a run of it in which dev and prd wait.
func checkRoles(t *testing.T, s *rig.Server, waiting, hook string) {
	names := append([]string{"nobody"}, strings.Fields(signedIn+" admin")...)
	callers := map[string]*rig.Client{"nobody": {T: t, URL: s.URL}, "admin": s.Client}
	for name, grant := range map[string]rig.Object{
		"viewer": {"role": "viewer", "stack": "shop"}, "planner": {"role": "planner", "stack": "shop"},
		"approver": {"role": "approver", "stack": "shop"}, "manager": {"role": "admin", "stack": "shop"},
		"dev": {"role": "admin", "stack": "shop", "deployment": "dev"}, "other": {"role": "admin", "stack": "other", "state": true},
		"reader": {"role": "viewer", "stack": "shop", "state": true},
	} {
		callers[name] = s.Account(name, grant)
	}
	var spare struct{ ID string }
	s.Call(http.MethodPost, "/tokens", rig.Object{"name": "spare"}, &spare)
	var shop struct{ Repo string }
	s.Call(http.MethodGet, "/stacks/shop", nil, &shop)
	fill := strings.NewReplacer("{repository}", "infra", "REPO", shop.Repo, "/tokens/{id}", "/tokens/"+spare.ID, "{id}", waiting, "{name}", "shop", "{secret}", "password",
		"{varset}", "shared", "{user}", "guest", "{hash}", blobOnlyOfPrd(t, s, callers["dev"], waiting), "HOOK", hook,
		"{namespace}/{module}/{system}", "acme/vpc/aws", "{version}", "1.0.0")

	for _, row := range table {
		method, path, _ := strings.Cut(fill.Replace(row.operation), " ")
		for _, name := range names {
			may, want := name == "admin" || slices.Contains(strings.Fields(row.who), name), []int{403, 404}
			if name == "nobody" {
				want = []int{401}
			} else if may {
				want = []int{row.status}
			}
			if may && row.operation == "DELETE /stacks/{name}/secrets/{secret}" {
				s.Call(http.MethodPut, path, rig.Object{"value": secret}, nil)
			}
			status, answer := send(t, callers[name], method, "/api/v1"+path+"?"+row.query, fill.Replace(row.body))
			fail := func(what string) {
				t.Errorf("%s?%s as %s: %s: %d %.600s", row.operation, row.query, name, what, status, answer)
			}
			hides := strings.Contains(row.operation, "/files") || strings.HasSuffix(row.operation, "/changes")
			switch reveals := row.who == "reader" && may && row.status == 200 && !hides; {
			case !slices.Contains(want, status):
				fail("wrong status")
			case strings.Contains(answer, secret) != reveals:
				fail("only the right to read state shows a secret")
			case strings.Contains(answer, s.Dir):
				fail("it shows the server's folders")
			case name == "other" && strings.Contains(answer, waiting) && status == 200, name == "dev" && status == 200 && strings.Contains(answer, `"prd"`):
				fail("it shows what the caller may not see")
			}
			if raw := regexp.MustCompile(`(openapi.json|content|export|\{hash})$`); status < 300 && raw.MatchString(row.operation) {
				continue
			}
			if doc := parse[document](t, answer); doc.Version != "1.0" || status >= 300 && len(doc.Diagnostics) == 0 {
				fail("it is no document")
			}
		}
	}
	checkOtherRoutes(t, callers)
}

func blobOnlyOfPrd(t *testing.T, s *rig.Server, dev *rig.Client, id string) string {
	_, whole := s.Try(http.MethodGet, "/runs/"+id+"/view", nil)
	_, part := dev.Try(http.MethodGet, "/runs/"+id+"/view", nil)
	for _, match := range regexp.MustCompile(`"(?:diff|text)":"(\w+)"`).FindAllStringSubmatch(string(whole), -1) {
		if !strings.Contains(string(part), match[1]) {
			return match[1]
		}
	}
	t.Fatalf("prd has no diff or log of its own: %s", whole)
	return ""
}

func checkOtherRoutes(t *testing.T, callers map[string]*rig.Client) {
	for size, want := range map[int]int{25 << 20: 401, 25<<20 + 1: 413} {
		if status, answer := send(t, callers["nobody"], http.MethodPost, "/webhooks/shop", strings.Repeat(" ", size)); status != want {
			t.Errorf("a delivery of %d bytes: %d %.200s, want %d", size, status, answer, want)
		}
	}
	_, discovery := send(t, callers["nobody"], http.MethodGet, "/.well-known/openid-configuration", "")
	keys := parse[struct {
		URI string `json:"jwks_uri"`
	}](t, discovery).URI
	for _, route := range []struct {
		method, path     string
		nobody, somebody int
	}{
		{"GET", "/healthz", 200, 200}, {"GET", "/.well-known/openid-configuration", 200, 200},
		{"GET", strings.TrimPrefix(keys, callers["nobody"].URL), 200, 200}, {"GET", "/metrics", 401, 200},
		{"POST", "/webhooks/shop", 401, 401}, // only a signature opens it
		{"GET", "/api/registry/v1/modules/acme/absent/aws/versions", 401, 404}, {"GET", "/api/registry/v1/modules/acme/absent/aws/1.0.0/download", 401, 404},
		{"GET", "/signed/modules/unsigned/module.tar.gz", 401, 401},
		{"GET", "/api/v1/absent", 401, 404}, {"GET", "/api/v1/docs", 401, 404}, {"PUT", "/api/v1/me", 401, 404},
	} {
		for name, c := range callers {
			want := route.somebody
			if name == "nobody" {
				want = route.nobody
			}
			if status, answer := send(t, c, route.method, route.path, ""); status != want {
				t.Errorf("%s %s as %s: %d %.200s, want %d", route.method, route.path, name, status, answer, want)
			}
		}
	}
}
