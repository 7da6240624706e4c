package funcs

import (
	"context"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs/wire"
	"github.com/terrace/terrace/internal/isolate"
	"github.com/terrace/terrace/internal/source"
)

type task = isolate.Task[question, answer]

var expressions = task{Name: "hcl", Limits: isolate.Limits{Time: 30 * time.Second, Memory: 2 << 30}, Do: answerQuestion}

func init() {
	expressions.Serve()
	conversions.Serve()
}

// question is an expression with its context. Its values are in the form of package wire.
type question struct {
	Syntax   node
	Literals [][]byte

	HasVariables, HasFunctions bool // HCL's errors tell none from an empty table
	Variables                  map[string][]byte
	Moment                     moment
}

type answer struct {
	Value    []byte
	TooLarge bool
	Diags    diag.List
	Took     time.Duration
}

// surroundings are what an expression can see in a context.
type surroundings struct {
	variables map[string]cty.Value // nil if variables are not allowed
	library   *library             // nil if functions are not
}

func surroundingsOf(ctx *hcl.EvalContext) surroundings {
	if ctx == nil {
		return surroundings{}
	}
	s := surroundingsOf(ctx.Parent())
	if ctx.Variables != nil && s.variables == nil {
		s.variables = map[string]cty.Value{}
	}
	for name, v := range ctx.Variables {
		if name == libraryName {
			s.library = v.EncapsulatedValue().(*library)
		} else {
			s.variables[name] = v
		}
	}
	return s
}

func hasFunctions(ctx *hcl.EvalContext) bool {
	return ctx != nil && (ctx.Functions != nil || hasFunctions(ctx.Parent()))
}

// ask evaluates an expression in an evaluator's process.
func ask(t *task, syntax node, literals []cty.Value, ctx *hcl.EvalContext) (cty.Value, answer, error) {
	var (
		codec wire.Codec
		tree  *source.Tree
	)
	around := surroundingsOf(ctx)
	q := question{Syntax: syntax, HasVariables: around.variables != nil, Variables: map[string][]byte{}}
	if around.library != nil {
		q.HasFunctions, q.Moment, tree = true, around.library.moment, around.library.tree
	}
	for _, v := range literals {
		q.Literals = append(q.Literals, codec.Encode(v))
	}
	left := int64(maxHeld)
	for name, v := range around.variables {
		weight, ok := weigh(v, left)
		if !ok {
			return cty.DynamicVal, answer{TooLarge: true}, nil
		}
		left -= weight
		q.Variables[name] = codec.Encode(v)
	}
	a, err := t.Run(context.Background(), tree, q)
	if err != nil || a.TooLarge {
		return cty.DynamicVal, a, err
	}
	return codec.Decode(a.Value), a, nil
}

func answerQuestion(job *isolate.Job, q question) answer {
	var (
		codec wire.Codec
		b     builder
	)
	began := time.Now()
	for _, encoded := range q.Literals {
		b.literals = append(b.literals, codec.Decode(encoded))
	}
	ctx := &hcl.EvalContext{}
	if q.HasFunctions {
		ctx = functions(files{job.Tree}, q.Moment).NewChild()
	}
	if q.HasVariables {
		ctx.Variables = make(map[string]cty.Value, len(q.Variables))
	}
	for name, encoded := range q.Variables {
		ctx.Variables[name] = codec.Decode(encoded)
	}
	v, diags := evaluate(b.expr(q.Syntax), ctx)
	if !Fits(v) {
		return answer{TooLarge: true}
	}
	return answer{Value: codec.Encode(v), Diags: diags, Took: time.Since(began)}
}
