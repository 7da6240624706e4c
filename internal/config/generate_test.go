package config

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/source"
)

func TestGenerateBlockErrors(t *testing.T) {
	const inventory = "inventory = \"i.cue\"\n"
	const templated = inventory + "template = \"t.j2\"\n"
	for body, want := range map[string]string{
		"template = \"t.j2\"\noutput = \"b.tf\"":                "has no inventory",
		inventory + `output = "b.tf"`:                           "has no template",
		inventory + "builtin = \"aws-nacl\"\noutput = \"b.tf\"": "has no firewall",
		inventory + "builtin = \"aws-acl\"\noutput = \"b.tf\"":  `Did you mean "aws-nacl"?`,
		inventory + "template = \"../t.j2\"\noutput = \"b.tf\"": "inside the stack's folder",
		templated + "builtin = \"aws-nacl\"\noutput = \"b.tf\"": "not both",
		templated:                               "has no output",
		templated + `output = "sub/../../b.tf"`: "inside the stack's folder",
		templated + `output = ".git/b.tf"`:      "not hidden",
		templated + `output = "/b.tf"`:          "not relative",
		templated + `output = "b.tf.json"`:      "must end in",
		templated + `output = "./A.tf"`:         "writes the same file",
	} {
		text := "generate \"a\" {\n" + templated + "output = \"a.tf\"\n}\ngenerate \"b\" {\n" + body + "\n}\n"
		c, diags := Read(source.FromMap(".", map[string]string{FileName: text}))
		if len(diags) != 1 || !strings.Contains(diags.Error(), want) || diags[0].Line < 6 || len(c.Generate) != 1 {
			t.Errorf("%q gives %v, want %q", body, diags, want)
		}
	}
}
