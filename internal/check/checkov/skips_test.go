package checkov

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

func TestSkipsAreTheCommentsAndTheFindingsThatTheyHide(t *testing.T) {
	tree := source.FromMap(".", map[string]string{
		"main.tf":      "module \"topics\" {\n  // bridgecrew:skip=CKV_AWS_26:public news\n  source = \"./topics\"\n}\n",
		"more.tf.json": `{"resource": {"aws_sns_topic": {"json": {"//": {"checkov": {"skip": [{"id": "CKV_AWS_26", "comment": "generated"}]}}}}}}`,
		"topics/main.tf": `resource "aws_sns_topic" "plain" {
  count = 2
}
resource "aws_sns_topic" "encrypted" {
  # checkov:skip=CKV_AWS_1
  kms_master_key_id = "key"
}`,
	})
	checks, err := realScanner(t).Source(t.Context(), tree, configOf(t, tree, stack.Checkov{Quiet: true}), ".", nil)
	must(t, err)
	var got []string
	for _, s := range checks.Skips {
		got = append(got, fmt.Sprintf("%s %s %s %s", s.ID, s.Resource, s.Pos, s.Reason))
	}
	want := []string{
		"CKV_AWS_26 aws_sns_topic.json more.tf.json:1 generated",
		"CKV_AWS_26 module.topics main.tf:1 public news",
		"CKV_AWS_1 module.topics.aws_sns_topic.encrypted topics/main.tf:4 ",
		"CKV_AWS_26 module.topics.aws_sns_topic.plain main.tf:1 public news",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	expect(t, checks.Findings, "CKV_AWS_26")
}

func TestBaselineAcceptsWhatItWasWrittenFrom(t *testing.T) {
	at := diag.Pos{File: "main.tf", Line: 1}
	a, b := change.Finding{ID: "CKV_2", Resource: `aws_vpc.a["x"]`, Pos: at}, change.Finding{ID: "CKV_1", Resource: "module.remote.aws_vpc.b"}
	first, _, err := EncodeBaseline(nil, []change.Finding{b})
	must(t, err)
	added, entries, err := EncodeBaseline(first, []change.Finding{a, b})
	must(t, err)
	whole, _, err := EncodeBaseline(nil, []change.Finding{b, a, a})
	must(t, err)
	if entries != 2 || string(added) != string(whole) {
		t.Errorf("%d entries in\n%s\nbut written whole it is\n%s", entries, added, whole)
	}
	tree := source.FromMap(".", map[string]string{BaselineName: string(whole), ".checkov.yaml": "baseline: " + BaselineName})
	got, diags := readBaseline(tree, BaselineName, at)
	if diff := cmp.Diff(baseline{"CKV_1": {b.Resource}, "CKV_2": {a.Resource}}, got); diff != "" || diags != nil {
		t.Error(diff, diags)
	}
	fresh, diags := LoadForBaseline(tree, stack.Checkov{Enable: true, Baseline: BaselineName}, nil)
	if len(fresh.Exemptions()) > 0 || diags != nil {
		t.Errorf("a new baseline would lack %v; %v", fresh.Exemptions(), diags)
	}
}
