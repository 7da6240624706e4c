package jinja

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/nikolalohinski/gonja/v2/exec"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/module"
)

func textFilter(write func(*exec.Value) (string, error)) exec.FilterFunction {
	return func(_ *exec.Evaluator, in *exec.Value, args *exec.VarArgs) *exec.Value {
		text, err := write(in)
		err = errors.Join(err, args.Take())
		if err != nil {
			return exec.AsValue(err)
		}
		return exec.AsSafeValue(text)
	}
}

// quote makes an HCL string that evaluates to the text and to nothing else.
func quote(text string) string {
	quoted := string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes())
	// The library's "$${" is misread after another "$", and likewise "%%{".
	return strings.NewReplacer("$$${", `$\u0024{`, "%%%{", `%\u0025{`).Replace(quoted)
}

// literal writes any value as an HCL constant.
func literal(v *exec.Value) (string, error) {
	return encode(v, func(text string) (string, error) { return quote(text), nil })
}

// expression is literal, except that a string is an HCL template, as in Terraform's JSON syntax.
func expression(v *exec.Value) (string, error) { return encode(v, Interpolate) }

// Interpolate turns a string in which ${...} is live into an HCL expression.
func Interpolate(text string) (string, error) {
	if !strings.Contains(text, "${") {
		return quote(text), nil
	}
	quoted := `"` + text + `"`
	if parsed, diags := module.ParseExpression("", []byte(quoted)); !diags.HasErrors() {
		switch e := parsed.(type) {
		case *hclsyntax.TemplateWrapExpr:
			if inner := text[len("${") : len(text)-len("}")]; !strings.ContainsAny(inner, "\n~#/") {
				return strings.TrimSpace(inner), nil
			}
			return quoted, nil
		case *hclsyntax.TemplateExpr:
			if e.SrcRange.End.Byte == len(quoted) {
				return quoted, nil
			}
		}
	}
	return "", fmt.Errorf("%q is not a valid HCL string template", text)
}

func stringLiteral(v *exec.Value) (string, error) {
	switch {
	case v.IsNil() || v.IsList() || v.IsDict():
		return "", errors.New("it takes a string, number or bool; use hcl for the rest")
	case v.IsBool():
		return quote(fmt.Sprint(v.Bool())), nil
	}
	return quote(v.String()), nil
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// identifier turns text into a name for a block.
func identifier(v *exec.Value) (string, error) {
	if !v.IsString() && !v.IsInteger() {
		return "", errors.New("it takes a string or a whole number")
	}
	name := notInName.ReplaceAllString(v.String(), "_")
	if !hclsyntax.ValidIdentifier(name) {
		name = "_" + name
	}
	return name, nil
}

func encode(v *exec.Value, text func(string) (string, error)) (string, error) {
	var parts []string
	switch {
	case v.IsError():
		return "", v
	case v.IsNil():
		return "null", nil
	case v.IsBool():
		return fmt.Sprint(v.Bool()), nil
	case v.IsString():
		return text(v.String())
	case v.IsNumber() && !strings.ContainsAny(v.String(), "IN"): // not Inf or NaN
		return v.String(), nil
	case v.IsList():
		for _, element := range elements(v) {
			part, err := encode(element, text)
			if err != nil {
				return "", err
			}
			parts = append(parts, part)
		}
		return "[" + strings.Join(parts, ", ") + "]", nil
	case v.IsDict():
		for _, pair := range pairs(v) {
			key := pair.Key.String()
			if !hclsyntax.ValidIdentifier(key) || key == "for" {
				key = quote(key)
			}
			part, err := encode(pair.Value, text)
			if err != nil {
				return "", err
			}
			parts = append(parts, "\n"+key+" = "+part)
		}
		if len(parts) == 0 {
			return "{}", nil
		}
		return "{" + strings.Join(parts, "") + "\n}", nil
	}
	return "", fmt.Errorf("HCL has no constant for %s", v.String())
}
