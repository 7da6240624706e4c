package filedeps

import (
	"bytes"
	"encoding/json"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"go.yaml.in/yaml/v3"

	"github.com/terrace/terrace/internal/diag"
)

// call covers a function's result, and notes the files that it reads.
func (s scope) call(e *hclsyntax.FunctionCallExpr) *value {
	name, args := strings.TrimPrefix(e.Name, "core::"), s.evalAll(e.Args)
	at := use{what: name, Pos: diag.PosOf(e.NameRange), base: s.root}
	given := len(args)
	if e.ExpandFinal && given > 0 {
		last := args[given-1]
		args = args[:given-1]
		if last != nil && last.items != nil {
			args = append(args, last.items...)
		} else {
			args = append(args, slices.Repeat([]*value{last.elements()}, 3)...)
			if name == "format" || name == "formatlist" {
				return widen(args...)
			}
		}
		given = len(args)
	}
	args = append(args, nil, nil, nil) // so that a call with too few arguments needs no check

	switch name {
	case "file":
		content := unknown(wildHole, "the content of a file")
		content.contentOf = s.read(args[0], at, oneFile)
		return content
	case "filebase64":
		s.read(args[0], at, oneFile)
		return unknown(wildHole, "the content of a file")
	case "fileexists", "filemd5", "filesha1", "filesha256", "filesha512", "filebase64sha256", "filebase64sha512":
		s.read(args[0], at, oneFile)
		return str(segmentHole)
	case "provider::local::direxists":
		s.read(args[0], at, whole)
		return str(segmentHole)
	case "fileset":
		return s.fileset(args[0], args[1], at)
	case "templatefile":
		s.renderFiles(s.read(args[0], at, oneFile), args[1])
		return unknown(wildHole, "a template")
	case "templatestring":
		s.renderText(args[0], args[1], at.Pos)
		return unknown(wildHole, "a template")
	case "jsondecode", "yamldecode":
		return s.decode(args[0], name)
	case "abspath":
		return args[0].mapTexts(s.absolute)
	}
	if strings.Contains(name, "::") { // a provider's function may take a path as a resource may
		for _, arg := range args {
			s.argument(arg, at, nil, plain)
		}
		return unknown(wildHole, name)
	}
	if v, modelled := collectionFunction(name, args, given); modelled {
		return v
	}
	return stringFunction(name, args, given)
}

func collectionFunction(name string, args []*value, given int) (*value, bool) {
	switch name {
	case "try", "coalesce", "coalescelist", "merge":
		return union(args...), true
	case "sensitive", "nonsensitive", "ephemeralasnull", "tostring", "tomap", "pathexpand":
		return args[0], true
	case "toset", "tolist", "distinct", "compact", "sort", "reverse", "slice", "setsubtract", "matchkeys", "values":
		return listOf(args[0].elements()), true
	case "concat", "setunion", "setintersection":
		return listOf(elementsOfEach(args)), true
	case "flatten":
		return listOf(flattened(args[0].elements())), true
	case "chunklist":
		return listOf(listOf(args[0].elements())), true
	case "setproduct":
		return listOf(listOf(elementsOfEach(args[:given]))), true
	case "element", "one":
		return args[0].elements(), true
	case "lookup":
		return union(args[0].index(args[1]), args[2]), true
	case "keys":
		return listOf(args[0].allKeys()), true
	case "zipmap":
		return mapOf(args[0].elements(), args[1].elements()), true
	case "range":
		return listOf(str(segmentHole)), true
	}
	return nil, false
}

func elementsOfEach(lists []*value) *value {
	elements := make([]*value, len(lists))
	for i, list := range lists {
		elements[i] = list.elements()
	}
	return union(elements...)
}

// flattened covers the elements that flatten produces from one element of its argument.
func flattened(v *value) *value {
	if v == nil || !v.list {
		return v
	}
	if v.keys != nil { // it may be a map too
		return union(v, flattened(v.rest))
	}
	leaf := *v
	leaf.rest, leaf.list, leaf.items = nil, false, nil
	return union(leaf.measured(), flattened(v.rest))
}

func stringFunction(name string, args []*value, given int) *value {
	first := args[0]
	second, secondKnown := args[1].only()
	third, thirdKnown := args[2].only()
	// exactly applies a function to the texts that are fully known. Any other text becomes a hole, wide enough to also
	// cover the third argument, which replace may insert.
	exactly := func(f func(string) string) *value {
		return first.mapTexts(func(text string) string {
			if !isKnown(text) || strings.Contains(text, writtenMark) {
				return max(holeFor(text), holeFor(third))
			}
			return marksOf(text) + f(without(text, emptyMarks))
		})
	}
	switch {
	case name == "format":
		return format(first, args[1:max(given, 1)])
	case name == "formatlist":
		values := make([]*value, max(given-1, 0))
		for i := range values {
			values[i] = union(args[i+1], args[i+1].elements())
		}
		return listOf(format(first, values))
	case name == "join" && given == 2:
		return join(first, args[1])
	case name == "split" && given == 2:
		return split(first, args[1])
	case name == "dirname":
		return first.mapTexts(dirname)
	case name == "basename":
		return first.mapTexts(basename)
	case name == "lower":
		return first.mapTexts(strings.ToLower)
	case name == "upper":
		return first.mapTexts(strings.ToUpper)
	case name == "trimspace" || name == "chomp":
		v := union(first.mapTexts(func(text string) string { return strings.TrimRight(text, "\r\n") }), first.mapTexts(strings.TrimSpace))
		if v != nil {
			v.contentOf = first.contentOf
		}
		return v
	case name == "trimsuffix" && secondKnown && !strings.ContainsAny(second, `/\`):
		return first.mapTexts(func(text string) string { return trimEnding(text, second) })
	case name == "trimsuffix" && secondKnown:
		return exactly(func(text string) string { return strings.TrimSuffix(text, second) })
	case name == "trimprefix" && secondKnown:
		return exactly(func(text string) string { return strings.TrimPrefix(text, second) })
	case name == "replace" && second == `\` && third == "/": // a path is read in both forms anyway
		return first
	case name == "replace" && secondKnown && thirdKnown && (len(second) < 2 || second[0] != '/'):
		return exactly(func(text string) string { return strings.ReplaceAll(text, second, third) })
	}
	switch name {
	case "length", "can", "contains", "index", "min", "max", "sum", "abs", "ceil", "floor", "tonumber", "tobool", "parseint",
		"alltrue", "anytrue", "startswith", "endswith", "strcontains", "issensitive", "urlencode",
		"md5", "sha1", "sha256", "sha512", "uuid", "uuidv5", "timestamp", "plantimestamp":
		return str(segmentHole)
	case "jsonencode", "yamlencode", "base64encode", "base64gzip", "textencodebase64",
		"base64decode", "base64gunzip", "textdecodebase64", "urldecode", "csvdecode", "rsadecrypt":
		return unknown(wildHole, name)
	}
	if name == "regex" || name == "regexall" { // the result is cut from the second argument
		args = args[1:]
	}
	if name == "replace" {
		args = []*value{first, args[2]}
	}
	// Any other function may extract a dot from a string, and two dots make "..".
	if slices.ContainsFunc(args, hasDot) {
		args = append(args, unknown(wildHole, name))
	}
	return widen(args...)
}

func hasDot(v *value) bool {
	return slices.ContainsFunc(v.strings(), func(text string) bool { return strings.Contains(text, ".") })
}

// trimEnding removes a suffix such as ".json". If the text ends with a hole and only part of the suffix, the rest of
// the suffix may be in the hole, so that part is replaced with a hole too.
func trimEnding(text, ending string) string {
	tail := text[strings.LastIndexAny(text, holes)+1:]
	if len(tail) < len(text) && len(tail) < len(ending) && strings.HasSuffix(ending, tail) && tail != "" {
		return strings.TrimSuffix(text, tail) + segmentHole
	}
	return strings.TrimSuffix(text, ending)
}

func format(spec *value, args []*value) *value {
	var results []*value
	for _, text := range spec.strings() {
		if strings.ContainsAny(text, holes) {
			return widen(append(args, spec)...)
		}
		var parts []*value
		rest := args
		for text != "" {
			before, after, found := strings.Cut(text, "%")
			parts = append(parts, str(before))
			end := strings.IndexFunc(after, func(c rune) bool { return c == '%' || c|0x20 >= 'a' && c|0x20 <= 'z' })
			if !found || end < 0 {
				break
			}
			switch verb := after[:end+1]; {
			case verb == "%":
				parts = append(parts, str("%"))
			case len(rest) == 0 || strings.Contains(verb, "["):
				return widen(append(args, spec)...)
			case verb == "s" || verb == "v":
				parts, rest = append(parts, rest[0]), rest[1:]
			case strings.HasSuffix(verb, "d"):
				parts, rest = append(parts, str(segmentHole)), rest[1:]
			default:
				parts, rest = append(parts, widen(rest[0])), rest[1:]
			}
			text = after[end+1:]
		}
		results = append(results, concat(parts...))
	}
	return union(results...)
}

func join(separator, list *value) *value {
	if list == nil || list.items == nil {
		return widen(separator, list)
	}
	var parts []*value
	for i, item := range list.items {
		if i > 0 {
			parts = append(parts, separator)
		}
		parts = append(parts, item)
	}
	return concat(parts...)
}

func split(separator, text *value) *value {
	by, known := separator.only()
	var pieces []string
	for _, whole := range text.strings() {
		if !known || by == "" || !isKnown(whole) || strings.ContainsAny(whole, emptyMarks) {
			if hasDot(text) && by == "" {
				return widen(text, unknown(wildHole, "split"))
			}
			return widen(text)
		}
		pieces = append(pieces, strings.Split(whole, by)...)
	}
	return listOf(str(limitTexts(pieces)...))
}

func dirname(text string) string {
	marks, bare := marksOf(text), without(text, emptyMarks)
	cut := strings.LastIndex(bare, "/")
	last := bare[cut+1:]
	switch {
	case last == rootMark:
		return marks + rootMark + "/.."
	case strings.ContainsAny(last, holes[1:]): // it may hold more folders, or none
		if hole := holeFor(last); hole != freeHole || strings.Contains(last, freeHole) {
			return marks + bare[:cut+1] + hole
		}
		return marks + bare[:cut+1] + relativeHole
	case cut < 0:
		return marks + "."
	case strings.HasPrefix(bare, rootMark) && (last == ".." || last == "."):
		return marks + bare + "/.."
	}
	return marks + bare[:max(cut, 1)]
}

func marksOf(text string) string {
	return strings.Map(func(c rune) rune {
		if strings.ContainsRune(pathMark+dataMark, c) {
			return c
		}
		return -1
	}, text)
}

func basename(text string) string {
	last := path.Base(without(text, emptyMarks))
	if strings.ContainsAny(last, holes[1:]+rootMark) || strings.HasPrefix(text, rootMark) && last == ".." {
		return segmentHole
	}
	return last
}

// absolute models the abspath function.
func (s scope) absolute(text string) string {
	marks, bare := marksOf(text), without(text, emptyMarks)
	switch {
	case isAbsolute(bare) || startsWithHole(bare) || strings.Contains(text, writtenMark):
		return text
	case strings.HasPrefix(bare, rootMark):
		bare = "." + bare[1:]
	default:
		bare = s.root + "/" + bare
	}
	if !strings.ContainsAny(bare, holes[1:]) {
		bare = path.Clean(bare)
	}
	return strings.TrimSuffix(rootMark+"/"+bare, "/.") + marks
}

// startsWithHole reports whether nothing is known of where a path starts.
func startsWithHole(bare string) bool {
	return bare != "" && strings.ContainsAny(bare[:1], freeHole+wildHole+climbingHole)
}

func (s scope) fileset(dir, glob *value, at use) *value {
	var texts []string
	for _, text := range glob.strings() {
		texts = append(texts, globTexts(text)...)
	}
	names := &value{texts: limitTexts(texts), origin: originOf(glob)}
	dir = dir.mapTexts(func(text string) string {
		if text == "" {
			return "."
		}
		return text
	})
	s.read(concat(dir, str("/"), names), at, listing)
	return listOf(names.measured())
}

// decode models jsondecode and yamldecode. If the argument is the content of known files, it decodes those files.
func (s scope) decode(text *value, function string) *value {
	if text == nil || len(text.contentOf) == 0 {
		return unknown(wildHole, function)
	}
	var all []*value
	for _, file := range text.contentOf {
		v, done := s.decoded[file]
		if !done {
			v = unknown(wildHole, s.displayName(file))
			if data, ok := s.readData(file); ok {
				v = fromData(data, s.displayName(file))
			}
			s.decoded[file] = v
		}
		all = append(all, v)
	}
	return union(all...)
}

// readData decodes JSON or YAML.
func (a *analysis) readData(file string) (data any, ok bool) {
	text, err := a.readText(file)
	if err != nil || !a.spend(len(text)/16, diag.Pos{File: a.displayName(file)}) {
		return nil, false
	}
	ok = json.Unmarshal(text, &data) == nil || yaml.Unmarshal(text, &data) == nil
	return data, ok
}

// rendering is a template with its variables.
type rendering struct {
	diag.Pos
	variables *value
}

// maxTemplates limits the nesting of templates that render each other with different variables each time.
const maxTemplates = 8

// renderFiles adds the files that some templates read to the answer.
func (s scope) renderFiles(files []string, variables *value) {
	for _, file := range files {
		at := diag.Pos{File: s.displayName(file)}
		text, err := s.readText(file)
		if err != nil {
			s.markUnbounded(at, "it renders a template that is too large to analyse, or cannot be read")
			continue
		}
		s.render(text, variables, at)
	}
}

func (s scope) renderText(template, variables *value, at diag.Pos) {
	if template != nil && len(template.contentOf) > 0 {
		s.renderFiles(template.contentOf, variables)
		return
	}
	for _, text := range template.strings() {
		if strings.ContainsAny(text, wildHole+climbingHole) {
			s.markUnbounded(at, "it renders a template whose text cannot be determined")
		}
		s.render([]byte(text), variables, at)
	}
}

func (s scope) render(text []byte, variables *value, at diag.Pos) {
	callsNothing := !bytes.Contains(text, []byte("file")) && !bytes.Contains(text, []byte("templatestring")) && !bytes.Contains(text, []byte("::"))
	this := rendering{at, variables}
	repeats := slices.ContainsFunc(s.templates, func(outer rendering) bool { return reflect.DeepEqual(outer, this) })
	if callsNothing || repeats || !s.spend(len(text)/16, at) {
		return
	}
	if len(s.templates) >= maxTemplates {
		s.markUnbounded(at, "its templates render each other too deeply to analyse")
		return
	}
	expr := parseTemplate(at.File, text, hcl.Pos{Line: max(at.Line, 1), Column: 1})
	if expr == nil {
		if TooDeep(hclsyntax.LexTemplate, text) {
			s.markUnbounded(at, "it renders a template that is too large to analyse, or cannot be read")
		}
		return // the engine cannot render it either
	}
	inner := scope{instance: s.instance, names: map[string]*value{}}
	for _, reference := range expr.Variables() {
		inner.names[reference.RootName()] = variables.field(reference.RootName())
	}
	s.templates = append(s.templates, this)
	inner.eval(expr)
	s.templates = s.templates[:len(s.templates)-1]
}
