package module

import (
	"bytes"
	"encoding/json"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/diag"
)

// The HCL parser recurses on brackets and operators, and a stack overflow cannot be recovered from.
const (
	maxDepth     = 500
	maxOperators = 20000 // in one expression and those around it
)

type lexer func(src []byte, name string, start hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)

// tooDeep returns the line where native syntax passes a limit, or 0.
func tooDeep(lex lexer, text []byte) int {
	if len(text) <= maxDepth {
		return 0
	}
	// Tokens take a hundred times the memory of their text, so a large file's start is tried first.
	if len(text) > 1<<20 {
		if line := tooDeep(lex, text[:len(text)/16]); line > 0 {
			return line
		}
	}
	tokens, _ := lex(text, "", hcl.InitialPos) // the parser reports what is wrong with them
	var outer []int                            // the operator count at each open bracket
	operators := 0
	for _, t := range tokens {
		switch t.Type {
		case hclsyntax.TokenOBrack, hclsyntax.TokenTemplateControl: // splats and directives chain
			operators++
			outer = append(outer, operators)
		case hclsyntax.TokenOBrace, hclsyntax.TokenOParen, hclsyntax.TokenOQuote, hclsyntax.TokenOHeredoc, hclsyntax.TokenTemplateInterp:
			outer = append(outer, operators)
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenCQuote, hclsyntax.TokenCHeredoc, hclsyntax.TokenTemplateSeqEnd:
			if n := len(outer); n > 0 {
				operators, outer = outer[n-1], outer[:n-1]
			}
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			operators = 0
			if n := len(outer); n > 0 {
				operators = outer[n-1]
			}
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash,
			hclsyntax.TokenPercent, hclsyntax.TokenQuestion, hclsyntax.TokenAnd, hclsyntax.TokenOr,
			hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
			hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			operators++
		default:
		}
		if len(outer) > maxDepth || operators > maxOperators {
			return t.Range.Start.Line
		}
	}
	return 0
}

// jsonTooDeep is tooDeep for JSON, whose strings are parsed later as templates or types.
func jsonTooDeep(text []byte) int {
	depth, line := 0, 1
	var previous []byte
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\n':
			line++
		case '{', '[':
			depth++
			if depth > maxDepth {
				return line
			}
		case '}', ']':
			depth = max(depth-1, 0)
		case '"':
			start := i
			for i++; i < len(text) && text[i] != '"' && text[i] != '\n'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
			quoted := text[start:min(i+1, len(text))]
			if stringTooDeep(quoted, bytes.Equal(previous, []byte(`"type"`))) {
				return line
			}
			previous = quoted
		}
	}
	return 0
}

func stringTooDeep(quoted []byte, isType bool) bool {
	var s string
	if len(quoted) <= maxDepth || json.Unmarshal(quoted, &s) != nil {
		return false
	}
	if isType {
		return tooDeep(hclsyntax.LexExpression, []byte(s)) > 0
	}
	return tooDeep(hclsyntax.LexTemplate, []byte(s)) > 0
}

func nestingError(name string, line int) diag.List {
	return diag.List{diag.Errorf("Nested too deeply", "Terrace reads up to %d levels of brackets and %d operators in one expression. Look for brackets that are not closed, or split the expression.",
		maxDepth, maxOperators).At(diag.Pos{File: name, Line: line})}
}
