package bundle

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

type files = map[string]string

// treeOf makes a bundle with an empty step in src. Its types folder counts as given with --types.
func treeOf(own files) *source.Tree {
	all := files{"src/main.tf": ""}
	maps.Copy(all, own)
	tree := source.FromMap(".", all)
	tree.Snapshot.Fetched = []source.Fetched{{Remote: TypesRemote("types", 0), Dir: "types"}}
	return tree
}

func read(own files) (*stack.Stack, diag.List) {
	tree := treeOf(own)
	cfg, _ := config.Read(tree)
	return Read(tree, cfg)
}

func document(kind stack.Document, file, text string) stack.Given {
	return stack.Given{Document: kind, Text: text, Origin: stack.Origin{Kind: stack.FromFlag, Pos: diag.Pos{File: file}}}
}

// expand evaluates the first step of the first deployment.
func expand(t *testing.T, own files, scope stack.Scope) (*stack.Unit, diag.List) {
	t.Helper()
	s, diags := read(own)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	x, diags := s.Deployments[0].Expand(s.Components[0].Addr, scope)
	if len(x.Units) == 0 {
		return nil, diags
	}
	return x.Units[0], diags
}

func unitOf(t *testing.T, own files, given ...stack.Given) *stack.Unit {
	t.Helper()
	u, diags := expand(t, own, stack.Scope{Given: given})
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return u
}

// show writes a value as JSON, with ? for what is unknown and ! for what is sensitive.
func show(v cty.Value) string {
	var visible func(cty.Value) cty.Value
	visible = func(v cty.Value) cty.Value {
		switch {
		case !v.IsKnown():
			return cty.StringVal("?")
		case v.IsMarked():
			return cty.StringVal("!")
		}
		return mapParts(v, func(_ string, part cty.Value) cty.Value { return visible(part) })
	}
	return compact(toPlain(visible(v)))
}

func expect(t *testing.T, diags diag.List, want ...string) {
	t.Helper()
	var got []string
	for _, d := range diags {
		got = append(got, fmt.Sprintf("%s %s", d.Pos, d.Detail))
	}
	if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) })); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestManifestErrors(t *testing.T) {
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"helm":         {files{ManifestName: "steps:\n- path: src\n  provisioner: helm"}, `massdriver.yaml:3 This step uses "helm"`},
		"no module":    {files{ManifestName: "steps:\n- path: nowhere"}, "massdriver.yaml:2 There are no .tf or .tofu files in nowhere"},
		"twice":        {files{ManifestName: "steps:\n- path: src\n- path: ./src/"}, "massdriver.yaml:3 The step at line 2 is also called src"},
		"quoted skip":  {files{ManifestName: "steps:\n- path: src\n  skip_on_delete: 'true'"}, "massdriver.yaml:3 skip_on_delete must be"},
		"a type":       {files{ManifestName: "name: x\nschema: {type: object}"}, "massdriver.yaml Run Terrace in the folder of a bundle"},
		"empty":        {files{ManifestName: ""}, "massdriver.yaml It must be a mapping"},
		"tab":          {files{ManifestName: "params:\n\tproperties: {}"}, "massdriver.yaml:2 It is not valid YAML"},
		"same key":     {files{ManifestName: "name: a\nname: b"}, `massdriver.yaml:2 The key "name" is also set at line 1`},
		"own alias":    {files{ManifestName: "a: &a [*a]"}, "massdriver.yaml:1 It expands to more than"},
		"schema":       {files{ManifestName: "params:\n  properties:\n    a: {minimum: low}"}, "massdriver.yaml:3 properties.a.minimum must be of type number"},
		"type's case":  {files{ManifestName: "params:\n  properties:\n    a: {type: String}"}, `massdriver.yaml:3 properties.a.type must be one of "array", "boolean"`},
		"missing file": {files{ManifestName: "params:\n  properties:\n    a: {$ref: ../../etc/a.json}"}, "massdriver.yaml:3 There is no file ../../etc/a.json"},
		"no type":      {files{ManifestName: "connections:\n  properties:\n    a: {$ref: acme/vpc}"}, "massdriver.yaml:3 No --types folder has acme/vpc"},
		"bad type":     {files{ManifestName: "connections: {properties: {a: {$ref: vpc}}}", "types/vpc.json": "{\n,}"}, "types/vpc.json:2 It is not valid JSON"},
		"bare text":    {files{ManifestName: "app:\n  envs:\n    A: hello"}, "massdriver.yaml:3 It cannot be compiled"},
		"setting":      {files{ManifestName: "steps:\n- path: src\n  config: {checkov: {enabled: true}}"}, "massdriver.yaml:3 checkov.enabled has no effect"},
		"template":     {files{ManifestName: "name: a", "src/artifact_a.jq": "{}"}, `src/artifact_a.jq:1 This template makes "a"`},
		"syntax":       {files{ManifestName: "artifacts: {properties: {a: {}}}", "src/resource_a.jq": "{\n a: ]\n}"}, "src/resource_a.jq:2 It cannot be parsed"},
		"yes":          {files{ManifestName: "params:\n  properties:\n    a: {$md.sensitive: yes}"}, "massdriver.yaml:3 $md.sensitive must be true or false"},
		"quoted true":  {files{ManifestName: "params:\n  properties:\n    a: {$md.immutable: 'true'}"}, "massdriver.yaml:3 $md.immutable must be true or false"},
		"annotation":   {files{ManifestName: "params:\n  properties:\n    a: {$md.sensitve: true, $md.copyable: true}"}, "massdriver.yaml:3 $md.sensitve has no effect"},
		"step's key":   {files{ManifestName: "steps:\n- path: src\n  skip_on_destroy: true"}, "massdriver.yaml:3 skip_on_destroy has no effect"},
		"other list":   {files{ManifestName: "name: a", "src/validations.json": `{"do_not_destroy": ["x"]}`}, "src/validations.json:1 do_not_destroy has no effect"},
		"validations":  {files{ManifestName: "name: a", "src/validations.json": `{"do_not_delete": "x"}`}, "src/validations.json:1 Write it as"},
	} {
		t.Run(name, func(t *testing.T) {
			_, diags := read(c.files)
			expect(t, diags, c.want)
		})
	}
}

func TestReferences(t *testing.T) {
	own := files{
		ManifestName: `
params:
  definitions:
    tree: {type: object, properties: {size: {type: integer}, child: {$ref: "#/definitions/tree"}}}
  properties:
    url:    {$ref: "https://example.com/repo/main/definitions/parts/short.json"}
    path:   {$ref: ./parts.json#/two, minLength: 3}
    named:  {$ref: acme/zone@1.2}
    nested: {$ref: "#/definitions/tree"}`,
		"parts.json":             `{"two": {"type": "string", "minLength": 2}}`,
		"types/other/short.json": `{"type": "boolean"}`,
		"types/parts/short.json": `{"$id": "https://example.com/x", "maxLength": 1}`,
		"types/a/b.json":         `{"$md": {"name": "zone"}, "$ref": "../parts/short.json"}`,
	}
	_, diags := expand(t, own, stack.Scope{Given: []stack.Given{document(Params, "p.yaml", "url: ab\npath: ab\nnamed: ab\nnested: {size: a, child: {}}")}})
	expect(t, diags, "p.yaml:3 named must have at most 1", "p.yaml:4 nested.size must be of type integer", "p.yaml:2 path must have at least 3", "p.yaml:1 url must have at most 1")
}

const validated = `
params:
  required: [name]
  examples:
    - {__name: Small, name: preset, total: 1}
  properties:
    name: {type: string, pattern: "^(?!admin)", message: {pattern: It may not start with admin.}}
    total: {type: integer}
    account: {type: string}
    flag: {type: boolean}
    key: {type: string, enum: [a, b], $md.sensitive: true}
    subnets:
      type: array
      items: {type: object, required: [cidr], additionalProperties: false, properties: {cidr: {type: string}, zone: {type: string}}}
    disk:
      type: object
      oneOf:
        - properties: {kind: {const: local}}
        - {required: [iops], properties: {kind: {const: fast}, iops: {type: integer}}}
connections:
  properties:
    db: {type: object}`

func TestEveryErrorIsReportedAtItsLineWithoutItsValue(t *testing.T) {
	want := func(file string) []string {
		return []string{
			file + ":2 disk.iops must be of type integer, not string.", file + `:3 key must be one of "a", "b".`,
			file + ":4 name is not valid: It may not start with admin.", file + ":7 subnets[1].cidr is required.",
			file + `:7 subnets[1].cird is not in the schema. Did you mean "cidr"?`,
		}
	}
	const asJSON = `{
"disk": {"kind": "fast", "iops": "many"},
"key": "hunter2",
"name": "admin1",
"subnets": [
  {"cidr": "a"},
  {"cird": "b"}]}`
	_, diags := expand(t, files{ManifestName: validated}, stack.Scope{Given: []stack.Given{document(Params, "p.json", asJSON)}})
	expect(t, diags, want("p.json")...)
	if strings.Contains(diags.Error(), "hunter2") {
		t.Errorf("a value is quoted: %s", diags)
	}
	for file, text := range map[string]string{
		"env_vars/a.tfvars.json": asJSON,
		"env_vars/a.params.yaml": "\ufeff---\r\ndisk: {kind: fast, iops: many}\r\nkey: hunter2\r\nname: admin1\r\nsubnets:\r\n- cidr: a\r\n- cird: b\r\n",
		"env_vars/a.tfvars":      "\ndisk = {kind = \"fast\", iops = \"many\"}\nkey = \"hunter2\"\nname = \"admin1\"\nsubnets = [\n{cidr = \"a\", zone = null},\n{cird = \"b\"}]",
	} {
		_, diags := expand(t, files{ManifestName: validated, file: text}, stack.Scope{})
		expect(t, diags, want(file)...)
	}
}

func TestAErrorNamesNoKeyOfASensitiveMap(t *testing.T) {
	_, diags := expand(t, files{ManifestName: `
params:
  properties:
    open: {additionalProperties: {type: string}}
    pins: {$md.sensitive: true, items: {additionalProperties: false}}
    users:
      $md.sensitive: true
      additionalProperties: {required: [role], properties: {password: {type: string}}}`,
	}, stack.Scope{Given: []stack.Given{document(Params, "p.yaml", "open: {team: 1}\npins: [{'4711': a}]\nusers:\n  hunter2:\n    password: 1")}})
	expect(t, diags, "p.yaml:1 open.team must be", `p.yaml:2 pins[0]["(sensitive)"] is not in the schema.`,
		`p.yaml:5 users["(sensitive)"].password must be`, `p.yaml:4 users["(sensitive)"].role is required.`)
}

func TestValuesReachTheModuleAsGiven(t *testing.T) {
	u := unitOf(t, files{ManifestName: validated, "src/a.auto.tfvars": `flag = true`},
		document(Params, "p.yaml", "name: 2024-01-02\naccount: 012345678910\ntotal: 12345678901234567890\nmd_metadata: {name_prefix: mine, default_tags: {team: web}}"),
		document(Connections, "c.json", `{"db": {"url": "a<b", "none": null}}`))
	params, _ := decodeObject(string(u.Files["src/_params.auto.tfvars.json"]))
	metadata := params.GetAttr(metadataName)
	for got, want := range map[string]string{
		show(params.GetAttr("name")): `"2024-01-02"`, show(params.GetAttr("account")): `"012345678910"`, show(params.GetAttr("total")): "12345678901234567890",
		show(metadata.GetAttr("name_prefix")): `"mine"`, show(metadata.GetAttr("default_tags").GetAttr("team")): `"web"`,
		show(metadata.GetAttr("default_tags").GetAttr("md-target")): `"default"`, show(u.Inputs["flag"].Value): "false",
		string(u.Files["src/_connections.auto.tfvars.json"]): "{\n  \"db\": {\n    \"none\": null,\n    \"url\": \"a<b\"\n  }\n}\n",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// A change here renames the resources of every bundle that is deployed.
func TestTheNamePrefixNeverChanges(t *testing.T) {
	if got := (Place{"Shop", "prd", `db["eu"]`}).namePrefix(); got != "shop-prd-db-eu-7acf" {
		t.Errorf("got %s", got)
	}
}

func TestPrecedence(t *testing.T) {
	given := []stack.Given{
		{Document: Preset, Text: "small"},
		{Name: "total", Text: "2", Origin: stack.Origin{Kind: stack.FromEnvironment}},
		document(Params, "p.json", `{"total": 3}`),
		document(Params, "q.json", `{"total": 4}`),
		{Name: "total", Text: "5", Origin: stack.Origin{Kind: stack.FromFlag}},
	}
	for i := range given {
		in := unitOf(t, files{ManifestName: validated}, given[:i+1]...).Inputs["total"]
		if show(in.Value) != fmt.Sprint(i+1) || len(in.Overridden) == 0 && i > 0 {
			t.Errorf("with %d places: got %s over %v", i+1, show(in.Value), in.Overridden)
		}
	}
}

func TestWhatIsMissing(t *testing.T) {
	own := files{ManifestName: validated + "\napp:\n  secrets:\n    KEY: {required: true, json: true}"}
	_, diags := expand(t, own, stack.Scope{Offline: true})
	expect(t, diags)
	_, diags = expand(t, own, stack.Scope{Given: []stack.Given{document(Params, "p.yaml", "naem: a\ndb: {}")}})
	expect(t, diags, "p.yaml:2 db is a connection", `p.yaml:1 massdriver.yaml has no param "naem", so this value is not used. Did you mean "name"?`,
		"massdriver.yaml:7 name is required", "massdriver.yaml:25 KEY is required")
	_, diags = expand(t, own, stack.Scope{Given: []stack.Given{{Document: Preset, Text: "Small"}}, Secrets: []stack.Secret{{Name: "KEY", Value: "{"}}})
	expect(t, diags, "massdriver.yaml:25 KEY must be JSON")
}

func TestTheStricterCheckWins(t *testing.T) {
	for _, c := range []struct {
		settings, step         string
		enable, required, halt bool
	}{
		{"", "enable: false", false, false, false},
		{"", "enable: .params.absent", true, false, false},
		{"enable = true", "enable: false", true, true, false},
		{"enable = false", "quiet: false", false, false, false},
		{"enable = false", "enable: true", true, true, false},
		{"enable = false", "halt_on_failure: 1 == 1", true, true, true},
		{"halt_on_failure = true", "halt_on_failure: false", true, true, true},
	} {
		k := unitOf(t, files{
			ManifestName: "steps: [{path: src, config: {checkov: {" + c.step + "}}}]", config.FileName: "checkov {\n" + c.settings + "\n}",
		}).Checkov
		if k.Enable != c.enable || k.Required != c.required || k.HaltOnFailure != c.halt {
			t.Errorf("%q and %q: got %+v", c.settings, c.step, k)
		}
	}
}

func TestVariablesFile(t *testing.T) {
	built, diags := Build(treeOf(files{"src/main.tf": `variable "md_metadata" {}`, "src/" + variablesFile: "<<<<<<< merge", ManifestName: `
params:
  required: [list]
  properties:
    bare:   {enum: [a]}
    flag:   {type: boolean}
    list:   {type: array, default: [1], items: {type: [integer, "null"]}}
    map:    {type: object, additionalProperties: {type: string}}
    odd:    {type: object, properties: {"a b": {type: string}}}
    text:   {type: string, default: "${x}"}
    object:
      type: object
      required: [a]
      properties: {a: {type: number}}
      dependencies: {a: {oneOf: [{required: [b], properties: {a: {const: 1}, b: {type: boolean}}}]}}`}))
	expect(t, diags)
	got := strings.Join(strings.Fields(strings.TrimPrefix(string(built["src/"+variablesFile]), variablesHeader)), " ")
	want := `variable "bare" { type = any default = null } variable "flag" { type = bool default = false } variable "list" { type = list(number) } ` +
		`variable "map" { type = map(string) default = null } variable "object" { type = object({ a = number b = optional(bool) }) default = null } ` +
		`variable "odd" { type = any default = null } variable "text" { type = string default = "$${x}" }`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAnOldVariablesFileIsKeptAndAddedTo(t *testing.T) {
	u := unitOf(t, files{ManifestName: "params: {properties: {old: {default: 2}, new: {}}}", "src/" + variablesFile: `variable "old" { default = 1 }`})
	added := string(u.Files["src/"+addedFile])
	if u.Files["src/"+variablesFile] != nil || !strings.Contains(added, `"new"`) || strings.Contains(added, `"old"`) {
		t.Errorf("added:\n%s", added)
	}
	if got := show(u.Inputs["old"].Value); got != "2" {
		t.Errorf("the old file's default won: %s", got)
	}
}

func TestOnlyAGeneratedVariablesFileIsReplaced(t *testing.T) {
	for text, want := range map[string]bool{
		"":                                   true,
		"\ufeff" + variablesHeader:           true,
		"<<<<<<< HEAD\r\n" + variablesHeader: true,
		"// Auto-generated variable declarations from massdriver.yaml\r\n":               true,
		"// This file is auto-generated by massdriver from your massdriver.yaml file.\n": true,
		"// Not generated from massdriver.yaml\n":                                        false,
		`variable "mine" {}`:                       false,
		"variable \"mine\" {}\n" + variablesHeader: false,
	} {
		if got := MayReplace([]byte(text)); got != want {
			t.Errorf("%q: got %t", text, got)
		}
	}
}

func TestDefaultsInsideAParamAreNotFilledIn(t *testing.T) {
	u := unitOf(t, files{ManifestName: "params: {properties: {disk: {type: object, properties: {kind: {}, size: {default: 10}, fast: {type: boolean}}}}}"},
		document(Params, "p.yaml", "disk: {kind: ssd}"))
	if got := show(u.Inputs["disk"].Value); got != `{"kind":"ssd"}` {
		t.Errorf("got %s", got)
	}
}
