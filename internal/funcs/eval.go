package funcs

import (
	"fmt"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/isolate"
)

const (
	maxValue   = 64 << 20  // the weight of one expression's value; see weight.go
	maxHeld    = 256 << 20 // the weight of all the values of one budget
	maxLiteral = 4 << 30   // only a number with millions of digits makes a literal this heavy
	maxTime    = time.Minute
	maxChain   = 5000

	maxDiagnostics = 100
	maxDetail      = 4 << 10
)

var tooLarge = fmt.Sprintf("it takes more than %d MiB, is nested more than %d levels deep, or contains a number with tens of thousands of digits", maxValue>>20, maxLevels)

// Eval evaluates an expression within limits of time and memory. After an error the value is unknown.
// Its messages never quote a marked value. The context's functions must come from Context.
func Eval(expr hcl.Expression, ctx *hcl.EvalContext) (cty.Value, diag.List) {
	return NewBudget().Eval(expr, ctx)
}

// Budget limits the total time and memory of a series of expressions, because many that each stay within the limits can
// still add up. After one expression is stopped, it evaluates no more. It is not safe for concurrent use.
type Budget struct {
	task          *task
	maxTime, time time.Duration
	maxHeld, held int64
	chain         int
	stopped       diag.List
}

// NewBudget returns a budget for one piece of work, such as evaluating a component's inputs.
func NewBudget() *Budget { return &Budget{task: &expressions, maxTime: maxTime, maxHeld: maxHeld} }

// Stopped returns the error of the expression that passed a limit, if one has.
func (b *Budget) Stopped() diag.List { return b.stopped }

// Stop ends the budget. A caller uses it when related work, such as a jq program, has exceeded a limit.
func (b *Budget) Stop(why diag.Diagnostic) {
	if b.stopped == nil {
		b.stopped = diag.List{why}
	}
}

// Within calls resolve, which evaluates the expression at pos and, recursively, those that it refers to. It stops a
// chain of references before that overflows the stack.
func (b *Budget) Within(pos diag.Pos, resolve func() cty.Value) cty.Value {
	if b.chain == maxChain {
		b.stop(pos, fmt.Sprintf("It is at the end of a chain of more than %d values that each refer to the next. Shorten the chain.", maxChain))
		return cty.DynamicVal
	}
	b.chain++
	defer func() { b.chain-- }()
	return resolve()
}

// Keep charges the budget for a value that was not computed by Eval, and reports whether the budget is still within its
// limits.
func (b *Budget) Keep(v cty.Value, pos diag.Pos) bool {
	weight, ok := weigh(v, maxValue)
	b.spend(pos, weight, 0, ok)
	return b.stopped == nil
}

// Eval is the function Eval, within the budget.
func (b *Budget) Eval(expr hcl.Expression, ctx *hcl.EvalContext) (cty.Value, diag.List) {
	if b.stopped != nil {
		return cty.DynamicVal, b.stopped
	}
	if isLiteral(expr, ctx == nil) {
		return evaluate(expr, ctx)
	}
	v, diags := b.compute(expr, ctx)
	if b.stopped != nil {
		return cty.DynamicVal, b.stopped
	}
	return v, diags
}

func (b *Budget) compute(expr hcl.Expression, ctx *hcl.EvalContext) (cty.Value, diag.List) {
	pos, began := diag.PosOf(expr.Range()), time.Now()
	if _, isJSON := expr.(jsonExpression); isJSON && ctx == nil { // its strings are then only text
		v, diags := evaluate(expr, nil)
		_, ok := weigh(v, maxLiteral)
		b.spend(pos, 0, 0, ok)
		return v, diags
	}
	var c copier
	syntax := c.node(expr)
	if c.errs.HasErrors() {
		return cty.DynamicVal, diag.FromHCL(c.errs)
	}

	m := &meter{hasFunctions: hasFunctions(ctx)}
	tried := (&builder{literals: c.literals, meter: m}).expr(syntax)
	if !m.gaveUp() {
		v, diags := evaluate(tried, ctx)
		if !m.gaveUp() {
			// A value that was only passed along takes no new memory yet, but it will be serialised for each unit. So
			// charge at least a quarter of its weight.
			weight, ok := weigh(v, maxValue)
			b.spend(pos, max(min(weight, m.work), weight/4), time.Since(began), ok)
			return v, diags
		}
	}

	tryTook := time.Since(began)
	v, a, err := evalIsolated(b.task, syntax, c.literals, ctx)
	if err != nil {
		b.Stop(isolate.Explain(err, stoppedSummary, pos))
		return v, nil
	}
	weight, ok := weigh(v, maxValue)
	b.spend(pos, weight, tryTook+a.Took, ok && !a.TooLarge)
	return v, a.Diags
}

func (b *Budget) spend(pos diag.Pos, weight int64, took time.Duration, fits bool) {
	b.held += weight
	b.time += took
	switch {
	case !fits:
		b.stop(pos, "A value is too large: "+tooLarge+". Look for a value that doubles at each step.")
	case b.held > b.maxHeld:
		b.stop(pos, fmt.Sprintf("Together with the expressions before it, it needs more than %d MiB of memory. Look for a large value that is copied many times.", b.maxHeld>>20))
	case b.time > b.maxTime:
		b.stop(pos, fmt.Sprintf("Together with the expressions before it, it took longer than %s. Look for nested loops over large collections.", b.maxTime))
	}
}

const stoppedSummary = "Expression was stopped"

func (b *Budget) stop(pos diag.Pos, why string) {
	b.Stop(diag.Errorf(stoppedSummary, "%s", why).At(pos))
}

// evaluate runs HCL in this process, with no limit.
func evaluate(expr hcl.Expression, ctx *hcl.EvalContext) (v cty.Value, diags diag.List) {
	defer func() {
		if recover() != nil {
			v, diags = cty.DynamicVal, diag.List{diag.Errorf("Expression cannot be evaluated",
				"The HCL library failed on this expression. Split it into smaller local values.").At(diag.PosOf(expr.Range()))}
		}
	}()
	v, found := expr.Value(ctx)
	if found.HasErrors() {
		v = cty.DynamicVal
	}
	found = found[:min(len(found), maxDiagnostics)] // a loop repeats an error for each element
	for _, d := range found {
		explain(d, expr, ctx)
		if len(d.Detail) > maxDetail {
			d.Detail = fmt.Sprintf("%.*s…", maxDetail, d.Detail)
		}
	}
	return v, diag.FromHCL(found)
}
