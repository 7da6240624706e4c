package report

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
)

func TestACommentNamesFailedChecksAndWarningsWithoutValues(t *testing.T) {
	at := diag.Pos{File: "main.tf", Line: 3}
	r := &run.Run{Deployments: []*run.Deployment{{Name: "prd", Status: run.NoChanges, Units: []*run.Unit{{
		Addr: addr.Main, Status: run.NoChanges,
		FailedChecks: []change.FailedCheck{{Address: "check.up", Message: "VALUE is down", Pos: at}},
		Diagnostics: diag.List{
			diag.Warnf("Check block assertion failed", "VALUE is down").At(at),
			diag.Warnf(`Size "VALUE" is deprecated`, "Replace VALUE.").At(diag.Pos{File: "main.tf", Line: 9}),
		},
	}}}}}
	text := Comment(r, CommentOptions{Stack: "."})
	for _, want := range []string{
		"Terrace plan: ! no changes, 1 check failed", "- **Failed check** `check.up` at `main.tf:3`\n", "#### Warnings\n\n- `Size \"…\" is deprecated` at `main.tf:9`\n",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	if strings.Contains(text, "VALUE") || strings.Contains(text, "✓") {
		t.Error(text)
	}
}
