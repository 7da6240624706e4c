package rego

import (
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/terrace/terrace/internal/diag"
)

// reader is a static analysis of compiled rules. It traces the plan through them, with shapes instead of values, to find
// reads of keys and values that no plan has. Rego treats a missing key as false, so such a rule would pass every plan.
type reader struct {
	compiler *ast.Compiler
	format   planFormat
	roots    []*ast.Rule          // the definitions that are evaluated for their findings
	outcomes map[string]outcome   // by rule and arguments
	made     map[madeShape]*shape // so that equal shapes are one pointer
	data     document
	filled   map[*shape][]string // the defaults that may stand in for a part of the plan
}

type madeShape struct {
	kind shapeKind
	text string
	each *shape
}

// miss is a read of a key, or a comparison with a value, that no plan has.
type miss struct {
	diag.Diagnostic
	in      *shape
	key     string // "" if it is a comparison that is never true
	negated bool
}

// outcome is the result of analysing a rule, or one definition of it.
type outcome struct {
	value     *shape
	misses    []miss
	lacks     diag.List // the data without which it is undefined
	readsPlan bool
}

// possible reports whether nothing that it needs is missing.
func (o outcome) possible() bool {
	return !slices.ContainsFunc(o.misses, func(m miss) bool { return !m.negated })
}

// checkReads reports the misses in the deciding rules (deny, violation and warn, or those that a set queries) and in the helpers that they use.
func checkReads(compiler *ast.Compiler, data document, format planFormat, deciding []*ast.Rule) diag.List {
	r := &reader{
		compiler: compiler, data: data, format: format, roots: deciding,
		outcomes: map[string]outcome{}, made: map[madeShape]*shape{}, filled: map[*shape][]string{},
	}
	var diags diag.List
	for _, definitions := range byRule(deciding) {
		out := r.rule(definitions, nil)
		for _, m := range out.misses {
			diags = append(diags, m.Diagnostic)
		}
		if r.decides(definitions[0]) { // an exception that never applies lets nothing through
			diags = append(diags, out.lacks...)
		}
	}
	return diags.Unique()
}

// byRule groups definitions by the rule that they define, in the order of their files.
func byRule(definitions []*ast.Rule) [][]*ast.Rule {
	var rules [][]*ast.Rule
	index := map[string]int{}
	for _, def := range slices.SortedFunc(slices.Values(definitions), func(a, b *ast.Rule) int { return a.Location.Compare(b.Location) }) {
		name := def.Ref().GroundPrefix().String()
		if _, known := index[name]; !known {
			index[name] = len(rules)
			rules = append(rules, nil)
		}
		rules[index[name]] = append(rules[index[name]], def)
	}
	return rules
}

func (r *reader) shape(kind shapeKind, text string, each *shape) *shape {
	key := madeShape{kind, text, each}
	if r.made[key] == nil {
		r.made[key] = &shape{kind: kind, name: text, each: each}
	}
	return r.made[key]
}

// alternative is one definition of a rule, or one of its else branches.
type alternative struct {
	outcome
	def *ast.Rule
}

// rule joins all the definitions of one rule.
func (r *reader) rule(definitions []*ast.Rule, args []*shape) outcome {
	key := definitions[0].Ref().GroundPrefix().String()
	for _, arg := range args {
		key += fmt.Sprintf(" %p", arg)
	}
	if known, ok := r.outcomes[key]; ok {
		return known
	}
	var all, possible []alternative
	for _, first := range definitions {
		for def := first; def != nil; def = def.Else {
			a := alternative{r.definition(def, args), def}
			all = append(all, a)
			if a.possible() && a.readsPlan {
				possible = append(possible, a)
			}
		}
	}
	var out outcome
	for _, a := range all {
		for _, m := range a.misses {
			spared := slices.ContainsFunc(possible, func(other alternative) bool { return r.compensates(other, a, m) })
			if !spared && !slices.Contains(out.misses, m) {
				out.misses = append(out.misses, m)
			}
		}
	}
	// A default or an else that does not read the plan says nothing about what the others give.
	if len(possible) == 0 {
		possible = all
	}
	out.value, out.readsPlan = possible[0].value, possible[0].readsPlan
	for _, a := range all {
		switch {
		case isFiller(a.def):
			r.filled[possible[0].value] = append(r.filled[possible[0].value], a.def.Head.Value.String())
		case a.possible() && a.value != out.value:
			out.value = nil
		}
	}
	if isFiller(possible[0].def) {
		out.value = nil
	}
	out = r.joinLacks(out, all)
	r.outcomes[key] = out
	return out
}

// isFiller reports whether a definition gives only an empty collection, null or false.
func isFiller(def *ast.Rule) bool {
	return def.Head.Value != nil && slices.Contains([]string{"[]", "{}", "set()", "null", "false"}, def.Head.Value.String())
}

// compensates reports whether a definition that works makes up for a miss in another definition of the same rule. Portable
// policies have a definition for each document that they may be given, such as input.plan as well as input.
func (r *reader) compensates(works, misses alternative, m miss) bool {
	deciding := r.decides(misses.def)
	switch {
	case m.key == "":
		return !deciding
	case works.def != misses.def && m.in.is(section):
		return !deciding || sourceOf(works.def) == strings.ReplaceAll(sourceOf(misses.def), "[_].contents", "")
	case works.def != misses.def && m.key == "value" && strings.ReplaceAll(sourceOf(works.def), ".value", "") == sourceOf(misses.def):
		return true
	case works.def != misses.def && sourceOf(works.def) == strings.ReplaceAll(sourceOf(misses.def), "."+m.key+".", "."):
		return true
	case works.def != misses.def && m.in == r.format.input && sourceOf(misses.def) == strings.ReplaceAll(sourceOf(works.def), "input.plan.", "input."):
		return true
	case deciding:
		return false
	case r.format.keys[m.key]:
		return choosesValue(misses.def) || len(misses.def.Head.Args) > 0
	}
	return choosesValue(misses.def) && m.in == r.format.input && diag.Suggest(m.key, m.in.keys()) == ""
}

// decides reports whether a definition gives findings. An exception does not.
func (r *reader) decides(def *ast.Rule) bool {
	return isDeciding(def) || slices.Contains(r.roots, def) && (r.format.ofSet() || nameOf(def) != exceptionName)
}

func isDeciding(def *ast.Rule) bool {
	return ruleName.MatchString(nameOf(def)) && len(def.Head.Args) == 0
}

// choosesValue reports whether a rule's definitions exclude each other. Those of a set or of a condition add up.
func choosesValue(def *ast.Rule) bool {
	if def.Head.Value == nil || !def.Head.Ref().IsGround() {
		return false
	}
	_, condition := def.Head.Value.Value.(ast.Boolean)
	return !condition
}

func sourceOf(def *ast.Rule) string {
	return strings.Join(strings.Fields(string(def.Location.Text)), " ")
}

func (r *reader) definition(def *ast.Rule, args []*shape) outcome {
	b := &body{reader: r, vars: map[ast.Var]*shape{}, defaulted: map[ast.Var]miss{}, at: posOf(def.Location), inFunction: len(def.Head.Args) > 0}
	for i, arg := range def.Head.Args {
		if i < len(args) {
			b.bind(arg, args[i])
			b.readsPlan = b.readsPlan || args[i] != nil && !args[i].written() && !args[i].is(table)
		}
	}
	if !b.read(def.Body) {
		return outcome{}
	}
	head := def.Head
	switch dynamic := len(head.Ref()) - len(head.Ref().GroundPrefix()); {
	case head.Value == nil && dynamic == 0:
		b.value = r.shape(set, "", b.term(head.Key))
	case head.Value != nil && dynamic == 0:
		b.value = b.term(head.Value)
	case head.Value != nil && dynamic == 1:
		b.value = r.shape(collection, "", b.term(head.Value))
	}
	return b.outcome
}

// wrappers are the keys under which other services give a policy the plan.
var wrappers = []string{"plan", "tfplan", "terraform"}

func (r *reader) missingKey(in *shape, key string, at diag.Pos) miss {
	var why string
	switch hint := diag.Suggest(key, in.keys()); {
	case in.kind == section:
		why = "It reads input as several files, as `conftest --combine` gives it, but here input is one plan. Write input.resource_changes, not input[_].contents.resource_changes."
	case in.kind == list:
		why = fmt.Sprintf("It reads %q from a list. Go through the elements first, as in `some r in input.resource_changes`.", key)
	case in == r.format.input && r.format.ofSet() && slices.Contains(r.format.root.keys(), key):
		why = fmt.Sprintf("It reads input.%[1]s, but in a policy set the plan is input.plan. Write input.plan.%[1]s.", key)
	case in == r.format.input && !r.format.ofSet() && slices.Contains(wrappers, key):
		why = fmt.Sprintf("It reads input.%[1]s, but here the plan is input itself. Write input.resource_changes, not input.%[1]s.resource_changes. "+
			"For a policy set of HCP Terraform, add its policies.hcl.", key)
	case key == "cost_estimate":
		why = "It reads a cost estimate, and Terrace makes none. Remove this policy, and check costs with a hook."
	case hint != "":
		why = fmt.Sprintf("It reads %q from %s, which never has that key.%s", key, in.name, hint)
	default:
		why = fmt.Sprintf("It reads %q from %s, which never has that key. Use one of: %s.", key, in.name, strings.Join(in.keys(), ", "))
	}
	return miss{Diagnostic: diag.Errorf("Policy reads a key that no plan has", "%s", why).At(at), in: in, key: key}
}
