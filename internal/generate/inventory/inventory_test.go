package inventory

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/source"
)

// flat writes a node on one line, with the place of each string.
func flat(n *Node) string {
	if text, ok := n.Value.(string); ok {
		return fmt.Sprintf("%q@%s", text, n.Pos)
	}
	if n.Kind == Scalar {
		return fmt.Sprint(n.Value)
	}
	var parts []string
	for _, c := range n.Children {
		parts = append(parts, strings.TrimPrefix(c.Key+"="+flat(c), "="))
	}
	return "(" + strings.Join(parts, " ") + ")"
}

const moduleFile = "module: \"example.com/net\"\nlanguage: version: \"v0.14.0\"\n"

func TestRead(t *testing.T) {
	for _, c := range []struct {
		name  string
		files map[string]string
		want  string
	}{
		{"i.cue", map[string]string{"s/i.cue": "z: 1\n_h: 2\n#D: 3\na: [\n\"x\\(z)\",\nnull, *1.5 | 2]", "s/other.cue": "b: 1"}, `(z=1 a=("x1"@i.cue:5 <nil> 1.5))`},
		{"i.json", map[string]string{"s/i.json": "\ufeff{\"z\": true,\r\n\"_a\": [\r\n\"x\"]}"}, `(z=true _a=("x"@i.json:3))`},
		{"i.yml", map[string]string{"s/i.yml": "z: 1\r\na:\r\n  - x\r\n\r\n  # why\r\n  - y\r\n"}, `(z=1 a=("x"@i.yml:3 "y"@i.yml:6))`},
		{"i.cue", map[string]string{"s/i.cue": "package p\na: [\n\"x\",\n\"y\\(1)\"]", "s/a.cue": "package p\n#R: string & !=\"\"\na: [...#R]"}, `(a=("x"@i.cue:3 "y1"@i.cue:4))`},
		{"i.cue", map[string]string{"s/i.cue": "a: [...string]\na: [\n\"x\"]"}, `(a=("x"@i.cue:3))`},
		{"data", map[string]string{
			"cue.mod/module.cue": moduleFile,
			"shared/shared.cue":  "package shared\nn: 7",
			"s/data/i.cue":       "@extern(embed)\npackage p\nimport \"example.com/net/shared\"\nn: shared.n\ne: _ @embed(file=e.json)\ng: _ @embed(glob=*.json)",
			"s/data/e.json":      `{"k": 1}`,
		}, "(n=7 e=(k=1) g=(e.json=(k=1)))"},

		{"i.cue", map[string]string{"s/i.cue": "package p\n\na: 5", "s/a.cue": "package p\na: <3"}, "i.cue:3: Invalid inventory: a: invalid value 5 (out of bound <3). See a.cue:2."},
		{"i.cue", map[string]string{"s/i.cue": "\na: string"}, "i.cue:2: Invalid inventory: a: incomplete value"},
		{"i.cue", map[string]string{"s/i.cue": "a: 1\nb: }"}, "i.cue:2: Invalid inventory"},
		{"i.json", map[string]string{"s/i.json": "{\n\"a\": 1,,}"}, "i.json:2: Invalid inventory"},
		{"i.json", map[string]string{"s/i.json": "{\"a\": 1,\n\"a\": 2}"}, "i.json:1: Invalid inventory: a: conflicting values"},
		{"i.yaml", map[string]string{"s/i.yaml": "a: 1\nb: c: d\n"}, "i.yaml:2: Invalid inventory"},
		{"i.yaml", map[string]string{"s/i.yaml": "a: 1\n---\nb: 2\n"}, "i.yaml: Invalid inventory: It must be one document"},
		{"i.toml", map[string]string{"s/i.toml": "a = 1"}, "i.toml: Unknown inventory format"},
		{"i.cue", map[string]string{"s/i.cue": "\n"}, "i.cue: The inventory is empty"},
		{"i.yaml", map[string]string{"s/i.yaml": "é: [0, 0o17]\r\nb: [é, 012345670]\r\nc: 0644\r\n"}, `(é=(0 15) b=("é"@i.yaml:2 "012345670"@i.yaml:2) c="0644"@i.yaml:3)`},
		{"i.yaml", map[string]string{"s/i.yaml": "a: [1.10, 8.0, 1.5, -2.50, 10]"}, `(a=("1.10"@i.yaml:1 "8.0"@i.yaml:1 1.5 -2.5 10))`},
		{"i.yaml", map[string]string{"s/i.yaml": "a:\r  - x\r  - y\r"}, `(a=("x"@i.yaml:2 "y"@i.yaml:3))`},
		{"../../i.cue", map[string]string{"i.cue": ""}, "../../i.cue: Cannot read the inventory"},
		{"i.cue", map[string]string{"s/cue.mod/module.cue": moduleFile, "s/i.cue": "@extern(embed)\npackage p\na: _ @embed(file=../x.json)", "x.json": "1"}, "i.cue:3: Invalid inventory"},
		{"i.cue", map[string]string{
			"s/cue.mod/module.cue": moduleFile + `deps: "example.invalid/far@v0": v: "v0.1.0"`,
			"s/i.cue":              "package p\nimport \"example.invalid/far\"\na: far.a",
		}, "no module is fetched from a registry"},
	} {
		root, diags := Read(source.FromMap("s", c.files), c.name)
		got := diags.Error()
		if root != nil {
			got = flat(root)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q\ngives %s\nwant  %s", c.files, got, c.want)
		}
	}
}
