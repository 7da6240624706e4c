package bundle

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/itchyny/gojq"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/funcs/wire"
	"github.com/terrace/terrace/internal/isolate"
)

var (
	errEmpty = errors.New("it gives no result, and must give one")
	errMany  = errors.New("it gives more than one result; to make a list, put [ ] around it")
)

var jq = isolate.Task[jqJob, jqResult]{Name: "jq", Limits: isolate.Limits{Time: 5 * time.Second, Memory: 512 << 20}, Do: doJQ}

func init() { jq.Serve() }

type jqJob struct {
	Text  string
	Input []byte // in the form of package wire; nil to only check the program
}

type jqResult struct {
	Canonical string
	Value     []byte
	Problem   string // sentences for the user
	Line      int    // of the problem, counted from 0
}

// program is a jq program that gives one value. It sees only its input: no environment, files or modules.
type program struct {
	text      string
	canonical string   // without layout or comments
	path      []string // if it is no more than a path, such as .params.region
	what      string
	pos       diag.Pos
}

// maxPathText is the length up to which a program is safe to parse in this process. If it is only a path, it needs no child
// process.
const maxPathText = 1 << 10

// compileJQ checks a program whose first line is at pos.
func compileJQ(text, what string, pos diag.Pos) (*program, diag.List) {
	summary := "Invalid jq in " + what
	if len(text) > 1<<20 {
		return nil, diag.List{diag.Errorf(summary, "It is larger than 1 MB.").At(pos)}
	}
	if len(text) <= maxPathText {
		if query, err := gojq.Parse(text); err == nil && len(query.Imports) == 0 && query.Meta == nil {
			if path, whole := pathOf(query); whole {
				return &program{text, query.String(), path, what, pos}, nil
			}
		}
	}
	checked, err := jq.Run(context.Background(), nil, jqJob{Text: text})
	if err != nil {
		return nil, diag.List{isolate.Explain(err, summary, pos)}
	}
	if checked.Problem != "" {
		pos.Line += checked.Line
		return nil, diag.List{diag.Errorf(summary, "%s", checked.Problem).At(pos)}
	}
	return &program{text, checked.Canonical, nil, what, pos}, nil
}

// run evaluates the program. A result that depends on an unknown part of input is unknown, and one that depends on a
// sensitive part is sensitive. After a limit has stopped one program of a budget, the others give unknown values.
func (p *program) run(input cty.Value, budget *funcs.Budget) (cty.Value, diag.List) {
	if budget.Stopped() != nil {
		return cty.DynamicVal, nil
	}
	if v, found := lookUp(input, p.path); found && p.path != nil {
		return v, nil
	}
	var codec wire.Codec
	result, err := jq.Run(context.Background(), nil, jqJob{p.text, codec.Encode(input)})
	if err != nil {
		budget.Stop(isolate.Explain(err, "The jq in "+p.what+" was stopped", p.pos))
		return cty.DynamicVal, budget.Stopped()
	}
	if result.Problem != "" {
		return cty.DynamicVal, diag.List{diag.Errorf("The jq in "+p.what+" failed", "%s", result.Problem).At(p.pos)}
	}
	v := codec.Decode(result.Value)
	if !budget.Keep(v, p.pos) {
		return cty.DynamicVal, budget.Stopped()
	}
	return v, nil
}

func doJQ(_ *isolate.Job, job jqJob) jqResult {
	query, err := gojq.Parse(job.Text)
	if err != nil {
		failed := jqResult{Problem: fmt.Sprintf("It cannot be parsed: %s.", err)}
		if syntax, ok := errors.AsType[*gojq.ParseError](err); ok {
			failed.Line = strings.Count(strings.TrimRight(job.Text[:min(syntax.Offset, len(job.Text))], "\r\n"), "\n")
		}
		return failed
	}
	if job.Input == nil {
		return jqResult{Problem: problemOf(query), Canonical: query.String()}
	}
	var codec wire.Codec
	v, err := evaluate(query, codec.Decode(job.Input))
	switch {
	case err != nil:
		return jqResult{Problem: fmt.Sprintf("%.4000s.", capitalized(err.Error()))}
	case !funcs.Fits(v):
		return jqResult{Problem: "Its result is too large. Look for a value that doubles at each step."}
	}
	return jqResult{Value: codec.Encode(v)}
}

// problemOf says why a query may not run, or returns "".
func problemOf(query *gojq.Query) string {
	if query.Term == nil && query.Left == nil {
		return "It is empty. Write an expression, such as .params.region."
	}
	readsEnvironment := false
	if _, err := gojq.Compile(query, gojq.WithEnvironLoader(func() []string { readsEnvironment = true; return nil })); err != nil {
		return fmt.Sprintf(`It cannot be compiled: %s. Text needs jq's own quotes, as in '"text"'.`, err)
	}
	if readsEnvironment {
		return "It reads the environment with env or $ENV, which Terrace does not allow. Pass the value in as a param or a secret."
	}
	return ""
}

func capitalized(s string) string {
	if s == "" || s[0] < 'a' || s[0] > 'z' {
		return s
	}
	return strings.ToUpper(s[:1]) + s[1:]
}

// raisedError is an error that the program itself raised. Its text may quote the input.
type raisedError struct{ error }

// execute runs a query on plain values.
func execute(query *gojq.Query, input any) (cty.Value, error) {
	results := query.Run(input)
	first, ok := results.Next()
	if !ok {
		return null, errEmpty
	}
	if err, failed := first.(error); failed {
		return null, raisedError{err}
	}
	if second, more := results.Next(); more {
		if err, failed := second.(error); failed {
			return null, raisedError{err}
		}
		return null, errMany
	}
	return toValue(first)
}
