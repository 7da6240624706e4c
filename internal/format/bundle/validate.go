package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/redact"
)

// schema is a JSON Schema with its references inlined, ready to validate.
type schema struct {
	*node
	compiled *jsonschema.Schema
}

func compileSchema(n *node) (schema, diag.List) {
	const address = "terrace:///schema.json"
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft7)
	c.UseLoader(jsonschema.SchemeURLLoader{}) // it reads no file and no URL
	c.UseRegexpEngine(compilePattern)
	s := schema{node: n}
	err := c.AddResource(address, n.plain())
	if err == nil {
		s.compiled, err = c.Compile(address)
	}
	if err == nil {
		return s, nil
	}
	var diags diag.List
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if cause, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			for _, f := range (validation{}).violations(cause) {
				diags = append(diags, diag.Errorf("Invalid schema", "%s %s.", formatPath(f.path), f.problem).At(n.nearest(f.path)))
			}
		}
	}
	if diags == nil {
		diags = diag.List{diag.Errorf("Invalid schema", "%s.", err).At(n.pos)}
	}
	return s, diags
}

// lookaround is a pattern that needs more than Go's own syntax. One that takes too long does not match.
type lookaround struct{ *regexp2.Regexp }

func (l lookaround) MatchString(s string) bool {
	matched, err := l.Regexp.MatchString(s)
	return matched && err == nil
}

func compilePattern(pattern string) (jsonschema.Regexp, error) {
	if re, err := regexp.Compile(pattern); err == nil {
		return re, nil
	}
	re, err := regexp2.Compile(pattern, regexp2.ECMAScript)
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = time.Second
	return lookaround{re}, nil
}

// violation is one way in which a value breaks its schema. Its text comes from the schema, never from the value, which may
// be secret.
type violation struct {
	path    []string
	problem string // completes a sentence about the path
	missing bool
	shown   []string // the path, without the keys that are secret
}

// validate returns every violation that is certain, whatever the unknown parts turn out to be.
func (s schema) validate(v cty.Value) []violation {
	cause, ok := errors.AsType[*jsonschema.ValidationError](s.compiled.Validate(toPlain(v)))
	if !ok {
		return nil
	}
	violations := validation{s.node, unknownPaths(v, nil)}.violations(cause)
	for i, f := range violations {
		violations[i].shown = f.maskedPath(v, variants(s.node))
	}
	slices.SortFunc(violations, func(a, b violation) int {
		return cmp.Or(slices.Compare(a.path, b.path), cmp.Compare(a.problem, b.problem))
	})
	return slices.CompactFunc(violations, func(a, b violation) bool { return slices.Equal(a.path, b.path) && a.problem == b.problem })
}

// maskedPath hides the keys within a sensitive value that no schema names, since they are part of the secret.
func (f violation) maskedPath(v cty.Value, schemas []*node) []string {
	shown, hidden := slices.Clone(f.path), false
	for i, key := range f.path {
		hidden = hidden || v.IsMarked() || slices.ContainsFunc(schemas, func(s *node) bool { return s.get("$md.sensitive").isTrue() })
		named := f.missing && i == len(f.path)-1 ||
			slices.ContainsFunc(schemas, func(s *node) bool { return s.get("properties", key) != nil || requires(s, key) })
		whole, _ := v.Unmark()
		if hidden && !named && isKeyed(whole) {
			shown[i] = redact.Mask
		}
		v, schemas = partOf(whole, key), partSchemas(schemas, key)
	}
	return shown
}

type validation struct {
	schema  *node
	unknown [][]string
}

func hasPrefix(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

// undecided reports whether an error may only be due to the null that replaced an unknown value.
func (v validation) undecided(e *jsonschema.ValidationError) bool {
	return slices.ContainsFunc(v.unknown, func(unknown []string) bool {
		if hasPrefix(e.InstanceLocation, unknown) || slices.ContainsFunc(schemaPath(e), func(key string) bool { return key == "then" || key == "else" }) {
			return true
		}
		switch e.ErrorKind.(type) {
		case *kind.OneOf, *kind.AnyOf, *kind.Not, *kind.Enum, *kind.Const, *kind.UniqueItems, *kind.Contains:
			return hasPrefix(unknown, e.InstanceLocation)
		}
		return false
	})
}

func schemaPath(e *jsonschema.ValidationError) []string {
	_, pointer, _ := strings.Cut(e.SchemaURL, "#")
	pointer, _ = url.PathUnescape(pointer)
	return strings.Split(pointer, "/")[1:]
}

func (v validation) violations(e *jsonschema.ValidationError) (found []violation) {
	if v.undecided(e) {
		return nil
	}
	at, rule := e.InstanceLocation, v.schema.get(schemaPath(e)...)
	each := func(names []string, missing bool, problem func(name string) string) []violation {
		for _, name := range names {
			found = append(found, violation{path: append(slices.Clone(at), name), problem: problem(name), missing: missing})
		}
		return found
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Required:
		return each(k.Missing, true, func(name string) string {
			if fallback := rule.get("properties", name); fallback.get("default") != nil && !fallback.get("$md.sensitive").isTrue() {
				return "is required (the schema suggests " + compact(fallback.get("default").plain()) + ")"
			}
			return "is required"
		})
	case *kind.Dependency:
		return each(k.Missing, true, func(string) string { return "is required when " + k.Prop + " is set" })
	case *kind.AdditionalProperties:
		return each(k.Properties, false, func(name string) string {
			return strings.TrimSuffix("is not in the schema."+diag.Suggest(name, rule.get("properties").keys()), ".")
		})
	case *kind.OneOf, *kind.AnyOf:
		return v.closest(e, rule)
	case *kind.Schema, *kind.Group, *kind.AllOf, *kind.Reference:
		for _, cause := range e.Causes {
			found = append(found, v.violations(cause)...)
		}
		return found
	}
	return []violation{{path: at, problem: describe(e.ErrorKind, rule)}}
}

// closest explains a failed choice by the alternative that the value was most likely meant for.
func (v validation) closest(e *jsonschema.ValidationError, rule *node) []violation {
	if len(e.Causes) == 0 {
		return []violation{{path: e.InstanceLocation, problem: "fits more than one of the alternatives in its schema"}}
	}
	var choices []any
	for _, alternative := range slices.Concat(rule.get("oneOf").list(), rule.get("anyOf").list()) {
		if c := alternative.get("const"); c != nil {
			choices = append(choices, c.plain())
		}
	}
	if len(choices) == len(e.Causes) {
		return []violation{{path: e.InstanceLocation, problem: oneOf(choices)}}
	}
	depth := len(e.InstanceLocation)
	return v.violations(slices.MinFunc(e.Causes, func(a, b *jsonschema.ValidationError) int { return distance(a, depth) - distance(b, depth) }))
}

// distance scores how badly a value at some depth fits one alternative. A wrong type weighs most, then a wrong constant.
func distance(e *jsonschema.ValidationError, depth int) int {
	sum := 1
	switch e.ErrorKind.(type) {
	case *kind.Const, *kind.Enum:
		sum = 100
	case *kind.Type:
		if len(e.InstanceLocation) == depth {
			sum = 1000
		}
	}
	for _, cause := range e.Causes {
		sum += distance(cause, depth)
	}
	return sum
}

func oneOf(choices []any) string {
	const most = 30
	var texts []string
	for _, c := range choices[:min(len(choices), most)] {
		texts = append(texts, compact(c))
	}
	if len(choices) > most {
		texts = append(texts, fmt.Sprintf("and %d more", len(choices)-most))
	}
	return "must be one of " + strings.Join(texts, ", ")
}

func describe(problem jsonschema.ErrorKind, rule *node) string {
	bound := func(words string, n *big.Rat) string {
		f, _ := n.Float64()
		return "must be " + words + " " + compact(f)
	}
	switch k := problem.(type) {
	case *kind.Type:
		text := fmt.Sprintf("must be of type %s, not %s", strings.Join(k.Want, " or "), k.Got)
		if slices.Contains(k.Want, "string") && (k.Got == "number" || k.Got == "boolean") {
			text += "; put it in quotes"
		}
		return text
	case *kind.Enum:
		return oneOf(k.Want)
	case *kind.Const:
		return "must be " + compact(k.Want)
	case *kind.Pattern:
		if own := rule.get("message", "pattern").text(); own != "" {
			return "is not valid: " + strings.TrimSuffix(strings.TrimSpace(own), ".")
		}
		return "must match the pattern " + k.Want
	case *kind.Format:
		return "must have the format " + k.Want
	case *kind.MinLength:
		return fmt.Sprintf("must have at least %d characters", k.Want)
	case *kind.MaxLength:
		return fmt.Sprintf("must have at most %d characters", k.Want)
	case *kind.MinItems:
		return fmt.Sprintf("must have at least %d items", k.Want)
	case *kind.MaxItems:
		return fmt.Sprintf("must have at most %d items", k.Want)
	case *kind.Minimum:
		return bound("at least", k.Want)
	case *kind.Maximum:
		return bound("at most", k.Want)
	case *kind.ExclusiveMinimum:
		return bound("above", k.Want)
	case *kind.ExclusiveMaximum:
		return bound("below", k.Want)
	case *kind.MultipleOf:
		return bound("a multiple of", k.Want)
	case *kind.FalseSchema, *kind.Not:
		return "is not allowed by its schema"
	case *kind.UniqueItems, *kind.MinProperties, *kind.MaxProperties, *kind.AdditionalItems, *kind.Contains: // these quote no value
		return "is not valid: " + k.LocalizedString(message.NewPrinter(language.English))
	}
	return "breaks the rule " + strings.Join(problem.KeywordPath(), "/") + " of its schema"
}

// sentence describes the violation. root, if given, names the whole value.
func (f violation) sentence(root ...string) string {
	text := formatPath(slices.Concat(root, f.shown)) + " " + f.problem
	if strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}
