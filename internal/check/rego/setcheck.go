package rego

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	opa "github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
)

// check evaluates each of the set's policies. One that cannot be evaluated has failed, at its own level.
func (s *policySet) check(ctx context.Context, plan ast.Value, run Run, at func(diag.Pos), out *results) error {
	about, unknowns := run.document()
	value, err := ast.InterfaceToValue(about)
	if err != nil {
		return err
	}
	input := ast.NewObject(ast.Item(ast.StringTerm("plan"), ast.NewTerm(plan)), ast.Item(ast.StringTerm("run"), ast.NewTerm(value)))
	for _, p := range s.policies {
		at(p.rule.pos())
		findings := p.evaluate(ctx, input, unknowns)
		for i := range findings {
			f := &findings[i]
			f.Source, f.ID, f.Level, f.Pos = change.Policy, p.name, p.level, p.pos
			if p.description != "" {
				f.Message += " (" + p.description + ")"
			}
		}
		if err := out.add(change.Finding{Source: change.Policy, ID: p.name, Pos: p.pos}, findings); err != nil {
			return err
		}
	}
	return s.conftest.check(ctx, plan, at, out)
}

// evaluate returns the message and the resource of each finding.
func (p *setPolicy) evaluate(ctx context.Context, input ast.Value, unknowns []unknown) (findings []change.Finding) {
	unevaluable := func(why string, args ...any) {
		findings = append(findings, change.Finding{Message: "It cannot be evaluated, so it counts as failed. " + fmt.Sprintf(why, args...)})
	}
	for _, m := range p.mistakes {
		unevaluable("%s: %s", m.Pos, m.Detail)
	}
	var failures []topdown.Error
	options := []opa.EvalOption{opa.EvalParsedInput(input), opa.EvalBuiltinErrorList(&failures)}
	reads := watchUnknowns(unknowns, p.words)
	if reads.Enabled() { // an index would pass over a rule without reading the value
		options = append(options, opa.EvalQueryTracer(reads), opa.EvalRuleIndexing(false))
	}
	results, err := p.rule.query.Eval(ctx, options...)
	if i := slices.IndexFunc(failures, func(e topdown.Error) bool { return !p.harmless[placeOf(e.Location)] }); err == nil && i >= 0 {
		err = &failures[i]
	}
	for _, u := range reads.read {
		unevaluable("It reads input.run.%s.%s, which Terrace does not know. %s", u.parent, u.key, u.remedy)
	}
	switch {
	case err != nil:
		cause := p.rule.unevaluable(err)
		unevaluable("%s: %s", cause.Pos, cause.Detail)
	case len(results) == 0:
		unevaluable("%s is undefined for this plan. Make it a list that is empty if the plan passes, as `contains` or `default %s := []` does.",
			p.query, nameOf(p.rule.definitions[0]))
	}
	for _, result := range results {
		members, isList := result.Expressions[0].Value.([]any)
		if !isList {
			unevaluable("%s is not a list. Make it one that is empty if the plan passes.", p.query)
		}
		described := describeMembers(members)
		if len(members) > 0 && len(described) == 0 {
			described = []change.Finding{{Message: "its result is not empty"}}
		}
		findings = append(findings, described...)
	}
	return findings
}

// describeMembers gives a finding for each member of a query's result. HCP Terraform sets no form for them.
func describeMembers(members []any) (findings []change.Finding) {
	for _, member := range members {
		if nested, isList := member.([]any); isList && slices.ContainsFunc(nested, isComposite) {
			findings = append(findings, describeMembers(nested)...)
			continue
		}
		message, resource, hasMessage := readResult(member)
		if !hasMessage {
			message = plainText(member)
		}
		if message != "" {
			findings = append(findings, change.Finding{Message: message, Resource: resource})
		}
	}
	return findings
}

func isComposite(value any) bool {
	_, isList := value.([]any)
	_, isObject := value.(document)
	return isList || isObject
}

// plainText writes a JSON value for people. It escapes and shortens nothing, so that secrets can still be found in it and
// hidden. A resource of the plan is written as its address, since its values may be sensitive.
func plainText(value any) string {
	var parts []string
	nested := func(value any) string {
		if isComposite(value) {
			return "[" + plainText(value) + "]"
		}
		return plainText(value)
	}
	switch v := value.(type) {
	case nil:
		return "null"
	case []any:
		for _, element := range v {
			parts = append(parts, nested(element))
		}
		return strings.Join(parts, ", ")
	case document:
		if address, ok := v["address"].(string); ok && (v["change"] != nil || v["values"] != nil || v["expressions"] != nil) {
			return address
		}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, key+": "+nested(v[key]))
		}
		return strings.Join(parts, "; ")
	}
	return fmt.Sprint(value)
}
