package change_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/change"
)

// sketch spells nodes briefly. It leaves out what stays.
func sketch(nodes []change.Node) string {
	var parts []string
	for _, n := range nodes {
		text := strings.Trim(n.Before+">"+n.After, ">")
		if len(n.Children) > 0 {
			text = "(" + sketch(n.Children) + ")"
		}
		if sign := map[change.Op]string{change.Added: "+", change.Removed: "-", change.Changed: "~"}[n.Op]; sign != "" {
			parts = append(parts, sign+n.Name+text)
		}
	}
	return strings.Join(parts, " ")
}

func TestDiffPairsNoUnrelatedMembers(t *testing.T) {
	member := cty.Object(map[string]cty.Type{"in": cty.Set(cty.EmptyObject)})
	set, list := cty.Set(member), cty.List(member)
	for _, c := range []struct {
		name          string
		ty            cty.Type
		before, after string
		want          string
	}{
		{
			"others lose their empty attributes", set,
			`{"a":1,"d":"","p":5432},{"a":1,"d":"","p":80}`, `{"a":0,"d":null,"p":5432},{"a":1,"d":null,"p":80}`, `-(-a1 -d"" -p5432) +(+a0 +p5432)`,
		},
		{"nothing else changes", set, `{"d":"","p":1}`, `{"d":null,"p":1}`, `~(-d"")`},
		{"false is not empty", set, `{"on":false},{"p":1}`, `{"on":null},{"p":2}`, `-(-onfalse) -(-p1) + +(+p2)`},
		{"the only member", set, `{"a":1,"p":22}`, `{"a":1,"p":443}`, `-(-a1 -p22) +(+a1 +p443)`},
		{"strings", set, `"a","c"`, `"b","c"`, `-"a" +"b"`},
		{"a name", set, `{"name":"x","p":1},{"name":"y","p":2}`, `{"name":"y","p":0},{"name":"x","p":1}`, `~(~p2>0)`},
		{"a shared name", set, `{"name":"x","p":1},{"name":"x","p":2}`, `{"name":"x","p":1},{"name":"x","p":3}`, `-(-name"x" -p2) +(+name"x" +p3)`},
		{"a set in a list", list, `{"in":[{"a":1,"p":22}]}`, `{"in":[{"a":1,"p":443}]}`, `~(~in(-(-a1 -p22) +(+a1 +p443)))`},
		{"a list", list, `{"a":1,"p":22}`, `{"a":1,"p":443}`, `~(~p22>443)`},
		{"no type", cty.NilType, `{"a":1,"p":22}`, `{"a":1,"p":443}`, `-(-a1 -p22) +(+a1 +p443)`},
	} {
		p := planOf(t, fmt.Sprintf(`"actions":["update"],"before":{"v":[%s]},"after":{"v":[%s]}`, c.before, c.after))
		if c.ty != cty.NilType {
			giveType(p, nil, cty.Object(map[string]cty.Type{"v": c.ty}))
		}
		if got := sketch(p.Diff(nil).Resources[0].Attributes[0].Children); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestMostPlansNeedNoTypes(t *testing.T) {
	for _, members := range []string{
		`"actions":["create"],"after":{"v":[{"p":1},null]},"after_unknown":{"v":[false,true]}`,
		`"actions":["update"],"before":{"n":1,"v":[{"p":1}]},"after":{"n":2,"v":[{"p":1}]}`,
		`"actions":["update"],"before":{"v":[{"p":1}]},"after":{"v":[{"p":0},{"p":1}]}`,
		`"actions":["update"],"before":{"v":["a"]},"after":{"v":["b"]}`,
	} {
		p := planOf(t, members)
		same(t, p.Untyped(p), nil)
	}
}
