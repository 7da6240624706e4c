package jinja

import (
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
)

func render(template string) (string, diag.List) {
	tree := source.FromMap("stack", map[string]string{
		"stack/t/main.j2": template,
		"stack/t/part.j2": "one\n{{ word }}",
		"stack/t/bad.j2":  "\n\n{{ nope }}",
		"stack/t/torn.j2": "\n{% if %}",
		"stack/lib.j2":    "{% macro hi(x) %}hi {{ x }}{% endmacro %}\n{% macro bad() %}\n{{ nope }}{% endmacro %}",
		"stack/base.j2":   "<{% block body %}{% endblock %}>",
		"outside.txt":     "private",
		"stack-b/x.txt":   "private",
	})
	tree.Snapshot.Files = append(tree.Snapshot.Files, source.File{Path: "stack/link", Link: "../outside.txt"}, source.File{Path: "stack/up", Link: ".."})
	text, diags := Render(source.NewTree(tree.Snapshot, tree.Blobs), "t/main.j2", map[string]any{
		"word": "two", "empty": Mapping(nil, nil),
		"m":    Mapping([]string{"z", "B", "a"}, []any{1, []any{true, nil}, Mapping([]string{"k y"}, []any{1.5})}),
		"rows": []any{Mapping([]string{"n"}, []any{2}), NewRecord(map[string]any{"n": 1})},
	})
	return string(text), diags
}

func TestRender(t *testing.T) {
	for template, want := range map[string]string{
		"{% for k in m %}{{ k }}{% endfor %}":                              "zBa",
		"{% for k, v in m.items() %}{{ k }}{% endfor %}":                   "zBa",
		"{% for k, v in m | items %}{{ k }}{% endfor %}":                   "zBa",
		"{% for k, v in m | dictsort %}{{ k }}{% endfor %}":                "aBz",
		"{{ m.keys() | join }} {{ m.get('z') }} {{ m.get('y', 3) }}":       "zBa 1 3",
		"{{ dict(c=1, a=2, b=3) | list | join }}":                          "abc",
		"{{ 'yes' if empty else 'no' }} {{ nope | default(1) }}":           "no 1",
		"{{ range(3) | length }} {{ range(5, 0, -2) | join }}":             "3 531",
		"{{ rows | sort(attribute='n') | map(attribute='n') | join }}":     "12",
		"{{ rows | selectattr('n', 'eq', 1) | list | tojson }}":            `[{"n":1}]`,
		"{{ rows | selectattr('x', 'defined') | list | length }}":          "0",
		"{% for r in rows if r.x is defined %}x{% else %}none{% endfor %}": "none",
		"a\r\n{% include 'part.j2' %}{% include 'no.j2' ignore missing %}": "a\none\ntwo",
		"{% from '../lib.j2' import hi %}{{ hi(1) }}":                      "hi 1",
		"{% extends 'base.j2' %}{% block body %}b{% endblock %}":           "<b>",
		"{{ m | hcl }}": "{\nz = 1\nB = [true, null]\na = {\n\"k y\" = 1.5\n}\n}",
		"{{ 5 | hcl_string }} {{ '1.a b' | hcl_name }} {{ '${x}' | hcl }}":  `"5" _1_a_b "$${x}"`,
		"{{ ['${var.x}', 'a-${var.x}', '${a}-${b}', 'plain'] | hcl_expr }}": `[var.x, "a-${var.x}", "${a}-${b}", "plain"]`,
	} {
		if got, diags := render(template); got != want || len(diags) > 0 {
			t.Errorf("%s gives %q, %v; want %q", template, got, diags, want)
		}
	}
}

func TestErrorsNameFileAndLine(t *testing.T) {
	for template, want := range map[string]string{
		"\n{{ wort }}": `t/main.j2:2: Undefined name in template: "wort" is not in the inventory or set by the template. Did you mean "word"?`,
		"{% for r in rows %}\n\n{{ r.x }}{% endfor %}":                      `t/main.j2:3: Undefined name in template: The value has no field or item "x"`,
		"\n{% for r in rows if r.x == 1 %}{% endfor %}":                     "t/main.j2:2: Undefined name",
		"\n{% for r in nope %}\n{% endfor %}":                               "t/main.j2:2: Undefined name",
		"\n{% if nope %}\n{% endif %}":                                      "t/main.j2:2: Undefined name",
		"{{ m['y'] }}":                                                      "t/main.j2:1: Undefined name",
		"{{ m[nope] }}":                                                     "t/main.j2:1: ",
		"{{ [word, nope] | join }}":                                         "t/main.j2:1: Undefined name",
		"{{ rows | map(attribute='x') | join }}":                            "t/main.j2:1: Undefined name",
		"{{ rows | selectattr('x', 'eq', 1) | list }}":                      "t/main.j2:1: Undefined name",
		"\n{% include 'bad.j2' %}":                                          "t/bad.j2:3: Undefined name",
		"{% include 'part.j2' %}\n{{ nope }}":                               "t/main.j2:2: Undefined name",
		"{% import 'lib.j2' as lib %}{{ lib.bad() }}":                       "lib.j2:3: Undefined name",
		"{% extends 'base.j2' %}{% block body %}\n{{ nope }}{% endblock %}": "t/main.j2:2: Undefined name",
		"{% include 'torn.j2' %}":                                           "t/torn.j2:2: Invalid template",
		"\n{% include 'no.j2' %}":                                           `t/main.j2:2: Invalid template: there is no template "no.j2"`,
		"\n{% fro x in y %}":                                                "t/main.j2:2: Invalid template",
		"\n{{ word ":                                                        "t/main.j2:2: Invalid template",
		"\n{% for r in rows %}":                                             "t/main.j2:2: Invalid template",
		"{{ rows | random }}":                                               "t/main.j2:1: Invalid template: filter 'random' not found",
		"":                                                                  "t/main.j2: The template is empty",
		"{%\u00a0if word %}{% endif %}":                                     "t/main.j2:1: Invalid template: ControlStructure '' not found (or beginning not provided). The file has a no-break space",
		"{{ lipsum() }}":                                                    "t/main.j2:1: Invalid template: lipsum is not callable",
		"{{ 1 % 0 }}":                                                       "t/main.j2: Invalid template",
		"{{ range(2000000) }}":                                              "t/main.j2:1: Invalid template",
		`{{ '${a}" + "b' | hcl_expr }}`:                                     "t/main.j2:1: Invalid template",
		"{% for i in range(40) %}{{ 'x' * 1000000 }}{% endfor %}":           "t/main.j2:1: Invalid template: the output is larger",
	} {
		_, diags := render(template)
		if !strings.HasPrefix(diags.Error(), want) {
			t.Errorf("%q gives %v; want %s", template, diags, want)
		}
	}
}

func TestTemplatesReadOnlyTheStack(t *testing.T) {
	for _, name := range []string{"../../outside.txt", "../../stack-b/x.txt", "/outside.txt", "link", "../link", "up/outside.txt"} {
		for _, tag := range []string{"include 'F'", "include 'F' ignore missing", "extends 'F'", "import 'F' as x", "from 'F' import x"} {
			template := "{% " + strings.Replace(tag, "F", name, 1) + " %}"
			if text, diags := render(template); text != "" || !strings.Contains(diags.Error(), "outside the stack's folder") {
				t.Errorf("%s gives %q, %v", template, text, diags)
			}
		}
	}
}

func TestQuotedTextEvaluatesToItself(t *testing.T) {
	piece := rapid.SampledFrom([]string{"$", "$$", "%", "%%", "{", "}", "${", "%{", `"`, `\`, "\n", "\r", "\x00", "é", "a", "~", "\u2028"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		expr, diags := module.ParseExpression("", []byte(quote(text)))
		if diags.HasErrors() {
			t.Fatalf("%s: %v", quote(text), diags)
		}
		if got, _ := expr.Value(nil); !got.RawEquals(cty.StringVal(text)) {
			t.Fatalf("%s evaluates to %#v, want %q", quote(text), got, text)
		}
	})
}
