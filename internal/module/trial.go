package module

import (
	"context"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/isolate"
)

// A syntax tree takes up to three hundred times the memory of its text, and the time to parse a number grows with the square
// of its digits. So text over these limits is first parsed in a child process with limits, as a trial.
const (
	maxUntriedWords  = 200_000
	maxUntriedDigits = 1000
)

var trials = isolate.Task[trial, bool]{Name: "parse", Limits: isolate.Limits{Time: time.Minute, Memory: 512 << 20}, Do: doTrial}

func init() { trials.Serve() }

type trial struct {
	Name       string
	Text       []byte
	Expression bool
}

// try returns an error only if a limit stops the parser.
func try(t trial) diag.List {
	if !needsTrial(t.Text) {
		return nil
	}
	if _, err := trials.Run(context.Background(), nil, t); err != nil {
		return diag.List{isolate.Explain(err, "Parsing was stopped", diag.Pos{File: t.Name})}
	}
	return nil
}

func doTrial(_ *isolate.Job, t trial) (parsed bool) {
	if !t.Expression {
		file, _ := parseSyntax(t.Name, t.Text, nil)
		return file != nil
	}
	if tooDeep(hclsyntax.LexExpression, t.Text) > 0 {
		return false
	}
	_, diags := hclsyntax.ParseExpression(t.Text, t.Name, hcl.InitialPos)
	return !diags.HasErrors()
}

// needsTrial reports whether text is over the limits. Each run of letters and each symbol counts as a word, which roughly
// bounds the number of tokens.
func needsTrial(text []byte) bool {
	words, digits, inWord := 0, 0, false
	for _, c := range text {
		isDigit, isLetter := c >= '0' && c <= '9', c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_'
		if c != ' ' && (!inWord || !isLetter && !isDigit) {
			words++
		}
		digits++
		if !isDigit {
			digits = 0
		}
		if words > maxUntriedWords || digits > maxUntriedDigits {
			return true
		}
		inWord = isLetter || isDigit
	}
	return false
}
