package tfstacks

import (
	"fmt"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/stack"
)

// withBundles adds db, which has two steps and gives a postgres, and app, which takes one.
func withBundles(own files) files {
	own["db/massdriver.yaml"] = `steps: [{path: server}, {path: data, skip_on_delete: true}]
artifacts: {properties: {main: {$ref: acme/postgres}, cache: {$ref: redis}}}`
	own["app/massdriver.yaml"] = `params: {properties: {size: {type: integer, maximum: 3}}}
connections: {required: [db], properties: {db: {$ref: postgres}}}`
	own["db/server/main.tf"], own["db/data/main.tf"], own["app/src/main.tf"] = "", "", ""
	return own
}

const keyedDB = `component "db" {;source = "./db";for_each = toset(["eu"]);};`

func appWith(inputs string) string {
	return `component "app" {;source = "./app";inputs = {` + inputs + `};};`
}

func TestABundlesStepsAreComponents(t *testing.T) {
	s := read(t, withBundles(files{components: keyedDB + appWith(`db = component.db["eu"].main`)}))
	var graph []string
	for _, c := range s.Components {
		graph = append(graph, fmt.Sprint(c.Addr, c.Needs, c.Guards.Retain))
	}
	equal(t, []string{"db.server[] false", "db.data[db.server] true", "app[db.data] false"}, graph)
	equal(t, addr.Component(`db["eu"].data`), expand(t, s, "db.data", stack.Scope{}).Units[0].Addr)

	connection := func(scope stack.Scope) cty.Value { return expand(t, s, "app", scope).Units[0].Inputs["db"].Value }
	equal(t, false, connection(stack.Scope{}).IsKnown())
	made := cty.ObjectVal(map[string]cty.Value{"host": cty.StringVal("h"), "id": cty.DynamicVal})
	equal(t, true, made.RawEquals(connection(outputs(map[addr.Component]cty.Value{
		`db["eu"].server`: cty.ObjectVal(map[string]cty.Value{stack.ArtifactKey("main"): made}), `db["eu"].data`: cty.EmptyObjectVal,
	}))))
}

func TestErrorsOfBundleComponents(t *testing.T) {
	for text, want := range map[string]string{
		appWith(`db = component.db["eu"].cache`):                                  "takes the type postgres, but artifact cache of component.db has the type redis",
		appWith(`db = true ? component.db["eu"].main : component.db["eu"].cache`): "has the type redis",
		appWith(`db = component.db["eu"].mian`):                                   `has no output "mian"`,
		appWith(`db = {}, size = 4`):                                              "size must be at most 3",
		appWith(`size = 1`):                                                       "db is required. Add it to the inputs of component.app",
		appWith(`db = {}, size = terraform.applying`):                             "This value is ephemeral",
	} {
		contains(t, validate(withBundles(files{components: keyedDB + text})).Error(), want)
	}
}

func TestARemovedBundleForgetsTheStepsThatADestroySkips(t *testing.T) {
	s := read(t, withBundles(files{components: `removed {;from = component.db;source = "./db";}`}))
	equal(t, stack.RemoveDestroy, expand(t, s, "db.server", stack.Scope{}).Units[0].Removal)
	equal(t, stack.RemoveForget, expand(t, s, "db.data", stack.Scope{}).Units[0].Removal)
}
