package engine

import (
	"slices"
	"testing"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
)

func TestOnlyWarningsAreFolded(t *testing.T) {
	old, broken := diag.Warnf("Deprecated", ""), diag.Errorf("Broken", "")
	got := ForUsers([]Diagnostic{
		{Diagnostic: old}, {Diagnostic: old, Address: "a.b[1]"}, {Diagnostic: old, Address: "a.b[0]"}, {Diagnostic: old, Address: "a.b[1]"},
		{Diagnostic: diag.Warnf(redundantWarnings[0], "")}, {Diagnostic: broken, Address: "a.b[0]"}, {Diagnostic: broken, Address: "a.b[1]"},
	})
	want := []Diagnostic{{Diagnostic: old, Address: "a.b[0] and 1 more"}, {Diagnostic: broken, Address: "a.b[0]"}, {Diagnostic: broken, Address: "a.b[1]"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestAWarningTellsOfTheCheckThatItIsIn(t *testing.T) {
	failed := change.FailedCheck{Address: `module.m["a.b"].check.up`, Message: "It is down."}
	for context, want := range map[string]bool{`check "up"`: true, "check.up.assert[0]": true, `check "upper"`: false, "check.upper.assert[0]": false} {
		if d := (Diagnostic{Diagnostic: diag.Warnf("Failed", "It is down."), Context: context}); d.Tells(failed) != want {
			t.Errorf("in %s, it is not %t", context, want)
		}
	}
}
