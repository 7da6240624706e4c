package bundle

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/isolate"
	"github.com/terrace/terrace/internal/stack"
)

func TestJQFollowsUnknownAndSensitiveParts(t *testing.T) {
	input := cty.ObjectVal(map[string]cty.Value{
		"open": cty.StringVal("a"), "later": cty.DynamicVal,
		"db": cty.ObjectVal(map[string]cty.Value{"host": cty.StringVal("h"), "password": cty.StringVal("hunter2").Mark(stack.Sensitive)}),
	})
	for text, want := range map[string]string{
		`{a: .open, b: .later.x, c: {"d e": .db}}`:          `{"a":"a","b":"?","c":{"d e":{"host":"h","password":"!"}}}`,
		`{a: "\(.open)!", b: "\(.later)", c: [.open] + []}`: `{"a":"a!","b":"?","c":["a"]}`,
		`{a: (.later // 1), b: (.none // .open)}`:           `{"a":"?","b":"a"}`,
		`if .later then 1 else null end`:                    `"?"`,
		`.db[.later]`:                                       `"?"`,
		`.open as $o | .later`:                              `"?"`,
		`.db | {host, p: (.password | @base64)}`:            `{"host":"h","p":"!"}`,
		`.db.password | length`:                             `"!"`,
		`.db.password | explode`:                            `"!"`,
	} {
		p, diags := compileJQ(text, "a test", diag.Pos{})
		if diags != nil {
			t.Fatal(diags)
		}
		if got, diags := p.run(input, funcs.NewBudget()); show(got) != want || diags != nil {
			t.Errorf("%s: got %s %v, want %s", text, show(got), diags, want)
		}
	}
}

func TestJQIsConfined(t *testing.T) {
	input := cty.ObjectVal(map[string]cty.Value{"key": cty.StringVal("hunter2-is-a-very-long-password-indeed").Mark(stack.Sensitive)})
	for text, want := range map[string]string{
		`env.HOME`:                           "reads the environment",
		`{$ENV}`:                             "reads the environment",
		`def f: $ENV; 1`:                     "reads the environment",
		`input`:                              "cannot be compiled",
		`import "a" as a; 1`:                 "cannot be compiled",
		`# nothing`:                          "is empty",
		`empty`:                              "no result",
		`repeat(1)`:                          "more than one result",
		`infinite`:                           "out of range",
		`reduce range(60) as $i (1; [., .])`: "more than 500000 values",
		`.key + 1`:                           "(sensitive)",
		`.key | if test("^h") then error(.[0:7]) else 1 end`: "not shown",
	} {
		p, diags := compileJQ(text, "a test", diag.Pos{})
		if diags == nil {
			_, diags = p.run(input, funcs.NewBudget())
		}
		if got := diags.Error(); !strings.Contains(got, want) || strings.Contains(got, "hunter") {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestRunawayJQIsStopped(t *testing.T) {
	for _, c := range []struct {
		text   string
		limits isolate.Limits
		want   string
	}{
		{`try (0 | until(false; .)) catch 1`, isolate.Limits{Time: 300 * time.Millisecond}, "It took longer than 300ms"},
		{`"a" | until(false; . + .)`, isolate.Limits{Memory: 64 << 20}, "It needs more than 64 MiB"},
		{`"a" * 2000000000`, isolate.Limits{Memory: 64 << 20}, "It needs more than 64 MiB"},
	} {
		p, diags := compileJQ(c.text, "a test", diag.Pos{File: "a.jq", Line: 1})
		if diags != nil {
			t.Fatal(diags)
		}
		restore := isolate.Lower(c.limits)
		_, diags = p.run(cty.EmptyObjectVal, funcs.NewBudget())
		restore()
		if want := "a.jq:1: The jq in a test was stopped: " + c.want; !strings.Contains(diags.Error(), want) {
			t.Errorf("%s: got %q, want %q", c.text, diags, want)
		}
	}
}

const publishing = `
app:
  envs: {PORT: .params.port, ABSENT: .connections.none}
  secrets: {KEY: {}}
params: {properties: {port: {type: integer, default: 80}}}
artifacts:
  properties:
    db:
      required: [id]
      properties: {id: {type: string}, password: {$md.sensitive: true}}
      oneOf: [{properties: {id: {pattern: ^a}}}, {properties: {id: {pattern: ^b}}}]`

func resource(typ, attributes string) stack.Resource {
	r := stack.Resource{Address: "module.m." + typ + ".main", Type: typ}
	if err := json.Unmarshal([]byte(attributes), &r.Attributes); err != nil {
		panic(err)
	}
	return r
}

func TestTemplatesSeeEveryInput(t *testing.T) {
	u, diags := expand(t, files{ManifestName: publishing, "src/artifact_db.jq": `{id: .outputs.id, envs: .envs, key: .secrets.KEY, port: .params.port}`},
		stack.Scope{Secrets: []stack.Secret{{Name: "KEY", Value: "hunter2"}}})
	expect(t, diags)
	made, diags := u.Publish(cty.ObjectVal(map[string]cty.Value{"id": cty.DynamicVal}), nil)
	expect(t, diags)
	if got := show(made["db"]); got != `{"envs":{"PORT":"80"},"id":"?","key":"!","port":80}` {
		t.Errorf("got %s", got)
	}
	if got := string(u.Files["secrets.json"]); !strings.Contains(got, `"KEY": "hunter2"`) {
		t.Errorf("secrets.json: %s", got)
	}
}

func TestArtifactsAreHarvestedFromResources(t *testing.T) {
	u := unitOf(t, files{ManifestName: publishing})
	for _, c := range []struct{ typ, attributes, want, problem string }{
		{"massdriver_artifact", `{"field": "db", "artifact": "{\"id\": \"a\", \"password\": \"x\"}"}`, `{"db":{"id":"a","password":"!"}}`, ""},
		{"massdriver_resource", `{"field": "db", "resource": "{\"id\": \"b\"}"}`, `{"db":{"id":"b"}}`, ""},
		{"massdriver_resource", `{"field": "db"}`, `{"db":"?"}`, ""},
		{"massdriver_resource", `{}`, `{"db":"?"}`, ""},
		{"random_pet", `{"field": "db"}`, `{}`, ""},
		{"massdriver_artifact", `{"field": "db", "artifact": "{}"}`, "", "db.id is required"},
		{"massdriver_artifact", `{"field": "db", "artifact": "[]"}`, "", "must give an object"},
		{"massdriver_artifact", `{"field": "dv", "artifact": "{}"}`, "", `makes "dv"`},
	} {
		made, diags := u.Publish(cty.EmptyObjectVal, []stack.Resource{resource(c.typ, c.attributes)})
		if got := show(cty.ObjectVal(made)); c.problem == "" && (got != c.want || diags != nil) || !strings.Contains(diags.Error(), c.problem) {
			t.Errorf("%s: got %s %v", c.attributes, got, diags)
		}
	}
}

func TestARequiredArtifactThatNoStepMakes(t *testing.T) {
	s, diags := read(files{"last/main.tf": "", "last/artifact_b.jq": "{}", ManifestName: `
steps: [{path: src}, {path: last}]
artifacts:
  required: [a, b]
  properties: {a: {}, b: {}, optional: {}}`})
	expect(t, diags)
	for _, c := range []struct {
		step    addr.Component
		earlier cty.Value
		want    []string
	}{
		{"last", cty.EmptyObjectVal, []string{"massdriver.yaml:5 massdriver.yaml requires it. Add artifact_a.jq"}},
		{"last", cty.ObjectVal(map[string]cty.Value{stack.ArtifactKey("a"): cty.EmptyObjectVal}), nil},
		{"last", cty.DynamicVal, nil},
		{"src", cty.EmptyObjectVal, nil},
	} {
		x, _ := s.Deployments[0].Expand(c.step, stack.Scope{Outputs: map[addr.Component]cty.Value{"src": c.earlier}})
		_, diags := x.Units[0].Publish(cty.EmptyObjectVal, nil)
		expect(t, diags.Only(diag.Warning), c.want...)
		expect(t, diags.Only(diag.Error))
	}
}

func TestTheStandInAnswersFromTheState(t *testing.T) {
	handler := unitOf(t, files{ManifestName: publishing}).StandIn.Handler([]stack.Resource{
		resource("massdriver_resource", `{"id": "r1", "field": "db", "name": "DB", "resource_type": "terrace/db", "resource": "secret"}`),
		resource("massdriver_package_alarm", `{"id": "a1", "display_name": "CPU", "period_minutes": 5, "metric": [{"name": "m", "dimensions": {"k": "v"}}]}`),
	})
	graph := func(field, variables string) string {
		return `{"query": "mutation op($id: UUID!) {\n ` + field + `(id: $id) { id } }", "variables": ` + variables + `}`
	}
	for _, c := range []struct {
		request, body string
		status        int
		want          string
	}{
		{"GET /v1/resources/r1", "", 200, `{"field":"db","id":"r1","name":"DB","type":"terrace/db"}`},
		{"PUT /v1/resources/r1", `{"field": "db", "name": "New", "payload": {"a": 1}}`, 200, `{"field":"db","id":"r1","name":"New"}`},
		{"GET /v1/resources/r1", "", 200, `"name":"New"`},
		{"DELETE /v1/resources/r1", "", 200, ""},
		{"GET /v1/resources/r1", "", 404, ""},
		{"POST /v1/artifacts", `{"field": "db"}`, 200, `"id":"`},
		{"POST /v1/artifacts", `[`, 400, ""},
		{"GET /v1/projects", "", 501, "Terrace stands in"},
		{"POST /api/v2", graph("instanceAlarm", `{"id": "a1"}`), 200, `"metric":{"dimensions":[{"name":"k","value":"v"}],"name":"m"},"period":300`},
		{"POST /api/v2", graph("updateInstanceAlarm", `{"id": "a1", "input": {"displayName": "Load"}}`), 200, `"successful":true`},
		{"POST /api/v2", graph("instanceAlarms", `{}`), 200, `"items":[{"displayName":"Load","id":"a1"}]`},
		{"POST /api/v2", graph("deleteInstanceAlarm", `{"id": "a1"}`), 200, `"successful":true`},
		{"POST /api/v2", graph("instanceAlarm", `{"id": "a1"}`), 200, "not found"},
		{"POST /api/v2", graph("createInstanceAlarm", `{"input": {"displayName": "Disk"}}`), 200, `"result":{"displayName":"Disk","id":"`},
	} {
		method, target, _ := strings.Cut(c.request, " ")
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(method, target, strings.NewReader(c.body)))
		if w.Code != c.status || !strings.Contains(w.Body.String(), c.want) {
			t.Errorf("%s %s: got %d %s, want %s", c.request, c.body, w.Code, w.Body, http.StatusText(c.status))
		}
	}
}
