package junit

import (
	"bytes"
	"encoding/xml"
	"testing"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
)

func TestWrite(t *testing.T) {
	finding := change.Finding{ID: "CKV_AZURE_10", Level: change.Deny, Message: "SSH <open> & ]]> \x1b\x00\xff", Resource: `a.b["c"]`, Pos: diag.Pos{File: "main.tf", Line: 3}}
	var out bytes.Buffer
	err := Write(&out, []Suite{
		{Name: "prd/main", Checks: change.Checks{Findings: []change.Finding{finding}, Passed: []change.Finding{{ID: "P"}}, Skipped: []change.Finding{{ID: "S", Message: "why"}}}},
		{Name: "dev/main", Diagnostics: diag.List{diag.Errorf("Checkov failed", "Reinstall it."), diag.Warnf("Only a warning", "")}},
	})
	var doc document
	if err != nil || xml.Unmarshal(out.Bytes(), &doc) != nil || doc.counts != (counts{5, 1, 1, 1}) {
		t.Fatal(err, out.String())
	}
	cases := doc.Suites[0].Cases
	if c := cases[0]; c.Name != "CKV_AZURE_10: SSH <open> & ]]> \ufffd\ufffd\ufffd" || c.Class != `prd/main a.b["c"]` || c.Failure.Type != "deny" || c.File != "main.tf" || c.Line != 3 {
		t.Errorf("got %+v", c)
	}
	if cases[1].Skipped.Message != "why" || cases[2] != (testCase{Name: "P", Class: "prd/main"}) || doc.Suites[1].Cases[0].Error.Text != "Checkov failed: Reinstall it." {
		t.Error(out.String())
	}
	if c := doc.Suites[1].Cases[1]; c != (testCase{Name: "Warning: Only a warning", Class: "dev/main", Output: "Only a warning"}) {
		t.Errorf("got %+v", c)
	}
}
