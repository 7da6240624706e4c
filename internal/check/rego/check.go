package rego

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	opa "github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
)

// maxFindings bounds what one plan adds to its run, in bytes.
const (
	maxFindings     = 16 << 20
	findingOverhead = 128
)

// results gathers what the policies say about one plan.
type results struct {
	change.Checks
	size int
}

// add takes the findings of one rule or policy, which whole names.
func (r *results) add(whole change.Finding, findings []change.Finding) error {
	for _, f := range findings {
		r.size += findingOverhead + len(f.Message) + len(f.Resource)
	}
	if r.size > maxFindings {
		return diag.Errorf("Policy has too many findings",
			"They take more than %d MiB for one plan. Give one short message for each resource.", maxFindings>>20).At(whole.Pos)
	}
	r.Findings = append(r.Findings, findings...)
	if len(findings) == 0 {
		whole.Message = "no findings"
		r.Passed = append(r.Passed, whole)
	}
	return nil
}

// check evaluates all the policies on a plan, and calls at with each rule that it starts on.
func (c *compiled) check(ctx context.Context, planJSON []byte, run Run, at func(diag.Pos)) (change.Checks, error) {
	plan, err := ast.ValueFromReader(bytes.NewReader(planJSON))
	if _, isObject := plan.(ast.Object); err != nil || !isObject {
		return change.Checks{}, diag.Errorf("The plan cannot be checked", "It is not the JSON of a plan. Plan again.")
	}
	var out results
	if err := c.conftest.check(ctx, plan, at, &out); err != nil {
		return change.Checks{}, err
	}
	for _, s := range c.sets {
		if err := s.check(ctx, plan, run, at, &out); err != nil {
			return change.Checks{}, err
		}
	}
	return out.Checks, nil
}

// check evaluates every rule with the plan as input.
func (p *conftest) check(ctx context.Context, input ast.Value, at func(diag.Pos), out *results) error {
	if p.exception != nil {
		at(p.exception.pos())
	}
	excepted, err := p.exceptions(ctx, input)
	if err != nil {
		return err
	}
	for _, r := range p.rules {
		whole := change.Finding{Source: change.Policy, ID: r.name, Pos: r.pos()}
		if excepted[r.suffix()] {
			whole.Message = "skipped by an exception rule"
			out.Skipped = append(out.Skipped, whole)
			continue
		}
		at(r.pos())
		findings, err := p.findings(ctx, r, input)
		if err != nil {
			return err
		}
		if err := out.add(whole, findings); err != nil {
			return err
		}
	}
	return nil
}

// evaluate returns the members of a rule's value, as JSON values.
func (p *conftest) evaluate(ctx context.Context, r *rule, input ast.Value, options ...opa.EvalOption) ([]any, error) {
	var failures []topdown.Error
	results, err := r.query.Eval(ctx, append(options, opa.EvalParsedInput(input), opa.EvalBuiltinErrorList(&failures))...)
	if err != nil {
		return nil, r.unevaluable(err)
	}
	for _, failure := range failures {
		if !p.harmless[placeOf(failure.Location)] {
			return nil, r.unevaluable(&failure)
		}
	}
	if len(results) == 0 {
		return nil, nil
	}
	value := results[0].Expressions[0].Value
	if members, ok := value.([]any); ok || value == false {
		return members, nil
	}
	return nil, r.misshapen(r.pos())
}

func (r *rule) misshapen(at diag.Pos) diag.Diagnostic {
	want := "messages: strings, or objects with a string under msg. Write `" + r.name + " contains msg if { ... }`, or rename it if it is a helper"
	if r.name == exceptionName {
		want = "lists of rule names. Write `exception contains [\"name\"] if { ... }`"
	}
	return diag.Errorf("Policy rule "+r.name+" has an unexpected result", "It must be a set of %s.", want).At(at)
}

// exceptions returns the suffixes of the rules that are waived for this plan.
func (p *conftest) exceptions(ctx context.Context, input ast.Value) (map[string]bool, error) {
	if p.exception == nil {
		return nil, nil
	}
	lists, err := p.evaluate(ctx, p.exception, input)
	if err != nil {
		return nil, err
	}
	excepted := map[string]bool{}
	for _, list := range lists {
		names, ok := list.([]any)
		if !ok {
			return nil, p.exception.misshapen(p.exception.pos())
		}
		for _, name := range names {
			if s, ok := name.(string); ok {
				excepted[s] = true
			}
		}
	}
	return excepted, nil
}

func (p *conftest) findings(ctx context.Context, r *rule, input ast.Value) ([]change.Finding, error) {
	members, err := p.evaluate(ctx, r, input)
	if err != nil {
		return nil, err
	}
	origins := &origins{rule: r, byMessage: map[[2]string]diag.Pos{}}
	if len(members) > 0 && len(r.definitions) > 1 { // tracing is slow, so skip it when there are no findings
		if _, err := p.evaluate(ctx, r, input, opa.EvalQueryTracer(origins)); err != nil {
			return nil, err
		}
	}
	var findings []change.Finding
	for _, member := range members {
		message, resource, ok := readResult(member)
		at := cmp.Or(origins.byMessage[[2]string{message, resource}], r.pos())
		if !ok {
			return nil, r.misshapen(at)
		}
		findings = append(findings, change.Finding{Source: change.Policy, ID: r.name, Level: r.level(), Message: message, Resource: resource, Pos: at})
	}
	return findings, nil
}

func readResult(member any) (message, resource string, ok bool) {
	message, ok = member.(string)
	if ok {
		return message, "", true
	}
	object, _ := member.(document)
	details, _ := object["details"].(document)
	for _, named := range []any{object["address"], object["resource"], details["address"], details["resource"]} {
		if s, isString := named.(string); isString {
			resource = cmp.Or(resource, s)
		}
	}
	message, ok = object["msg"].(string)
	return message, resource, ok
}

// origins watches an evaluation to learn which definition of a rule gave each result.
type origins struct {
	rule      *rule
	byMessage map[[2]string]diag.Pos // by message and resource
}

func (*origins) Enabled() bool               { return true }
func (*origins) Config() topdown.TraceConfig { return topdown.TraceConfig{} }

func (o *origins) TraceEvent(e topdown.Event) {
	def, ok := e.Node.(*ast.Rule)
	if !ok || e.Op != topdown.ExitOp || def.Head.Key == nil || !slices.Contains(o.rule.definitions, def) {
		return
	}
	if member, err := ast.JSON(e.Plug(def.Head.Key).Value); err == nil {
		message, resource, _ := readResult(member)
		key := [2]string{message, resource}
		o.byMessage[key] = cmp.Or(o.byMessage[key], posOf(def.Location))
	}
}
