package addr

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// An instance key is the part of an address in brackets, such as [0] or ["eu"].
//
// The functions here do not parse an address as an HCL traversal, because they also get text that is not one:
// patterns such as aws_*.db[*], and Checkov's names, whose keys are not escaped and not always quoted.

// StringKey returns the instance key for a for_each key, as the engine writes it.
func StringKey(key string) string {
	return "[" + string(hclwrite.TokensForValue(cty.StringVal(key)).Bytes()) + "]"
}

// keyLength returns the length of the instance key that s starts with, or 0 if it starts with none.
func keyLength(s string) int {
	inside, bracketed := strings.CutPrefix(s, "[")
	if !bracketed {
		return 0
	}
	end := strings.IndexAny(inside, `"]`)
	if strings.HasPrefix(inside, `"`) {
		end = stringLength(inside)
	}
	if end < 0 || !strings.HasPrefix(inside[end:], "]") {
		return 0
	}
	return len("[") + end + len("]")
}

// stringLength returns the length of the quoted string that s starts with, or -1 if the string does not end.
func stringLength(s string) int {
	// Nearly every key has no escapes. HCL's lexer takes microseconds, and some callers are in nested loops.
	next := 1 + strings.IndexAny(s[1:], `"\`)
	switch {
	case next == 0:
		return -1
	case s[next] == '"':
		return next + 1
	}
	// A key is never a template, so the lexer must not see ${ or %{. Nor may it stop at a byte that is not valid text.
	literal := []byte(s)
	for i, c := range literal {
		if c == '$' || c == '%' || c < ' ' || c > '~' {
			literal[i] = '_'
		}
	}
	tokens, _ := hclsyntax.LexExpression(literal, "", hcl.InitialPos) // what follows the string need not be valid
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenCQuote {
			return token.Range.End.Byte
		}
	}
	return -1
}

// ReplaceKeys replaces each instance key in an address, brackets included, with what replace returns for it.
func ReplaceKeys(address string, replace func(key string) string) string {
	if !strings.Contains(address, "[") {
		return address
	}
	var out strings.Builder
	out.Grow(len(address))
	for {
		start := strings.IndexByte(address, '[')
		if start < 0 {
			out.WriteString(address)
			return out.String()
		}
		end := start + keyLength(address[start:])
		if end == start { // a bracket that opens no key
			end++
			out.WriteString(address[:end])
		} else {
			out.WriteString(address[:start])
			out.WriteString(replace(address[start:end]))
		}
		address = address[end:]
	}
}

// WithoutKeys removes every instance key from a component or resource address.
func WithoutKeys(address string) string {
	return ReplaceKeys(address, func(string) string { return "" })
}

// Step is one dotted part of an address, with its instance key if it has one.
type Step struct {
	Name string
	Key  string // with its brackets
}

// Steps splits an address at the dots that lie outside instance keys.
func Steps(address string) []Step {
	var steps []Step
	for {
		address = strings.TrimLeft(address, ".[")
		if address == "" {
			return steps
		}
		end := strings.IndexAny(address, ".[")
		if end < 0 {
			return append(steps, Step{Name: address})
		}
		name, rest := address[:end], address[end:]
		n := keyLength(rest)
		if n == 0 && rest[0] == '[' { // Checkov does not escape a quote in a key
			n = strings.IndexByte(rest, ']') + 1
		}
		steps = append(steps, Step{Name: name, Key: rest[:n]})
		address = rest[n:]
	}
}
