package policy

import (
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

func TestAPatternIsComparedWithThePlansAddresses(t *testing.T) {
	addresses := []string{"aws_db_instance.main", `aws_s3_bucket.logs["eu"]`}
	for _, c := range []struct {
		pattern   addr.Pattern
		shared    bool
		unmatched bool
		near      string
	}{
		{pattern: "aws_db_instance.*"},
		{pattern: "aws_db_instance.mian", unmatched: true, near: "aws_db_instance.main"},
		{pattern: `aws_s3_bucket.logs["us"]`, unmatched: true, near: `aws_s3_bucket.logs["eu"]`},
		{pattern: `aws_s3_bucket.logs["us"]`, shared: true},
		{pattern: "google_project.other", unmatched: true},
	} {
		up := unprovenPattern{Protection: run.Protection{Pattern: c.pattern}, shared: c.shared}
		near, unmatched := up.unmatchedIn(addresses)
		if unmatched != c.unmatched || unmatched && near != c.near {
			t.Errorf("%+v: got %q, %v", c, near, unmatched)
		}
	}
}

func TestAMisspeltPatternIsFoundWithoutAPlan(t *testing.T) {
	src := sourceIn(t, ".", map[string]string{
		"main.tf":     oneThing,
		"terrace.hcl": `approval { protect = ["terraform_data.thing", "terraform_data.thign"] }`,
	})
	found := src.UnmatchedPatterns(src.Stack.DeploymentNames())
	if len(found) != 1 || !strings.Contains(found[0].Message, `did you mean "terraform_data.thing"?`) {
		t.Errorf("found %+v", found)
	}
}

func TestImmutableValuesAreComparedInTheirDeclaredType(t *testing.T) {
	got := asDeclaredType(stack.Variable{Type: cty.Number}, cty.StringVal("1").Mark(stack.Sensitive))
	if !got.RawEquals(cty.NumberIntVal(1)) {
		t.Errorf("got %#v", got)
	}
}
