package links

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/source"
)

func readsWorkspace(settings string) string {
	return reads("remote", `config = { organization = "acme", `+settings+` }`)
}

func readsOutputs(arguments string) string {
	return "data \"tfe_outputs\" \"it\" {\n" + arguments + "\n}\n"
}

// linkOnServer links some stacks as a server at example.com does, where each has its folder's name.
func linkOnServer(t *testing.T, files map[string]string) *Graph {
	t.Helper()
	tree := source.FromMap(".", files)
	found, _, diags := format.Discover(tree, nil)
	g, err := Find(t.Context(), tree, found, Options{Workspace: func(dir string, u addr.Unit, several bool) string {
		return addr.WorkspaceState("example.com", addr.WorkspaceName(dir, u.Deployment, string(u.Component), several))
	}})
	if diags != nil || err != nil || g.Unread != nil {
		t.Fatal(diags, err)
	}
	return g
}

const inCloud = "terraform {\ncloud {}\n}\n"

func TestWhichWorkspacesAReaderDependsOn(t *testing.T) {
	const (
		here    = `hostname = "example.com", `
		unknown = "data \"aws_caller_identity\" \"me\" {}\n"
		net     = `workspace = "net"`
	)
	for name, c := range map[string]struct{ reader, want string }{
		"a name":                     {readsWorkspace(here + `workspaces = { name = "net" }`), "net"},
		"another spelling of a host": {readsWorkspace(`hostname = "Example.com:443", workspaces = { name = "net" }`), "net"},
		"another host":               {readsWorkspace(`hostname = "example.org", workspaces = { name = "net" }`), ""},
		"no host":                    {readsWorkspace(`workspaces = { name = "net" }`), ""},
		"a prefix":                   {reads("remote", "workspace = \"prd\"\nconfig = { "+here+`workspaces = { prefix = "db-" } }`), "db"},
		"a prefix that is there":     {reads("remote", "workspace = \"db-prd\"\nconfig = { "+here+`workspaces = { prefix = "db-" } }`), "db"},
		"settings in a local":        {"locals { c = { " + here + "workspaces = { name = \"net\" } } }\n" + reads("remote", "config = local.c"), "net"},
		"a name that is half known":  {unknown + readsWorkspace(here+`workspaces = { name = "db-${data.aws_caller_identity.me.id}" }`), "db"},
		"a name that is not known":   {unknown + readsWorkspace(here+`workspaces = { name = data.aws_caller_identity.me.id }`), ""},
		"no workspaces":              {readsWorkspace(here + `token = "t"`), ""},
		"outputs":                    {readsOutputs(net), "net"},
		"outputs of each":            {readsOutputs("for_each = toset([\"net\", \"db-prd\"])\nworkspace = each.key"), "db net"},
		"outputs from this host":     {"provider \"tfe\" { hostname = \"example.com\" }\n" + readsOutputs(net), "net"},
		"outputs from another host":  {"provider \"tfe\" { hostname = \"example.org\" }\n" + readsOutputs(net), ""},
		"outputs with a token":       {"provider \"tfe\" { token = \"t\" }\n" + readsOutputs(net), ""},
		"outputs through an alias":   {"provider \"tfe\" {\nalias = \"hcp\"\ntoken = \"t\"\n}\n" + readsOutputs("provider = tfe.hcp\n"+net), ""},
		"outputs beside an alias":    {"provider \"tfe\" {\nalias = \"hcp\"\ntoken = \"t\"\n}\n" + readsOutputs(net), "net"},
	} {
		g := linkOnServer(t, map[string]string{"app/main.tf": inCloud + c.reader, "net/main.tf": inCloud, "db/main.tf": inCloud, "db/env_vars/prd.tfvars": ""})
		if got := strings.Join(g.Upstreams("app"), " "); got != c.want {
			t.Errorf("%s: it depends on %q, want %q", name, got, c.want)
		}
	}
}

func TestWorkspacesMayReadEachOther(t *testing.T) {
	g := linkOnServer(t, map[string]string{"a/main.tf": inCloud + readsOutputs(`workspace = "b"`), "b/main.tf": inCloud + readsOutputs(`workspace = "a"`)})
	if len(g.Order) != 2 || len(g.Circular) != 1 {
		t.Errorf("the order is %v, without %v", g.Order, g.Circular)
	}
}
