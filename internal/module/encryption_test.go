package module

import (
	"testing"

	"github.com/terrace/terrace/internal/source"
)

func TestReadEncryption(t *testing.T) {
	const fallback = "state {\nmethod = method.a.b\nfallback { method = method.a.c }\n}\n"
	for name, c := range map[string]struct {
		file, text, variable string
		want                 Encryption
	}{
		"only the words": {"main.tf", "resource \"a\" \"b\" {\nencryption {\n" + fallback + "}\n}", " ", Encryption{}},
		"a block":        {"main.tofu", "terraform {\nencryption {\n" + fallback + "}\n}", "", Encryption{Configured: true, Fallback: true}},
		"a plan's":       {"main.tf", "", "plan {\nfallback {}\n}", Encryption{Configured: true}},
		"the variable":   {"main.tf", "", `{"state": {"fallback": {"method": "method.a.c"}}}`, Encryption{Configured: true, Fallback: true}},
		"a program": {
			"main.tf.json", `{"terraform": {"encryption": {"key_provider": {"external": {"k": {}}}}}}`, "", Encryption{Configured: true, External: true},
		},
	} {
		if got := ReadEncryption(source.FromMap(".", map[string]string{c.file: c.text}), ".", c.variable); got != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
