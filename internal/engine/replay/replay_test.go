package replay

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/engine/journal"
	"github.com/terrace/terrace/internal/engine/progress"
	"github.com/terrace/terrace/internal/statefile"
)

// The tests have one type, t. They write its objects as ID or ID=VALUE, where an ID of ? is unknown.
var schema = &journal.Schema{
	Kind:      journal.Kind{Provider: "p", Type: "t"},
	Object:    cty.Object(map[string]cty.Type{"id": cty.String, "value": cty.String, "token": cty.String}),
	WriteOnly: []string{"token"},
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func attributes(object string) string {
	id, value, _ := strings.Cut(object, "=")
	switch id {
	case "-":
		return "null"
	case "?":
		return fmt.Sprintf(`{"value": %q}`, value)
	}
	return fmt.Sprintf(`{"id": %q, "value": %q, "token": null}`, id, value)
}

// planOf takes changes as "NAME ACTIONS BEFORE AFTER", and then maybe deposed=KEY or from=NAME. t.hooked has a provisioner.
func planOf(changes []string) []byte {
	var list []string
	for _, line := range changes {
		f := strings.Fields(line + " -")
		actions, _ := json.Marshal(strings.Split(f[1], ","))
		more := strings.NewReplacer("deposed=", `"deposed": "`, "from=", `"previous_address": "t.`, "-", `"unused": "`).Replace(f[4]) + `"`
		list = append(list, fmt.Sprintf(`{"address": "t.%s", "mode": "managed", "type": "t", "name": %[1]q, "provider_name": "p", %s,
			"change": {"actions": %s, "before": %s, "after": %s, "after_unknown": {"id": %t}}}`,
			f[0], more, actions, attributes(f[2]), attributes(f[3]), f[3][0] == '?'))
	}
	return fmt.Appendf(nil, `{"resource_changes": [%s],
		"configuration": {"root_module": {"resources": [{"address": "t.hooked", "provisioners": [{}]}]}}}`, strings.Join(list, ","))
}

// journalOf takes "start NAME ACTION", "complete NAME ACTION [ID]", "call N PRIOR PLANNED", "result N OBJECT" and "error N OBJECT".
func journalOf(lines []string) []journal.Entry {
	entries := []journal.Entry{{Start: &journal.Start{}}, {Schema: schema}}
	value := func(object string) journal.Value {
		return journal.Value{JSON: []byte(attributes(object))}
	}
	for _, line := range lines {
		f := strings.Fields(line)
		var e journal.Entry
		switch number := int(f[1][0] - '0'); f[0] {
		case "call":
			e.Call = &journal.Call{Kind: schema.Kind, Number: number, Prior: value(f[2]), Planned: value(f[3])}
		case "result", "error":
			leaky := strings.Replace(attributes(f[2]), `"token": null`, `"token": "write-only"`, 1)
			e.Result = &journal.Result{Call: number, Object: journal.Value{JSON: []byte(leaky)}, Failed: f[0] == "error"}
		default:
			e.Marks = []journal.Mark{{Stage: progress.Kind("apply_" + f[0]), Address: "t." + f[1], Action: f[2], ID: strings.Join(f[3:], "")}}
		}
		entries = append(entries, e)
	}
	return entries
}

// stateOf takes objects as "NAME OBJECT", and then maybe a deposed key.
func stateOf(t *testing.T, lineage string, serial int, objects []string) statefile.File {
	instances := map[string][]string{}
	for _, line := range objects {
		f := strings.Fields(line)
		instances[f[0]] = append(instances[f[0]], fmt.Sprintf(`{"attributes": %s, "deposed": %q}`, attributes(f[1]), strings.Join(f[2:], "")))
	}
	var resources []string
	for name, list := range instances {
		resources = append(resources, fmt.Sprintf(`{"mode": "managed", "type": "t", "name": %q, "provider": "x", "instances": [%s]}`, name, strings.Join(list, ",")))
	}
	file, err := statefile.Parse(fmt.Appendf(nil, `{"version": 4, "lineage": %q, "serial": %d, "resources": [%s]}`, lineage, serial, strings.Join(resources, ",")))
	must(t, err)
	return file
}

func describe(t *testing.T, file statefile.File) (objects []string) {
	s, err := parseState(file.Raw, file.Raw)
	must(t, err)
	for _, r := range s.resources {
		for _, o := range r.objects {
			text := r.fields.text("name") + " " + storedID(o)
			if value := valueOf(o, schema).GetAttr("value").AsString(); value != "" {
				text += "=" + value
			}
			if o.text("deposed") != "" {
				text += " deposed"
			}
			objects = append(objects, strings.TrimSpace(text+" "+o.text("status")))
		}
	}
	slices.Sort(objects)
	return objects
}

func split(text string) []string {
	return slices.DeleteFunc(strings.Split(text, "; "), func(s string) bool { return s == "" })
}

func TestMerge(t *testing.T) {
	const (
		twins       = "a create - ?; b create - ?"
		createA     = "start a create; call 1 - ?; result 1 new"
		deleteA     = "start a delete; call 2 old -; result 2 -"
		createFirst = "a create,delete old ?"
	)
	for name, c := range map[string]struct {
		plan, journal string
		before        string // the state of the plan
		saved, others string // a later state, by the killed engine or by someone else
		want, lost    string
	}{
		"twins that began one at a time": {
			plan: twins, journal: "start b create; call 1 - ?; start a create; call 2 - ?; result 2 y; result 1 x", want: "a y; b x",
		},
		"twins that began together": {
			plan: twins, journal: "start a create; start b create; call 1 - ?; call 2 - ?; result 1 x; result 2 y", lost: "x t.a t.b; y t.a t.b",
		},
		"twins of which the engine has named one": {
			plan: twins, journal: "start a create; start b create; call 1 - ?; call 2 - ?; result 1 x; result 2 y; complete b create x", want: "a y; b x",
		},
		"twins whose addresses were printed late": {
			plan: twins, journal: "call 1 - ?; start a create; call 2 - ?; start b create; result 2 y", lost: "y t.a t.b",
		},
		"creates that differ": {
			plan: "a create - ?=1; b create - ?=2", journal: "start a create; start b create; call 1 - ?=2; result 1 x=2", want: "b x=2",
		},
		"a call in flight":                  {plan: twins, journal: "start a create; call 1 - ?"},
		"a create that failed halfway":      {plan: twins, journal: "start a create; call 1 - ?; error 1 x", want: "a x tainted"},
		"a provisioner that had not ended":  {plan: "hooked create - ?", journal: "start hooked create; call 1 - ?; result 1 x", want: "hooked x tainted"},
		"the same, saved by the engine":     {plan: "hooked create - ?", journal: "start hooked create; call 1 - ?; result 1 x", saved: "hooked x", want: "hooked x tainted"},
		"a provisioner that had ended":      {plan: "hooked create - ?", journal: "start hooked create; call 1 - ?; result 1 x; complete hooked create x", want: "hooked x"},
		"an update":                         {plan: "a update x=1 x=2", before: "a x=1", journal: "start a update; call 1 x=1 x=2; result 1 x=2", want: "a x=2"},
		"a delete that failed":              {plan: "a delete old -", before: "a old", journal: "start a delete; call 1 old -; error 1 -", want: "a old"},
		"a replace, deleted":                {plan: "a delete,create old ?", before: "a old", journal: deleteA},
		"a replace, done":                   {plan: "a delete,create old ?", before: "a old", journal: deleteA + "; " + createA, want: "a new"},
		"a replace that keeps its ID":       {plan: "a delete,create new=1 ?", before: "a new=1", saved: "a new=1", journal: createA, want: "a new"},
		"a replace that forgets":            {plan: "a create,forget old ?", before: "a old", journal: createA, want: "a new"},
		"create first, created":             {plan: createFirst, before: "a old", journal: createA, want: "a new; a old deposed"},
		"create first, created and saved":   {plan: createFirst, before: "a old", saved: "a new; a old 01", journal: createA, want: "a new; a old deposed"},
		"create first, done":                {plan: createFirst, before: "a old", journal: createA + "; " + deleteA, want: "a new"},
		"create first, done and half saved": {plan: createFirst, before: "a old", saved: "a old 01", journal: createA + "; " + deleteA, want: "a new"},
		"one of two deposed objects": {
			plan: "a no-op x x; a delete old - deposed=01; a delete older - deposed=02", before: "a x; a old 01; a older 02",
			journal: "start a delete; " + deleteA, want: "a older deposed; a x",
		},
		"a newer state with room":              {plan: twins, journal: createA, others: "c z", want: "a new; c z"},
		"a newer object in its place":          {plan: twins, journal: createA, others: "a z", want: "a z", lost: "new t.a"},
		"an object imported elsewhere":         {plan: twins, journal: createA, others: "c new", want: "c new", lost: "new t.a like t.c"},
		"an object updated since":              {plan: twins, journal: createA, others: "a new=2", want: "a new=2", lost: "new t.a like t.a"},
		"an ID that another object had before": {plan: twins, journal: createA, before: "c new", others: "c new", want: "a new; c new"},
		"a delete that may be undone":          {plan: "a delete old -", before: "a old", journal: deleteA, others: "a old", want: "a old"},
		"a state that lacks the moves":         {plan: "a create - ?; b no-op x x from=c", before: "c x", journal: createA, others: "c x", want: "c x", lost: "new t.a"},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := New(journalOf(split(c.journal)), planOf(split(c.plan)), nil)
			must(t, err)
			from := States{Planned: stateOf(t, "one", 5, split(c.before)), Ours: c.others == ""}
			from.Current, from.Prior = from.Planned, from.Planned.Raw
			if later := c.saved + c.others; later != "" {
				from.Current = stateOf(t, "one", 6, split(later))
			}
			merged, err := r.Merge(from)
			must(t, err)
			if merged.Changes > 0 {
				if merged.State.Serial != from.Current.Serial+1 || strings.Contains(string(merged.State.Raw), "write-only") {
					t.Errorf("got %s", merged.State.Raw)
				}
				from.Current = merged.State
			}
			var lost []string
			for _, u := range append(r.Unplaced(), merged.Refused...) {
				text := u.ID + " " + strings.Join(u.Addresses, " ")
				if u.SameID != "" {
					text += " like " + u.SameID
				}
				lost = append(lost, text)
			}
			if got := describe(t, from.Current); !slices.Equal(got, split(c.want)) || !slices.Equal(lost, split(c.lost)) {
				t.Errorf("the state has %q, and %q are not in it", got, lost)
			}
			if again, err := r.Merge(from); err != nil || again.Changes > 0 {
				t.Errorf("a second merge makes %d changes: %v", again.Changes, err)
			}
		})
	}
}

func TestAStateOfAnotherLineageIsLeftAlone(t *testing.T) {
	r, err := New(journalOf(split("start a create; call 1 - ?; result 1 ${x}")), planOf([]string{"a create - ?"}), nil)
	must(t, err)
	merged, err := r.Merge(States{Planned: stateOf(t, "one", 5, nil), Current: stateOf(t, "two", 5, nil)})
	must(t, err)
	advice := ImportAdvice(addr.Unit{}, "", merged.Refused)
	if merged.Changes > 0 || !strings.HasSuffix(advice[0].Detail, "import {\n  to = t.a\n  id = \"$${x}\"\n}") {
		t.Errorf("%d changes, and %v", merged.Changes, advice)
	}
}
