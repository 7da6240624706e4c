package identity

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/terrace/terrace/internal/stack"
)

// evaluated is a trust module worked out without its providers, which only the long form of the tests has.
type evaluated struct {
	t     *testing.T
	body  *hclsyntax.Body
	scope *hcl.EvalContext
}

// evaluate gives each identity of prd its own address as its id and name.
func evaluate(t *testing.T, cloud, identityType string) evaluated {
	code, err := Trust(cloud, acme, "shop", []string{"prd"}, nil)
	must(t, err)
	file, diags := hclsyntax.ParseConfig(code, "main.tf", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	object := func(key string, v cty.Value) cty.Value { return cty.ObjectVal(map[string]cty.Value{key: v}) }
	named := func(name string) cty.Value {
		return cty.ObjectVal(map[string]cty.Value{"id": cty.StringVal(name), "name": cty.StringVal(name)})
	}
	e := evaluated{t: t, scope: &hcl.EvalContext{
		Functions: map[string]function.Function{"merge": stdlib.MergeFunc, "jsonencode": stdlib.JSONEncodeFunc, "values": stdlib.ValuesFunc},
		Variables: map[string]cty.Value{
			identityType: cty.ObjectVal(map[string]cty.Value{"terrace": object("prd", named("terrace")), "plan": object("prd", named("plan"))}),

			"google_iam_workload_identity_pool": object("terrace", named("pool")),
		},
	}}
	e.body, _ = file.Body.(*hclsyntax.Body)
	locals := map[string]cty.Value{"provider_arn": cty.StringVal("arn"), "claim_prefix": cty.StringVal("issuer")}
	for _, b := range e.body.Blocks {
		e.scope.Variables["local"] = cty.ObjectVal(maps.Clone(locals))
		for name, attr := range b.Body.Attributes {
			if value, diags := attr.Expr.Value(e.scope); b.Type == "locals" && !diags.HasErrors() {
				locals[name] = value
			}
		}
	}
	return e
}

// trusted returns what each instance of a type of resource trusts, by the identity that it opens.
// With no attribute to name that, the resource is the identity.
func (e evaluated) trusted(resourceType, identityAttr, trustAttr string) map[string]string {
	trusted := map[string]string{}
	for _, b := range e.body.Blocks {
		if b.Type != "resource" || b.Labels[0] != resourceType {
			continue
		}
		value := func(attr string) cty.Value {
			v, diags := b.Body.Attributes[attr].Expr.Value(e.scope)
			if diags.HasErrors() {
				e.t.Fatal(diags)
			}
			return v
		}
		for _, each := range value("for_each").AsValueMap() {
			e.scope.Variables["each"] = cty.ObjectVal(map[string]cty.Value{"value": each})
			identity := b.Labels[1]
			if identityAttr != "" {
				identity = value(identityAttr).AsString()
			}
			trusted[identity] += value(trustAttr).AsString()
		}
	}
	return trusted
}

func TestPlansAndAppliesHaveAnIdentityEach(t *testing.T) {
	keys, r := newKeys(t), request(acme)
	for cloud, trusted := range map[string]map[string]string{
		"aws":   evaluate(t, "aws", "aws_iam_role").trusted("aws_iam_role", "", "assume_role_policy"),
		"azure": evaluate(t, "azure", "azuread_application").trusted("azuread_application_federated_identity_credential", "application_id", "subject"),
		"gcp":   evaluate(t, "gcp", "google_service_account").trusted("google_service_account_iam_member", "service_account_id", "member"),
	} {
		// The identity that applies has the address that the only one had, so that it keeps its grants.
		for phase, own := range map[stack.Phase]string{stack.Planning: "plan", stack.Applying: "terrace"} {
			r.Phase = phase
			subject := fmt.Sprint(claimsOf(t, mint(t, keys, r))["sub"])
			for _, identity := range []string{"plan", "terrace"} {
				if strings.Contains(trusted[identity], subject) != (identity == own) {
					t.Errorf("%s: for a token to %s, the identity %s trusts %q", cloud, phase, identity, trusted[identity])
				}
			}
		}
	}
}
