package change_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/redact"
)

func TestDiffHoldsNoSecret(t *testing.T) {
	const lines = "first-line-of-key\nsecond-line-of-key"
	copies := asJSON(t, map[string]any{
		"copy": "url://u:hunter2@host", "keys": map[string]int{"hunter2": 1}, "list": []string{"a", "hunter2"},
		"json": `{"hunter2":"h\u0075nter2"}`, "text": "a\n" + lines + "\nb", "id": "hunter2", "pin": 9731,
		"encoded": base64.StdEncoding.EncodeToString([]byte("hunter2")), "long": strings.Repeat(".", 495) + "hunter2",
		"marked": map[string]string{"inner_key": "q7"}, "own": "from-the-plan", "own_copy": "x from-the-plan",
	})
	const marks = `{"marked":true,"own":true}`
	r := redact.New("hunter2", lines, "9731")
	for _, members := range []string{
		`"actions":["create"],"after":` + copies + `,"after_sensitive":` + marks,
		`"actions":["delete"],"before":` + copies + `,"before_sensitive":` + marks,
		`"actions":["update"],"after":{},"before":` + copies + `,"before_sensitive":` + marks,
		`"actions":["update"],"before":` + copies + `,"after":` + copies + `,"after_sensitive":` + marks,
		`"actions":["update"],"before":{"l":["q7"]},"after":{"l":["q7"]},"after_sensitive":{"l":[true]}`,
		`"actions":["no-op"],"importing":{"id":"q7"},"before":{"result":"q7"},"before_sensitive":{"result":true}`,
		`"actions":["delete","create"],"before":{},"replace_paths":[["keys","hunter2"],["marked","inner_key"]],"after":` + copies + `,"after_sensitive":` + marks,
	} {
		p := parse(t, `"resource_changes":[{"address":"x.y[\"hunter2\"]","previous_address":"x.z[\"hunter2\"]","change":{`+members+`}}]`)
		diff := p.Diff(r)
		stored := asJSON(t, diff)
		for _, secret := range []string{"hunt", "nter2", "aHVudGVy", "line-of-key", "9731", "q7", "inner_key", "from-the-plan"} {
			if strings.Contains(stored, secret) {
				t.Errorf("%s is in %s", secret, stored)
			}
		}
		var loaded change.Diff
		if err := json.Unmarshal([]byte(stored), &loaded); err != nil {
			t.Fatal(err)
		}
		same(t, loaded, diff)
	}
}

func TestSecretDoesNotHideNamesFromTheSource(t *testing.T) {
	p := parse(t, `"resource_changes":[{"address":"x.password","change":{"actions":["create"],"after":{"password":"password"}}}]`)
	r := p.Diff(redact.New("password")).Resources[0]
	same(t, []string{r.Address, r.Attributes[0].Name, r.Attributes[0].After}, []string{"x.password", "password", redact.Mask})
}

func TestSecretKeysAreHiddenOnlyAsKeys(t *testing.T) {
	p := parse(t, `"resource_changes":[{"address":"x.y","change":{"actions":["delete","create"],"before":{},"replace_paths":[["copy","alice"]],
		"after":{"copy":{"alice":1,"admin":2,"team":"the admin team"}}}}]`)
	stored := asJSON(t, p.Diff(nil, "alice", "admin"))
	if strings.Contains(stored, "alice") || strings.Count(stored, "admin") != 1 || !strings.Contains(stored, "the admin team") {
		t.Error(stored)
	}
}

func hugePlan(t testing.TB, size int) string {
	var numbers []int
	var lines strings.Builder
	for i := range size / 100 {
		numbers = append(numbers, i)
		fmt.Fprintf(&lines, "line %d\n", i)
	}
	blob := strings.Repeat("é", size/4)
	before := asJSON(t, map[string]any{"blob": blob + "old" + blob, "text": lines.String(), "list": numbers})
	after := asJSON(t, map[string]any{"blob": blob + "new" + blob, "text": strings.ToUpper(lines.String()), "list": append(numbers, -7)})
	return `"actions":["update"],"before":` + before + `,"after":` + after
}

func TestHugeValuesAreCutAroundTheChange(t *testing.T) {
	stored := asJSON(t, planOf(t, hugePlan(t, 1<<20)).Diff(nil))
	for _, want := range []string{"éoldé", "énewé", `"-7"`, "line 0", "LINE 0", `"shape":"cut"`} {
		if !strings.Contains(stored, want) {
			t.Errorf("%s is missing", want)
		}
	}
	if len(stored) > 100<<10 {
		t.Errorf("the diff takes %d bytes", len(stored))
	}
}

func BenchmarkHugeAttribute(b *testing.B) {
	members := hugePlan(b, 20<<20)
	for b.Loop() {
		planOf(b, members).Diff(redact.New("hunter2"))
	}
}

func BenchmarkHugeSecret(b *testing.B) {
	members := hugePlan(b, 20<<20) + `,"after_sensitive":{"blob":true,"text":true}`
	for b.Loop() {
		planOf(b, members).Diff(nil)
	}
}

func BenchmarkManyResources(b *testing.B) {
	var list []string
	for i := range 5000 {
		list = append(list, fmt.Sprintf(`{"address":"x.y[%d]","change":{"actions":["update"],"after_sensitive":{"key":true},
"before":{"id":"i","key":"old","tags":{"a":"1"},"l":[1,2,3]},"after":{"id":"i","key":"secret-%[1]d","tags":{"a":"2"},"l":[1,3,4]}}}`, i))
	}
	for b.Loop() {
		p := parse(b, `"resource_changes":[`+strings.Join(list, ",")+`]`)
		p.Diff(nil)
		change.Uncovered(p, p)
	}
}
