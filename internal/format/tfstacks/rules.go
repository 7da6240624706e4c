package tfstacks

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/stack"
)

// emptyPlan is the rule that HCP has built in.
const emptyPlan = "empty_plan"

// rule is an orchestrate or deployment_auto_approve block. It passes if all of its checks do.
type rule struct {
	name   string
	checks []check
	text   string // of its expressions, without layout or comments
}

func (l *loader) rule(b *hcl.Block) *rule {
	r := &rule{name: b.Type + "." + strings.Join(b.Labels, ".")}
	file, _ := l.tree.ReadText(b.DefRange.Filename) // it has just been parsed
	for _, nested := range l.content(b.Body, schema("description", "check")).Blocks {
		args := l.content(nested.Body, schema("condition* reason error_message")).Attributes
		c := check{exprOf(args["condition"]), exprOf(cmp.Or(args["reason"], args["error_message"]))}
		r.checks = append(r.checks, c)
		r.text += fmt.Sprintf("%q %q\n", words(c.condition, file), words(c.message, file))
	}
	if len(r.checks) == 0 {
		l.errorf(posOf(b), "Rule without a check", "Add a check block with a condition and a reason.")
	}
	return r
}

func words(x *expr, file []byte) []string {
	if x == nil {
		return nil
	}
	text := strings.ReplaceAll(string(x.syntax.Range().SliceBytes(file)), "\r\n", "\n")
	if _, native := x.syntax.(hclsyntax.Expression); !native {
		return []string{text}
	}
	tokens, _ := hclsyntax.LexExpression([]byte(text), "", hcl.InitialPos)
	var words []string
	for _, t := range tokens {
		if t.Type != hclsyntax.TokenComment && t.Type != hclsyntax.TokenNewline {
			words = append(words, string(t.Bytes))
		}
	}
	return words
}

func (f *deployFiles) allRules() []*rule {
	rules := slices.Concat(f.autoApprove, f.replan)
	for _, r := range sorted(f.groupRules) {
		rules = append(rules, r)
	}
	return rules
}

func emptyPlanRule() *rule {
	const text = "context.plan.changes.total == 0"
	syntax, _ := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
	reason := hcl.StaticExpr(cty.StringVal("The plan has changes."), hcl.Range{})
	return &rule{emptyPlan, []check{{newExpr(syntax), newExpr(reason)}}, text}
}

// rules returns nil if none applies. A deployment's group decides for it; without one, the orchestrate blocks do.
func (p *program) rules(d *deployment) *stack.Rules {
	f := p.deploy
	approve, group := f.autoApprove, ""
	if d.group != nil {
		approve, group = nil, d.group.upTo(2)
		for _, r := range f.groups[d.group.path[1]] {
			approve = append(approve, cmp.Or(f.groupRules[r.path[1]], emptyPlanRule()))
		}
	}
	if group == "" && len(approve)+len(f.replan) == 0 {
		return nil
	}
	rules := &stack.Rules{Fingerprint: p.fingerprint(d, group, slices.Concat(approve, f.replan))}
	if group != "" || len(approve) > 0 {
		rules.Approve = p.decider(d, group, approve)
	}
	if len(f.replan) > 0 {
		rules.Replan = p.decider(d, "", f.replan)
	}
	return rules
}

// ruleScope gives rules nothing from outside the configuration, so that the fingerprint covers everything that they can
// read.
var ruleScope = stack.Scope{Offline: true}

// ruleEvaluator evaluates rules. They can read files only through locals, whose values the fingerprint covers.
type ruleEvaluator struct {
	*deployValues
	fileless *hcl.EvalContext
}

func (e *evaluation) newRuleEvaluator(context cty.Value) ruleEvaluator {
	d := newDeployValues(e)
	d.context, d.deploymentValue = context, deploymentIdentity
	return ruleEvaluator{d, funcs.Context(nil, ruleScope)}
}

// decider combines rules: all of a group's must pass, or else any one.
func (p *program) decider(d *deployment, group string, rules []*rule) func(stack.RuleContext) (stack.Verdict, diag.List) {
	return func(c stack.RuleContext) (stack.Verdict, diag.List) {
		return evaluate(p, d, ruleScope, func(e *evaluation) stack.Verdict {
			re := e.newRuleEvaluator(contextValue(d.name, c))
			var passed, reasons []string
			for _, r := range rules {
				failures := re.failures(r)
				reasons = append(reasons, failures...)
				if len(failures) == 0 {
					passed = append(passed, r.name)
				}
			}
			switch {
			case len(rules) == 0:
				reasons = []string{group + " lists no auto_approve_checks."}
			case e.diags.HasErrors():
			case group == "" && len(passed) > 0:
				return stack.Verdict{Passed: true, Rule: passed[0]}
			case len(passed) == len(rules):
				return stack.Verdict{Passed: true, Rule: group}
			}
			return stack.Verdict{Reasons: reasons}
		})
	}
}

func (re ruleEvaluator) failures(r *rule) (reasons []string) {
	for _, c := range r.checks {
		before := len(re.diags)
		switch holds := re.toBool(re.eval(c.condition, re.fileless), c.condition.pos); {
		case !holds.IsKnown():
			if len(re.diags) == before {
				re.errorf(c.condition.pos, "Rule cannot be decided",
					"A condition can use context, deployments and constant locals, but not the time, tokens, variable sets or other stacks.")
			}
			reasons = append(reasons, fmt.Sprintf("%s: The check at %s cannot be evaluated.", r.name, c.condition.pos))
		case holds.True():
		case c.message == nil:
			reasons = append(reasons, fmt.Sprintf("%s: The check at %s failed.", r.name, c.condition.pos))
		default:
			reasons = append(reasons, r.name+": "+failureMessage(re.eval(c.message, re.fileless)))
		}
	}
	return reasons
}

// checkRules evaluates every rule on a plan whose values are all unknown, to find errors early.
func (e *evaluation) checkRules() {
	re := e.newRuleEvaluator(cty.UnknownVal(contextValue("", stack.RuleContext{}).Type()))
	for _, r := range e.deploy.allRules() {
		for _, c := range r.checks {
			re.toBool(re.eval(c.condition, re.fileless), c.condition.pos)
			if c.message != nil {
				re.eval(c.message, re.fileless)
			}
		}
	}
}

// fingerprint hashes the rules' text and the value of each thing that they refer to.
func (p *program) fingerprint(d *deployment, group string, rules []*rule) string {
	sum, _ := evaluate(p, d, ruleScope, func(e *evaluation) string {
		re := e.newRuleEvaluator(cty.DynamicVal)
		parts := make([]string, len(rules))
		for i, r := range rules {
			parts[i] = r.name + "\n" + r.text
			for _, c := range r.checks {
				ctx, _ := re.bind(c.condition, re.fileless)
				for _, used := range c.condition.refs {
					v, _ := used.traversal.TraverseAbs(ctx)
					if !e.budget.Keep(v, used.pos) {
						break
					}
					v, _ = v.UnmarkDeep()
					parts[i] += v.GoString() + "\n"
				}
			}
		}
		slices.Sort(parts)
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", group, parts))
		return hex.EncodeToString(sum[:])
	})
	return sum
}
