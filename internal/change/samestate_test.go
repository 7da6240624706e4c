package change

import (
	"strings"
	"testing"
)

const wholeState = `{"version": 4, "terraform_version": "1.11.5", "serial": 3, "lineage": "l", "outputs": {},
"resources": [{"mode": "managed", "type": "t", "name": "n", "provider": "p.old", "instances": [
  {"index_key": 0, "schema_version": 0, "attributes": {"size": 1, "tags": []}, "sensitive_attributes": [], "dependencies": ["a.a", "b.b"]}]}],
"check_results": [
  {"object_kind": "output", "config_addr": "output.o", "status": "unknown", "objects": null},
  {"object_kind": "check", "config_addr": "check.c", "status": "pass", "objects": [{"object_addr": "check.c", "status": "pass"}]}]}`

func TestSameState(t *testing.T) {
	for _, c := range []struct {
		old, next string
		same      bool
	}{
		{`"1.11.5", "serial": 3`, `"1.12.0", "serial": 4`, true},
		{`["a.a", "b.b"]`, `["b.b", "a.a"]`, true},
		{`"sensitive_attributes": []`, `"identity_schema_version": 0`, true},
		{`"status": "unknown"`, `"status": "pass"`, true},
		{`"status": "unknown"`, `"status": "fail"`, false},
		{`"status": "pass"}`, `"status": "unknown"}`, false},
		{`output.o`, `output.p`, false},
		{`p.old`, `p.new`, false},
		{`["a.a", "b.b"]`, `["a.a"]`, false},
		{`"index_key": 0, `, ``, false},
		{`"schema_version": 0`, `"schema_version": 1`, false},
		{`"tags": []`, `"tags": null`, false},
		{`"size": 1`, `"size": 1.0000000000000000001`, false},
		{`"sensitive_attributes": []`, `"sensitive_attributes": [[{"type": "get_attr", "value": "size"}]]`, false},
		{`"sensitive_attributes": []`, `"a_field_to_come": "x"`, false},
	} {
		next := strings.Replace(wholeState, c.old, c.next, 1)
		if next == wholeState || SameState([]byte(wholeState), []byte(next)) != c.same {
			t.Errorf("with %s for %s, same is not %t", c.next, c.old, c.same)
		}
	}
	for _, unreadable := range []string{"", "[]", `{"encrypted_data": "AA=="}`} {
		if SameState([]byte(unreadable), []byte(unreadable)) {
			t.Errorf("%q is the same as itself", unreadable)
		}
	}
}
