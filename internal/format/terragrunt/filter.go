package terragrunt

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/source"
)

// The files by which a folder narrows what run --all runs below it.
const (
	excludesFile = ".terragrunt-excludes"
	filtersFile  = ".terragrunt-filters"
)

// filterVariables narrow run --all too. To ignore one would run units that the user has left out.
var filterVariables = []string{
	"TG_FILTER", "TG_FILTER_AFFECTED", "TG_FILTERS_FILE", "TG_QUEUE_EXCLUDES_FILE", "TG_QUEUE_EXCLUDE_DIR", "TG_QUEUE_INCLUDE_DIR",
	"TG_QUEUE_INCLUDE_UNITS_READING", "TERRAGRUNT_EXCLUDES_FILE", "TERRAGRUNT_EXCLUDE_DIR", "TERRAGRUNT_INCLUDE_DIR",
}

// Filter chooses among the units at or below a folder. A unit runs if no query rejects it, and if a query selects it or
// there are none that select.
type Filter struct {
	tree             *source.Tree
	rejects, selects []query
}

// query is one line of a file. It matches the folders that all its terms match.
type query struct {
	terms []term
	pos   diag.Pos
}

// term matches a folder by its path, or by its name.
type term struct {
	pattern         string
	glob            *glob.Pattern
	byName, negated bool
}

// ReadFilter reads the filter files of the tree's folder. As in Terragrunt, those of other folders do not count.
func ReadFilter(tree *source.Tree) (*Filter, diag.List) {
	var diags diag.List
	env := variablesOf(machineOf(tree).Environ)
	isSet := func(name string) bool { return !slices.Contains([]string{"", "false", "0"}, env[name]) }
	for _, name := range filterVariables {
		if isSet(name) {
			diags = append(diags, diag.Errorf(name+" is not supported", "Unset it. To choose units, list them in a file %s.", filtersFile))
		}
	}
	f := &Filter{tree: tree}
	diags = append(diags, f.read(excludesFile, "!")...)
	if !isSet("TG_NO_FILTERS_FILE") {
		diags = append(diags, f.read(filtersFile, "")...)
	}
	return f, diags
}

// read adds the queries of a file, each with a prefix.
func (f *Filter) read(file, prefix string) (diags diag.List) {
	if _, found := f.tree.File(file); !found {
		return nil
	}
	text, err := f.tree.ReadText(file)
	if err != nil {
		return diag.List{diag.Errorf("Cannot read file", "%s.", err).At(diag.Pos{File: file})}
	}
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		terms, ok := parseQuery(prefix + line)
		q := query{terms, diag.Pos{File: file, Line: i + 1}}
		switch {
		case !ok:
			diags = append(diags, diag.Errorf("Terrace cannot use this filter",
				"It reads relative paths and names, such as ./prd/**, !legacy and ./prd/** | !name=db. A line that starts with ! may have only one.").At(q.pos))
		case terms[0].negated:
			q.terms[0].negated = false
			f.rejects = append(f.rejects, q)
		default:
			f.selects = append(f.selects, q)
		}
	}
	return diags
}

// termSyntax leaves out the characters of Terragrunt's other expressions, which select by the graph or by git.
var termSyntax = regexp.MustCompile(`^\s*(!?)\s*(?:\{([^!={}[\]()^]+)\}|(name\s*=)?([^!={}[\]()^]+))\s*$`)

// parseQuery refuses a negation that more terms follow, since Terragrunt 1.0 and 1.1 disagree on what that means.
func parseQuery(line string) (terms []term, ok bool) {
	for text := range strings.SplitSeq(line, "|") {
		parts := termSyntax.FindStringSubmatch(text)
		if parts == nil {
			return nil, false
		}
		braced, named, written := parts[2] != "", parts[3] != "", strings.TrimSpace(parts[2]+parts[4])
		if written == "" || path.IsAbs(written) || strings.Contains(written, "...") {
			return nil, false
		}
		t := term{pattern: written, negated: parts[1] != "", byName: named || !braced && written != "." && !strings.Contains(written, "/")}
		if !t.byName {
			t.pattern = path.Clean(written)
		}
		var err error
		t.glob, err = compileGlob(t.pattern)
		if err != nil {
			return nil, false
		}
		terms = append(terms, t)
	}
	return terms, len(terms) == 1 || !terms[0].negated
}

// wildcards are the characters of a pattern that do not stand for themselves.
const wildcards = `*?\`

// compileGlob follows Terragrunt, in which a/**/b also matches a/b, but only if it has no other wildcard.
func compileGlob(pattern string) (*glob.Pattern, error) {
	if before, after, found := strings.Cut(pattern, "/**/"); found && !strings.ContainsAny(before+after, wildcards) {
		pattern = before + "{/,/**/}" + after
	}
	return glob.Compile(pattern, '/')
}

// verdict is ordered so that min is "and", and max is "or".
type verdict int

const (
	no verdict = iota
	maybe
	yes
)

func verdictOf(matches bool) verdict {
	if matches {
		return yes
	}
	return no
}

func (v verdict) not() verdict { return yes - v }

// subject tells whether a term matches some folder, before any negation.
type subject func(term) verdict

func (f *Filter) folder(dir string) subject {
	name := path.Base(path.Join(machineOf(f.tree).Root, f.tree.Rooted(dir)))
	return func(t term) verdict {
		if t.byName {
			return verdictOf(t.glob.Match(name))
		}
		return verdictOf(t.glob.Match(dir))
	}
}

// anyBelow stands for the units of a stack file that cannot be listed yet.
func anyBelow(dir string) subject {
	prefix := strings.TrimPrefix(dir+"/", "./")
	return func(t term) verdict {
		wildcard := strings.IndexAny(t.pattern, wildcards)
		switch {
		case t.byName:
			return maybe
		case strings.HasSuffix(t.pattern, "**") && t.glob.Match(prefix):
			return yes
		case strings.HasPrefix(t.pattern, prefix), wildcard >= 0 && strings.HasPrefix(prefix, t.pattern[:wildcard]):
			return maybe
		}
		return no
	}
}

func (q query) matches(s subject) verdict {
	all := yes
	for _, t := range q.terms {
		v := s(t)
		if t.negated {
			v = v.not()
		}
		all = min(all, v)
	}
	return all
}

// runs also returns what speaks against it: a query, or the whole file if none of its queries selects the subject.
func (f *Filter) runs(s subject) (v verdict, against diag.Pos) {
	v, against = verdictOf(len(f.selects) == 0), diag.Pos{File: filtersFile}
	for _, q := range f.selects {
		v = max(v, q.matches(s))
	}
	for _, q := range f.rejects {
		if spared := q.matches(s).not(); spared != yes && spared <= v {
			v, against = spared, q.pos
		}
	}
	return v, against
}

// WhyLeftOut says why the unit or stack file in a folder does not run, or returns "". The units of a stack file run
// together, so it is an error to choose only some.
func (f *Filter) WhyLeftOut(dir string) (string, diag.List) {
	if len(f.rejects)+len(f.selects) == 0 {
		return "", nil
	}
	v, against := f.runs(f.folder(dir))
	switch {
	case v == no && against.Line > 0:
		return reasonFor(against), nil
	case path.Base(FileIn(f.tree, dir)) == filenames.TerragruntStack:
		return f.whyUnitsLeftOut(dir)
	case v == no:
		return reasonFor(against), nil
	}
	return "", nil
}

func (f *Filter) whyUnitsLeftOut(dir string) (string, diag.List) {
	s := bareSession(f.tree.From(dir))
	s.trail = &trail{}
	all, diags := s.layout(".")
	var units []subject
	for _, m := range all.members {
		units = append(units, f.folder(path.Join(dir, m.dir)))
	}
	if all.partial || diags.HasErrors() || len(units) == 0 {
		units = append(units, anyBelow(dir))
	}
	least, most, against := yes, no, diag.Pos{}
	for _, unit := range units {
		v, at := f.runs(unit)
		most = max(most, v)
		if v < least {
			least, against = v, at
		}
	}
	switch {
	case most == no:
		return reasonFor(against), nil
	case least == yes, diags.HasErrors() && !s.trail.outside: // running it reports the errors
		return "", nil
	}
	return "", diag.List{diag.Errorf("A filter may leave out only some units of a stack file",
		"Terrace runs the units of %s together. Give a path that takes in all of them or none. To leave out one, give it an exclude block.",
		FileIn(f.tree, dir)).At(against)}
}

func reasonFor(against diag.Pos) string {
	if against.Line == 0 {
		return "not selected by " + against.File
	}
	return "excluded at " + against.String()
}
