package module

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/isolate"
)

func TestTextThatParsesIntoTooMuchIsRefused(t *testing.T) {
	defer isolate.Lower(isolate.Limits{Memory: 64 << 20})()
	list := "[" + strings.Repeat("1,", 1_000_000) + "1]"
	_, native := Parse("a.tfvars", []byte("a = "+list))
	_, json := Parse("a.tfvars.json", []byte(`{"a": `+list+"}"))
	_, expression := ParseExpression("a", []byte(list))
	for _, got := range []string{native.Error(), json.Error(), expression.Error()} {
		if !strings.Contains(got, "Parsing was stopped: It needs more than 64 MiB") {
			t.Errorf("got %q", got)
		}
	}
	if file, diags := Parse("a.tfvars", []byte(`a = "`+strings.Repeat("a/", maxUntriedWords)+`"`)); file == nil {
		t.Errorf("a long string: %v", diags)
	}
}
