package hcp

import (
	"regexp"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// tokensFor writes a value so that it is read back as the same. hclwrite.TokensForValue does not for every string and key.
func tokensFor(v cty.Value) hclwrite.Tokens {
	switch t := v.Type(); {
	case v.IsNull():
	case t == cty.String:
		return quoted(v.AsString())
	case t.IsObjectType() || t.IsMapType():
		var attributes []hclwrite.ObjectAttrTokens
		for key, item := range v.Elements() {
			name := quoted(key.AsString())
			if hclsyntax.ValidIdentifier(key.AsString()) && key.AsString() != "for" { // which would start a for expression
				name = hclwrite.TokensForIdentifier(key.AsString())
			}
			attributes = append(attributes, hclwrite.ObjectAttrTokens{Name: name, Value: tokensFor(item)})
		}
		return hclwrite.TokensForObject(attributes)
	case v.CanIterateElements():
		var items []hclwrite.Tokens
		for _, item := range v.Elements() {
			items = append(items, tokensFor(item))
		}
		return hclwrite.TokensForTuple(items)
	}
	return hclwrite.TokensForValue(v)
}

// beforeEscape matches an escaped ${ or %{ with more of the same sign before it, which the parser would read differently.
var beforeEscape = regexp.MustCompile(`\${3,}\{|%{3,}\{`)

func quoted(text string) hclwrite.Tokens {
	tokens := hclwrite.TokensForValue(cty.StringVal(text))
	for _, token := range tokens {
		token.Bytes = beforeEscape.ReplaceAllFunc(token.Bytes, func(signs []byte) (escaped []byte) {
			code := map[byte]string{'$': `\u0024`, '%': `\u0025`}[signs[0]]
			for range len(signs) - len("${") {
				escaped = append(escaped, code...)
			}
			return append(escaped, '{')
		})
	}
	return tokens
}
