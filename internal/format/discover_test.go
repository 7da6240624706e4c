package format

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/source"
)

func TestDiscover(t *testing.T) {
	stacks, left, diags := Discover(source.FromMap("infra", map[string]string{
		"infra/terrace.hcl":               `stacks { include = ["examples/live", "both"] }`,
		"infra/both/main.tf":              "",
		"infra/broken/main.tf":            "module \"m\" {\n source = \"./part\"\n",
		"infra/broken/part/main.tf":       "",
		"infra/bucket/massdriver.yaml":    "steps: [{path: core}]",
		"infra/bucket/core/main.tf":       "",
		"infra/examples/demo/main.tf":     "",
		"infra/examples/live/main.tf":     "",
		"infra/json/main.tf.json":         `{"module": {"m": {"source": "../both"}}}`,
		"infra/json/nested/main.tofu":     "",
		"infra/lent/main.tf":              "",
		"infra/library/a.tfcomponent.hcl": "",
		"infra/queue/massdriver.yaml":     "name: queue",
		"infra/queue/src/main.tf":         "",
		"infra/types/vpc/massdriver.yaml": "schema: {type: object}",
		"elsewhere/main.tf":               `module "m" { source = "../infra/lent" }`,
	}), nil)
	var dirs []string
	for _, s := range stacks {
		dirs = append(dirs, s.Dir)
	}
	if d := cmp.Diff([]string{"both", "broken", "bucket", "examples/live", "json", "json/nested", "queue"}, dirs); d != "" || diags != nil {
		t.Error(d, diags)
	}
	if d := cmp.Diff([]LeftOut{
		{"broken/part", "a module of broken"},
		{"bucket/core", "a step of bucket"},
		{"examples/demo", "under examples/"},
		{"lent", "a module of ../elsewhere"},
		{"library", "has no deployments"},
		{"queue/src", "a step of queue"},
		{"types/vpc", "a type, not a bundle"},
	}, left); d != "" {
		t.Error(d)
	}
}

func TestDependsOnMustNameAStack(t *testing.T) {
	stacks, _, diags := Discover(source.FromMap("live", map[string]string{
		"live/app/main.tf": "", "live/net/main.tf": "", "shared/dns/main.tf": "",
		"live/app/terrace.hcl": "depends_on = [\n\"../net/\",\n\"../../shared/dns\",\n\"../nett\",\n]",
	}), nil)
	if got := stacks[0].DependsOn; len(got) != 2 || got[0].Text != "net" || got[1].Text != "../shared/dns" {
		t.Errorf("app depends on %v", got)
	}
	if len(diags) != 1 || diags[0].Pos.String() != "app/terrace.hcl:4" || !diags.HasErrors() {
		t.Errorf("got %v", diags)
	}
}
