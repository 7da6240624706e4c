package jinja

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nikolalohinski/gonja/v2/builtins"
	"github.com/nikolalohinski/gonja/v2/exec"
)

// stock lists the library's filters that are deterministic and are used unchanged.
var stock = strings.Fields(`abs attr batch capitalize center count d default e escape filesizeformat first float forceescape
	format groupby indent int join last length list lower max min reject replace reverse round safe select slice sort
	string striptags sum title trim truncate unique upper urlencode wordcount wordwrap`)

func library(name string) exec.FilterFunction {
	filter, _ := builtins.Filters.Get(name)
	return filter
}

func filters() *exec.FilterSet {
	all := map[string]exec.FilterFunction{
		"items": items, "dictsort": dictSort, "tojson": toJSON, "map": mapEach,
		"selectattr": byAttribute(library("selectattr")), "rejectattr": byAttribute(library("rejectattr")),
		"hcl": textFilter(literal), "hcl_string": textFilter(stringLiteral), "hcl_name": textFilter(identifier), "hcl_expr": textFilter(expression),
	}
	for _, name := range stock {
		all[name] = library(name)
	}
	for name, filter := range all {
		if name != "default" && name != "d" {
			all[name] = strict(filter)
		}
	}
	all[conditionFilter] = checkCondition
	return exec.NewFilterSet(all)
}

// strict makes a filter fail on an undefined input, even inside a list literal. The library would print it.
func strict(filter exec.FilterFunction) exec.FilterFunction {
	return func(e *exec.Evaluator, in *exec.Value, args *exec.VarArgs) *exec.Value {
		list, _ := in.Interface().(exec.ValuesList)
		for _, v := range append(exec.ValuesList{in}, list...) {
			if v.IsError() {
				return v
			}
		}
		return filter(e, in, args)
	}
}

func items(_ *exec.Evaluator, in *exec.Value, _ *exec.VarArgs) *exec.Value {
	if !in.IsDict() {
		return exec.AsValue(errors.New("it takes a mapping"))
	}
	var out []any
	for _, pair := range pairs(in) {
		out = append(out, item(pair))
	}
	return exec.AsValue(out)
}

// dictSort is a stable sort of the items, so that ties keep their order.
func dictSort(e *exec.Evaluator, in *exec.Value, args *exec.VarArgs) *exec.Value {
	var (
		exact, reverse bool
		by             string
	)
	err := args.Take(
		exec.KeywordArgument("case_sensitive", exec.AsValue(false), exec.BoolArgument(&exact)),
		exec.KeywordArgument("by", exec.AsValue("key"), exec.StringEnumArgument(&by, []string{"key", "value"})),
		exec.KeywordArgument("reverse", exec.AsValue(false), exec.BoolArgument(&reverse)),
	)
	if err != nil {
		return exec.AsValue(err)
	}
	order := exec.NewVarArgs()
	order.KwArgs["case_sensitive"], order.KwArgs["reverse"] = exec.AsValue(exact), exec.AsValue(reverse)
	order.KwArgs["attribute"] = exec.AsValue(map[string]int{"key": 0, "value": 1}[by])
	return library("sort")(e, items(e, in, args), order)
}

func toJSON(e *exec.Evaluator, in *exec.Value, args *exec.VarArgs) *exec.Value {
	return library("tojson")(e, exec.AsValue(in.ToGoSimpleType(false)), args)
}

// mapEach fails where the library would give none for an element that lacks the attribute.
func mapEach(e *exec.Evaluator, in *exec.Value, args *exec.VarArgs) *exec.Value {
	if attribute := args.KwArgs["attribute"]; len(args.Args) == 0 && attribute != nil && args.KwArgs["default"] == nil {
		args.KwArgs["default"] = exec.AsValue(fmt.Errorf("attribute '%s' not found", attribute.String()))
	}
	out := library("map")(e, in, args)
	if out.IsError() {
		return out
	}
	for _, element := range elements(out) {
		if element.IsError() {
			return element
		}
	}
	return out
}

// byAttribute fails for a missing attribute, unless that is what the test asks about.
func byAttribute(filter exec.FilterFunction) exec.FilterFunction {
	return func(e *exec.Evaluator, in *exec.Value, args *exec.VarArgs) *exec.Value {
		if n := len(args.Args); n == 1 || n > 1 && !strings.HasSuffix(args.Args[1].String(), "defined") {
			probe := exec.NewVarArgs()
			probe.KwArgs["attribute"] = args.Args[0]
			if found := mapEach(e, in, probe); found.IsError() {
				return found
			}
		}
		return filter(e, in, args)
	}
}
