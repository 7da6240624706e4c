package module

import (
	"strings"
	"testing"
)

func TestSyntaxErrorsNameTheirCause(t *testing.T) {
	for text, want := range map[string]string{
		"a = 1\nid = <your-client-id>\n": "<placeholder>",
		"a = 1\rb = 2\r":                 "carriage return",
		"a\u00a0= 1\n":                   "non-breaking space",
		"\x1b[32ma = 1\n":                "control character",
		"a = \"\u00a0\"\r\nb = = 2\r\n":  "",
	} {
		_, diags := Parse("main.tfdeploy.hcl", []byte(text))
		if !diags.HasErrors() {
			t.Fatalf("%q was accepted", text)
		}
		if got := diags.Error(); !strings.Contains(got, want) || want == "" && strings.Contains(got, " line") {
			t.Errorf("%q: got %s, want %q", text, got, want)
		}
	}
}
