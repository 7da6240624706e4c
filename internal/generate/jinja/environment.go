package jinja

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/nikolalohinski/gonja/v2/builtins"
	tags "github.com/nikolalohinski/gonja/v2/builtins/control_structures"
	"github.com/nikolalohinski/gonja/v2/exec"
	"github.com/nikolalohinski/gonja/v2/nodes"
	"github.com/nikolalohinski/gonja/v2/parser"
)

const maxRange = 1_000_000

// environment is the library's default environment without its random functions, and with Python's behaviour where the two
// differ.
func environment() *exec.Environment {
	globals := exec.NewContext(map[string]any{"range": rangeOf, "dict": dictOf})
	for _, name := range []string{"cycler", "joiner", "namespace"} {
		function, _ := builtins.GlobalFunctions.Get(name)
		globals.Set(name, function)
	}
	methods := builtins.Methods
	methods.Dict = dictMethods()
	parsers := map[string]parser.ControlStructureParser{"for": withLine(parseFor)}
	for _, name := range strings.Fields("autoescape block break call continue do extends filter from if import include macro raw set with") {
		parse, _ := builtins.ControlStructures.Get(name)
		parsers[name] = withLine(parse)
	}
	return &exec.Environment{
		Context: globals, Filters: filters(), Tests: builtins.Tests, ControlStructures: exec.NewControlStructureSet(parsers), Methods: methods,
	}
}

// withLine adds a line number to a tag's syntax errors, since the library omits it from some.
func withLine(parse parser.ControlStructureParser) parser.ControlStructureParser {
	return func(p, args *parser.Parser) (nodes.ControlStructure, error) {
		line := cmp.Or(args.Current().Line, p.Current().Line)
		parsed, err := parse(p, args)
		if err != nil {
			err = fmt.Errorf("at line %d: %w", line, err)
		}
		return parsed, err
	}
}

// conditionFilter has a name that no template can spell.
const conditionFilter = "loop condition"

// parseFor makes an error in the condition of "for ... if CONDITION" fail the template. The library would silently drop the
// element.
func parseFor(p, args *parser.Parser) (nodes.ControlStructure, error) {
	start := args.Current()
	parse, _ := builtins.ControlStructures.Get("for")
	parsed, err := parse(p, args)
	if loop, ok := parsed.(*tags.ForControlStructure); ok && loop.IfCondition != nil {
		line := &nodes.Integer{Location: start, Val: start.Line}
		loop.IfCondition = &nodes.FilteredExpression{
			Expression: loop.IfCondition,
			Filters:    []*nodes.FilterCall{{Token: start, Name: conditionFilter, Args: []nodes.Expression{line}}},
		}
	}
	return parsed, err
}

// checkCondition panics because the library's loop ignores errors. Render recovers.
func checkCondition(_ *exec.Evaluator, in *exec.Value, args *exec.VarArgs) *exec.Value {
	if in.IsError() {
		panic(fmt.Sprintf("at line %d: %s", args.Args[0].Integer(), in.Error()))
	}
	return in
}

// rangeOf gives a list, where the library gives a channel that can be walked only once.
func rangeOf(args *exec.VarArgs) ([]any, error) {
	n := len(args.Args)
	if n < 1 || n > 3 || slices.ContainsFunc(args.Args, func(v *exec.Value) bool { return !v.IsInteger() }) {
		return nil, errors.New("it takes [start, ]stop[, step], all whole numbers")
	}
	start, stop, step := 0, args.Args[0].Integer(), 1
	if n > 1 {
		start, stop = stop, args.Args[1].Integer()
	}
	if n > 2 {
		step = args.Args[2].Integer()
	}
	if step == 0 {
		return nil, errors.New("the step cannot be 0")
	}
	var list []any
	for i := start; step > 0 && i < stop || step < 0 && i > stop; i += step {
		if len(list) == maxRange {
			return nil, fmt.Errorf("a range has at most %d numbers", maxRange)
		}
		list = append(list, i)
	}
	return list, nil
}

// dictOf sorts its keys, since the parser does not keep the order of keyword arguments.
func dictOf(args *exec.VarArgs) (any, error) {
	if len(args.Args) > 0 {
		return nil, errors.New("it takes only keyword arguments")
	}
	keys := slices.Sorted(maps.Keys(args.KwArgs))
	values := make([]any, len(keys))
	for i, key := range keys {
		values[i] = args.KwArgs[key].Interface()
	}
	return Mapping(keys, values), nil
}

// sortedKeys is exact, where the library leaves keys that differ only in case in a random order.
func sortedKeys(mapping *exec.Value) exec.ValuesList {
	keys := mapping.Keys()
	sort.Sort(keys)
	return keys
}

// dictMethods only read: the library's update, pop and the like change a copy, and so do nothing.
func dictMethods() *exec.MethodSet[map[string]any] {
	each := func(pick func(*exec.Pair) any) exec.Method[map[string]any] {
		return func(_ map[string]any, self *exec.Value, args *exec.VarArgs) (any, error) {
			var out []any
			for _, pair := range pairs(self) {
				out = append(out, pick(pair))
			}
			return out, args.Take()
		}
	}
	return exec.NewMethodSet(map[string]exec.Method[map[string]any]{
		"keys":   each(func(p *exec.Pair) any { return p.Key.Interface() }),
		"values": each(func(p *exec.Pair) any { return p.Value.Interface() }),
		"items":  each(item),
		"get": func(_ map[string]any, self *exec.Value, args *exec.VarArgs) (any, error) {
			if len(args.Args) < 1 || len(args.Args) > 2 {
				return nil, errors.New("it takes a key and an optional default")
			}
			if value, found := self.GetItem(args.Args[0].String()); found {
				return value.Interface(), nil
			}
			if len(args.Args) == 2 {
				return args.Args[1].Interface(), nil
			}
			return nil, nil
		},
	})
}

func item(p *exec.Pair) any { return []any{p.Key.Interface(), p.Value.Interface()} }
