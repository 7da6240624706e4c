package funcs

import (
	"errors"
	"path"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

var (
	startsWith  = predicate(strings.HasPrefix, "prefix")
	endsWith    = predicate(strings.HasSuffix, "suffix")
	strContains = predicate(strings.Contains, "substr")

	basename = textFunc(func(s string) (string, error) { return path.Base(s), nil }, "path")
	dirname  = textFunc(func(s string) (string, error) { return path.Dir(s), nil }, "path")
)

func predicate(test func(s, part string) bool, name string) function.Function {
	return define(cty.Bool, func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
	}, param("str", cty.String), param(name, cty.String))
}

var replace = define(cty.String, func(args []cty.Value) (cty.Value, error) {
	if s := args[1].AsString(); len(s) > 1 && s[0] == '/' && s[len(s)-1] == '/' {
		return stdlib.RegexReplace(args[0], cty.StringVal(s[1:len(s)-1]), args[2])
	}
	return stdlib.Replace(args[0], args[1], args[2])
}, param("str", cty.String), param("substr", cty.String), param("replace", cty.String))

var errNoHome = errors.New("a stack's own files cannot reach the home folder; pass the value in as a variable")

var pathExpand = textFunc(func(s string) (string, error) {
	if strings.HasPrefix(s, "~") {
		return "", errNoHome
	}
	return s, nil
}, "path")
