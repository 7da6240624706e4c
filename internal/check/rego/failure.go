package rego

import (
	"errors"
	"regexp"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/terrace/terrace/internal/diag"
)

// place is where an expression starts.
type place struct {
	diag.Pos
	column int
}

func placeOf(l *ast.Location) place {
	if l == nil {
		return place{}
	}
	return place{posOf(l), l.Col}
}

// negatedCalls finds the calls whose failure cannot hide a finding. OPA takes a failed call as false, which
// directly under `not` in a rule's own body makes the rule fire. Anywhere else it may stop the rule from firing.
func negatedCalls(rules []*rule) map[place]bool {
	harmless := map[place]bool{}
	for _, r := range rules {
		for _, def := range r.definitions {
			for _, expr := range def.Body {
				harmless[placeOf(expr.Location)] = expr.Negated
			}
			// The compiler lifts nested calls out of the negation, and they can keep its position.
			ast.WalkExprs(def, func(expr *ast.Expr) bool {
				if !expr.Negated && expr.IsCall() {
					delete(harmless, placeOf(expr.Location))
				}
				return false
			})
		}
	}
	delete(harmless, place{})
	return harmless
}

// OPA's messages can quote plan values. Only these parts, which cannot, are passed on.
var (
	failedFunction = regexp.MustCompile(`^([a-z][a-z0-9_.]*): `)
	wrongType      = regexp.MustCompile(`^[a-z0-9_.]+: (operand \d must be [a-z ,{}]+ but got (?:null|boolean|number|string|array|object|set))$`)
)

// unevaluable turns an error from evaluating r into a diagnostic.
func (r *rule) unevaluable(err error) diag.Diagnostic {
	at, cause := r.pos(), "OPA could not evaluate it. Try it with opa or conftest on the plan's JSON."
	if e, ok := errors.AsType[*topdown.Error](err); ok {
		if e.Location != nil && e.Location.File != "" {
			at = posOf(e.Location)
		}
		if e.Code == topdown.ConflictErr {
			cause = "A rule, function or object key has two values at once. Make its definitions exclude each other."
		} else if m := failedFunction.FindStringSubmatch(e.Message); m != nil {
			cause = m[1] + " failed"
			if m := wrongType.FindStringSubmatch(e.Message); m != nil {
				cause += " (" + m[1] + ")"
			}
			cause += ", which could hide a finding. Test the value first, for example with is_string(x) or x != null."
		}
	}
	return diag.Errorf("Policy rule "+r.name+" cannot be evaluated", "%s", cause).At(at)
}
