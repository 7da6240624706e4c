package pages

import (
	"net/http"
	"testing"

	"github.com/terrace/terrace/test/rig"
)

func TestCLIDrivenStackInThePages(t *testing.T) {
	t.Parallel()
	s := rig.NewServer(t, rig.Options{})
	root := signedIn(t, s, "root", rig.Object{"role": "admin"})
	root.post("/connect", formOf("name", "web", "cli_driven", "on", "only_deployments", "dev, prd"), http.StatusSeeOther)
	s.Call(http.MethodPatch, "/stacks/web", rig.Object{"workspaces": rig.Object{"dev": rig.Object{"name": "old", "organization": "acme"}}}, nil)
	settings := func(pairs ...string) string {
		return formOf(append(pairs, "cli_driven", "on", "only_deployments", "dev, prd", "version", field(root.get("/stacks/web/settings"), "version"))...)
	}
	refused := root.post("/stacks/web/settings", settings("workspace:dev", "no good"), http.StatusUnprocessableEntity)
	shows(t, refused.body, "Invalid workspace name")
	root.post("/stacks/web/settings", settings("workspace:dev", "sandbox", "tags:dev", "team=web shop, <b>", "workspace:prd", ""), http.StatusSeeOther)

	pages := root.crawl()
	shows(t, pages["/"], "CLI-driven")
	shows(t, pages["/stacks/web"], `hostname = "`+s.Host()+`"`, `organization = "acme"`, `name = "sandbox"`, "team=web shop", "<b>", "web-prd", "!branch has been read")
	shows(t, pages["/stacks/web/start"], "terraform apply", "Check for drift", "!Plan and apply", "!start a rollout")
	shows(t, pages["/audit?stack=web"], "connect CLI-driven, path ., only deployments dev prd", "sandbox")
	shows(t, root.post("/stacks/web/start", "kind=apply", http.StatusUnprocessableEntity).body, "has no branch to run")
}
