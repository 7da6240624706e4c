package pages

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/server/web"
	"github.com/terrace/terrace/test/rig"
)

// Who may use a route. The owner is the stack's admin, and the outsider another stack's.
const (
	admins    = "root"
	owners    = admins + " owner"
	approvers = owners + " approver"
	planners  = approvers + " planner"
	readers   = admins + " reader"
	viewers   = planners + " viewer reader"
	members   = viewers + " outsider"
	everyone  = members + " nobody"
)

// loginRequest is the query with which terraform login opens the browser.
var loginRequest = formOf("client_id", "terraform-cli", "response_type", "code", "redirect_uri", "http://localhost:10000/login",
	"state", "s", "code_challenge", strings.Repeat("c", 43), "code_challenge_method", "S256")

type rule struct {
	pattern string
	may     string
	status  int    // for those who may
	values  string // the query or the form
}

// Where a route would use something up, its request is sound but comes too late, which only those who may are told.
var rules = []rule{
	{"/", everyone, 404, ""},
	{"GET /static/{file}", everyone, 200, ""},
	{"GET /login", everyone, 303, ""},
	{"POST /login", everyone, 401, "token=wrong"},
	{"GET /login/sso", everyone, 404, ""},
	{"GET /login/callback", everyone, 404, ""},
	{"GET /invite/{secret}", everyone, 200, ""},
	{"POST /invite/{secret}", everyone, 404, ""},
	{"GET /login/cli", members, 200, loginRequest},
	{"POST /login/cli", members, 303, formOf("request", loginRequest)},
	{"GET /app/settings/tokens", members, 303, ""},
	{"GET /events", viewers, 200, "run={id}"},
	{"GET /events", viewers, 200, "stack=shop"},
	{"GET /events", members, 200, ""},

	{"GET /{$}", members, 200, ""},
	{"GET /connect", admins, 200, ""},
	{"POST /connect", admins, 303, "name=another&paused=on&repo={repo}"},
	{"GET /stacks/{name}", viewers, 200, ""},
	{"GET /stacks/{name}/runs", viewers, 200, ""},
	{"GET /stacks/{name}/start", planners, 200, ""},
	{"GET /stacks/{name}/graph", viewers, 200, ""},
	{"GET /stacks/{name}/outputs", viewers, 200, ""},
	{"POST /stacks/{name}/outputs", readers, 200, "deployment=default"},
	{"GET /stacks/{name}/variables", viewers, 200, ""},
	{"GET /stacks/{name}/state", viewers, 200, ""},
	{"GET /stacks/{name}/state/history", viewers, 200, "d=default&c=main"},
	{"GET /stacks/{name}/state/version", readers, 200, "d=default&c=main&version=1"},
	{"GET /stacks/{name}/resource", viewers, 200, "d=default&c=main&address=terraform_data.thing"},
	{"GET /resources", members, 200, "q=thing"},
	{"GET /runs/{id}/why", viewers, 200, "address=terraform_data.thing"},
	{"GET /stacks/{name}/state/download", readers, 200, "d=default&c=main"},
	{"GET /stacks/{name}/secrets", viewers, 200, ""},
	{"POST /stacks/{name}/secrets", owners, 303, "name={who}&value=hidden"},
	{"POST /stacks/{name}/secrets/delete", owners, 303, "name={who}"},
	{"GET /stacks/{name}/settings", owners, 200, ""},
	{"POST /stacks/{name}/settings", admins, 303, "branch=main&repo={repo}"},
	{"POST /stacks/{name}/unlock", planners, 409, "deployment=default&pull=1"},
	{"POST /stacks/{name}/delete", owners, 409, "confirm=shop"},

	{"GET /awaiting", members, 200, ""},
	{"GET /runs", members, 200, ""},
	{"GET /runs/{id}", viewers, 200, ""},
	{"GET /runs/{id}/change", viewers, 200, "d=default&c=main&row={row}"},
	{"GET /runs/{id}/log", viewers, 200, "step={step}"},
	{"POST /runs/{id}/approve", approvers, 409, "deployment=default&digest=0"},
	{"POST /runs/{id}/reject", approvers, 409, "deployment=default"},
	{"POST /runs/{id}/cancel", planners, 409, ""},
	{"POST /runs/{id}/apply", planners, 409, "deployment=default"},
	{"POST /runs/{id}/again", planners, 409, ""},
	{"POST /runs/{id}/rollback", planners, 404, "deployment=absent"},
	{"POST /stacks/{name}/start", planners, 303, "kind=plan"},
	{"GET /stacks/{name}/rollout", planners, 200, ""},
	{"POST /stacks/{name}/rollout", planners, 422, "kind=plan"},
	{"GET /rollouts/{id}", viewers, 200, ""},
	{"POST /rollouts/{id}/approve", approvers, 409, "digest=0"},
	{"POST /rollouts/{id}/reject", approvers, 409, "digest=0"},

	{"GET /audit", members, 200, ""},
	{"GET /audit", viewers, 200, "stack=shop"},
	{"GET /account/tokens", members, 200, ""},
	{"POST /account/tokens", members, 303, "name=laptop"},
	{"POST /account/tokens/revoke", members, 303, "id={token}"},

	{"GET /admin/users", admins, 200, ""},
	{"POST /admin/invitations", admins, 303, "name=newcomer&role=viewer"},
	{"POST /admin/service-accounts", admins, 303, "name=robot&role=planner"},
	{"GET /admin/users/{user}", admins, 200, ""},
	{"POST /admin/users/{user}/roles", admins, 303, "role=viewer"},
	{"POST /admin/users/{user}/tokens", admins, 303, "name=ci"},
	{"POST /admin/users/{user}/tokens/revoke", admins, 303, "id={token}"},
	{"POST /admin/users/{user}/accounts", admins, 303, "host=git.example&account=7"},
	{"POST /admin/users/{user}/access", admins, 303, "disable=on"},
	{"GET /admin/groups", admins, 200, ""},
	{"POST /admin/groups", admins, 303, "name=platform&role=viewer"},
	{"GET /admin/varsets", admins, 200, ""},
	{"POST /admin/varsets", admins, 303, "varset=shared&name=key&value=hidden"},
	{"POST /admin/varsets/delete", admins, 303, "varset=shared&name=key"},
	{"GET /admin/credentials", admins, 200, ""},
	{"POST /admin/credentials", admins, 303, "name=git&host=git.example.com&token=hidden"},
	{"POST /admin/credentials/delete", admins, 303, "name=git"},
	{"GET /admin/webhooks", admins, 200, ""},
	{"POST /admin/webhooks", admins, 303, "name=chat&url={hook}"},
	{"POST /admin/webhooks/test", admins, 303, "name=chat"},
	{"POST /admin/webhooks/retry", admins, 409, "webhook=chat&id=none"},
	{"POST /admin/webhooks/delete", admins, 303, "name=chat"},
	{"GET /admin/policies", admins, 200, ""},
	{"POST /admin/policies", admins, 303, formOf("name", "a.rego", "rego", "package main\r\ndeny contains \"no\" if input.errored\r\n")},
	{"POST /admin/policies/delete", admins, 303, "name=a.rego"},
	{"GET /admin/policy-sets", admins, 200, ""},
	{"POST /admin/policy-sets", admins, 404, "edit=none"},
	{"POST /admin/policy-sets/delete", admins, 404, "name=none"},
	{"GET /admin/hooks", admins, 200, ""},
	{"POST /admin/hooks", admins, 303, "hooks="},
	{"GET /admin/limits", admins, 200, ""},
	{"POST /admin/limits", admins, 303, "ceiling=no-destroy&required=1"},

	{"POST /connect", admins, 303, "name=infra&recursive=on&paused=on&repo={repo}"},
	{"GET /repositories/{repository}", viewers, 200, ""},
	{"POST /repositories/{repository}/settings", admins, 303, "branch=main&paused=on&repo={repo}"},
	{"POST /repositories/{repository}/disconnect", admins, 303, "confirm=infra"},

	{"POST /modules", admins, 303, "address=acme/vpc/aws&repo={repo}"},
	{"GET /modules", members, 200, ""},
	{"GET /modules/{namespace}/{module}/{system}", members, 200, ""},
	{"POST /modules/{namespace}/{module}/{system}/withdraw", admins, 404, "withdraw=1.0.0&confirm=1.0.0"},
	{"POST /modules/{namespace}/{module}/{system}/remove", admins, 303, ""},

	{"POST /logout", members, 303, ""},
}

func (r rule) expects(who string) int {
	switch {
	case r.pattern == "GET /login" && who == "nobody":
		return http.StatusOK
	case slices.Contains(strings.Fields(r.may), who):
		return r.status
	case who == "nobody" && strings.HasPrefix(r.pattern, "GET") && r.pattern != "GET /events":
		return http.StatusSeeOther
	case who == "nobody":
		return http.StatusUnauthorized
	case who == "outsider" && (r.may == viewers || strings.Contains(r.pattern, "{name}") || strings.Contains(r.pattern, "{id}")):
		return http.StatusNotFound // they are not told that it exists
	}
	return http.StatusForbidden
}

func TestEveryRouteForEveryRole(t *testing.T) {
	t.Parallel()
	for _, pattern := range web.Routes() {
		if !slices.ContainsFunc(rules, func(r rule) bool { return r.pattern == pattern }) {
			t.Errorf("the table says nothing of %s", pattern)
		}
	}
	s, repo, hook := rig.NewServer(t, rig.Options{}), rig.NewRepo(t), httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer hook.Close()
	repo.Commit("Add a thing", rig.Files{"terrace.hcl": noScan + `approval { auto = "all" }`, "main.tf": `resource "terraform_data" "thing" {}`})
	id := connect(s, "shop", repo)
	s.Settle(id, "applied")
	on := func(role string) rig.Object { return rig.Object{"role": role, "stack": "shop"} }
	root := signedIn(t, s, "root", rig.Object{"role": "admin"})
	people := []*session{
		anonymous(t, s), signedIn(t, s, "outsider", rig.Object{"role": "admin", "stack": "other", "state": true}),
		signedIn(t, s, "viewer", on("viewer")), signedIn(t, s, "reader", rig.Object{"role": "viewer", "stack": "shop", "state": true}),
		signedIn(t, s, "planner", on("planner")), signedIn(t, s, "approver", on("approver")), signedIn(t, s, "owner", on("admin")), root,
	}
	known := strings.NewReplacer(
		"GET /invite/{secret}", "GET "+invitation(s, "guest"), "{secret}", "spent", "{$}", "", "{file}", "app.css", "{name}", "shop", "{id}", id,
		"{namespace}/{module}/{system}", "acme/vpc/aws",
		"{user}", "robot", "{repository}", "infra", "{repo}", url.QueryEscape(repo.Dir), "{hook}", url.QueryEscape(hook.URL),
		"{row}", first(root.get("/runs/"+id), `id="changes">\s*<details id="(\w+)"`), "{step}", first(root.get("/runs/"+id+"?tab=logs"), `step=(\w+)`))

	checkBadVersions(t, root)

	for _, r := range rules {
		method, path, found := strings.Cut(known.Replace(r.pattern), " ")
		if !found {
			method, path = http.MethodGet, "/no/such/page"
		}
		for _, b := range people {
			values, want := strings.ReplaceAll(known.Replace(r.values), "{who}", b.name), r.expects(b.name)
			if strings.Contains(values, "{token}") && want == r.status && b.csrf != "" {
				list := strings.TrimSuffix(strings.Replace(path, "robot/tokens", "robot", 1), "/revoke")
				values = strings.ReplaceAll(values, "{token}", field(b.get(list), "id"))
			}
			var got answer
			if method == http.MethodGet {
				got = b.send(method, path+"?"+values, "")
			} else {
				b.refusedWithoutProof(r, path, values)
				got = b.send(method, path, values+"&csrf="+b.csrf)
			}
			if toLogin := strings.HasPrefix(got.location, "/login?next="); got.status != want || toLogin != (b.csrf == "" && want == http.StatusSeeOther) {
				t.Errorf("%s %s as %s: %d, want %d: %s", method, path, b.name, got.status, want, cmp.Or(got.location, text(got.body)))
			}
			if b.name == "outsider" && r.may == members && strings.Contains(got.body, "shop") {
				t.Errorf("%s tells the outsider of the stack", path)
			}
		}
	}
}

// refusedWithoutProof checks that a form counts only from the session's own pages.
func (b *session) refusedWithoutProof(r rule, path, form string) {
	b.t.Helper()
	var tries []answer
	if b.csrf != "" || r.may == everyone {
		tries = append(tries, b.send(http.MethodPost, path, form+"&csrf="+b.csrf, "Sec-Fetch-Site", "cross-site"))
	}
	if b.csrf != "" && r.may != everyone {
		tries = append(tries, b.send(http.MethodPost, path, form), b.send(http.MethodPost, path, form+"&csrf=wrong"))
	}
	for _, got := range tries {
		if got.status != http.StatusForbidden || !strings.Contains(got.body, "out of date") && !strings.Contains(got.body, "another site") {
			b.t.Errorf("POST %s as %s without proof: %d %s", path, b.name, got.status, text(got.body))
		}
	}
}
