package change_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/terrace/terrace/internal/change"
)

// parse reads a plan that has the given top-level members.
func parse(t interface{ Fatal(...any) }, members string) *change.Plan {
	p, err := change.Parse([]byte(`{"format_version":"1.2","planned_values":{},`+members+`}`), false)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// planOf reads a plan for the one resource x.y, given the members of its change.
func planOf(t interface{ Fatal(...any) }, members string) *change.Plan {
	return parse(t, `"resource_changes":[{"address":"x.y","mode":"managed","type":"x","change":{`+members+`}}]`)
}

func TestWhatIsNotKnownDestroys(t *testing.T) {
	plans := []*change.Plan{
		parse(t, `"deferred_action_invocations":[{"action_invocation":{"address":"x.y","config_values":{"key":"hunter2"}}}]`),
		parse(t, `"deferred_changes":[{"resource_change":{"address":"x.y","change":{"actions":["create"],"after":"hunter2"}}}]`),
		parse(t, `"future_changes":{"address":"x.y"}`),
		planOf(t, ``),
	}
	for _, actions := range []string{`["teleport"]`, `[]`, `[""]`, `["create","create"]`, `["forget","delete"]`, `["replace"]`, `["import"]`, `["read"]`, `["no-op","delete"]`} {
		plans = append(plans, planOf(t, `"actions":`+actions))
	}
	for _, p := range plans {
		same(t, p.Summary().Resources, []change.Resource{{Address: "x.y", Action: change.Unknown}})
		if diff := p.Diff(nil); len(diff.Resources) != 1 || strings.Contains(asJSON(t, diff), "hunter2") {
			t.Errorf("diff: %s", asJSON(t, diff))
		}
		same(t, len(change.Uncovered(nil, p)), 1)
	}
	same(t, parse(t, `"output_changes":{"o":{"actions":["teleport"]}}`).Summary().Counts().Destroys(), 1)
	same(t, parse(t, `"deferred_changes":[],"action_invocations":null`).Summary().Empty(), true)
}

func TestForgetAndCreateIsAReplace(t *testing.T) {
	for verbs, first := range map[string]bool{`"forget","create"`: false, `"create","forget"`: true} {
		p := planOf(t, `"actions":[`+verbs+`]`)
		p.SetProvisioners(map[string][]change.Provisioner{"x.y": {{Type: "local-exec", When: change.OnDestroy}}})
		same(t, p.Summary().Resources, []change.Resource{{Address: "x.y", Action: change.Replace, Forgets: true}})
		same(t, p.Diff(nil).Resources[0].CreateFirst, first)
		same(t, p.Diff(nil).Provisioners, nil)
		same(t, change.Uncovered(p, planOf(t, `"actions":["delete","create"]`)), []string{
			"x.y: would be replaced, but whether the old object is destroyed or forgotten differs from the approved plan",
		})
	}
}

func TestAnInvocationIsCoveredOnlyWithItsTriggerAndSettings(t *testing.T) {
	plan := func(event, values string) *change.Plan {
		return parse(t, `"action_invocations":[{"address":"action.x.y","config_values":`+values+`,
			"lifecycle_action_trigger":{"triggering_resource_address":"a.b","action_trigger_event":"`+event+`"}}]`)
	}
	shown := plan("AfterCreate", `{"n":1}`)
	same(t, change.Uncovered(shown, shown), nil)
	same(t, change.Uncovered(shown, plan("AfterCreate", `{"n":2}`)), []string{"action.x.y (after create of a.b): differs from the approved plan at n"})
	same(t, change.Uncovered(shown, plan("BeforeUpdate", `{"n":1}`)), []string{
		"action.x.y (before update of a.b): would be invoked, which the approved plan did not show",
	})
	same(t, len(change.Uncovered(nil, shown)), 1)
}

func TestProvisionerWithoutSourceIsStillNamed(t *testing.T) {
	p := parse(t, `"resource_changes":[{"address":"module.m[0].x.y","change":{"actions":["create"]}}],
		"configuration":{"root_module":{"module_calls":{"m":{"module":{"resources":[{"address":"x.y","provisioners":[{"type":"file"}]}]}}}}}`)
	same(t, p.Diff(nil).Provisioners[0].Headline(), "file on create or destroy of module.m[0].x.y")
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		``:                         "not a complete JSON object",
		`[]`:                       "not a complete JSON object",
		`null`:                     "no format_version",
		`{"version":4}`:            "no format_version",
		`{"format_version":"1.0"}`: "no planned_values",
		`{"format_version":"2.0","planned_values":{}}`:        "format version 2.0",
		`{"format_version":"1.2","planned_values":{}} {}`:     "not a complete JSON object",
		`{"format_version":"1.2","resource_changes":8675309}`: "resource_changes has another shape",
		`{"format_version":"1.2","resource_changes":[{}]}`:    "without an address",
		`{"format_version":"1.2","errored":true}`:             "did not finish",
	} {
		if _, err := change.Parse([]byte(text), false); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "8675309") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestSecretsOfPriorStateAndDrift(t *testing.T) {
	p := parse(t, `"resource_drift":[{"address":"x.y","change":{"actions":["update"],"before":{"a":{"key":"drifted"},"b":"open"},"before_sensitive":{"a":true}}}],
"prior_state":{"values":{"root_module":{"child_modules":[{"resources":[{"values":{"l":["open","nested"]},"sensitive_values":{"l":[false,true]}}]}]}}}`)
	same(t, p.Secrets(), []string{"drifted", "nested"})
}

func TestParseState(t *testing.T) {
	const text = `{"version":4,"lineage":"l","serial":7,"resources":[
{"module":"module.m[\"a.b\"]","mode":"managed","type":"x","name":"a","instances":[{"index_key":0},{"index_key":0,"deposed":"1234"}]},
{"mode":"managed","type":"x","name":"empty","instances":[]},
{"mode":"data","type":"x","name":"b","instances":[{}]}]}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	for _, raw := range []string{text, "\ufeff" + text, utf16} {
		s, err := change.ParseState([]byte(raw))
		if err != nil {
			t.Fatal(err)
		}
		same(t, s.Addresses(), []string{"data.x.b", `module.m["a.b"].x.a[0]`})
		if s.Lineage != "l" || s.Serial != 7 || s.Managed() != 1 || !s.Has("data.x.b") || s.Has("x.empty") {
			t.Errorf("got %+v", s)
		}
	}
	s, err := change.ParseState([]byte("\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	if outputs, err := s.Outputs(secretMark); err != nil || outputs.LengthInt() != 0 || s.Managed() != 0 || s.Secrets() != nil {
		t.Errorf("an empty state: %+v, %v", s, err)
	}
}

func TestParseStateRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"version\": 4,\n":                  "not valid JSON at line 3",
		`{}`:                                    "no version",
		`{"version":3}`:                         "version 3",
		`{"version":5}`:                         "version 5",
		`{"version":4,"lineage":8675309}`:       "wrong type",
		`{"version":3,"backend":{"type":"s3"}}`: "record of its backend",
		`{"format_version":"1.0"}`:              "show -json",
		`{"version":4,"resources":[{}]}`:        "without a type",
	} {
		if _, err := change.ParseState([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "8675309") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestOutputOfTheWrongTypeIsNotQuoted(t *testing.T) {
	s, err := change.ParseState([]byte(`{"version":4,"outputs":{"o":{"type":["object",{}],"value":{"hunter2":1}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.Outputs(secretMark); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
