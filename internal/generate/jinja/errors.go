package jinja

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/diag"
)

// The library reports an error as a chain of texts, from the outermost tag inwards.
var (
	lineMark      = regexp.MustCompile(`at line (\d+): |\(Line: (\d+) Col: \d+, near "(?s:(.*?))"\)`)
	undefinedName = regexp.MustCompile(`Unable to evaluate name "([^"]*)"`)
	undefinedKey  = regexp.MustCompile(`(?:attribute|item) '+([^']*)'+ not found`)
	noise         = regexp.MustCompile(`^(?s:.*)(?:ControlStructure\([^)]*\): |controlStructure "\w+": |at line \d+: |map\[.*?\][})]: |failed to (?:resolve filename|reader template '[^']*'|parse template ''): |unable to execute template: )`)
)

const maxCause = 300

func (l *loader) explain(err error, name string, values map[string]any) diag.Diagnostic {
	text, pos := err.Error(), diag.Pos{File: name}
	for _, start := range l.starts { // a syntax error quotes the whole file
		if quoted := "'" + l.texts[start.File] + "'"; strings.Contains(text, quoted) {
			text, pos = text[strings.LastIndex(text, quoted)+len(quoted)+len(": "):], diag.Pos{File: start.File}
		}
	}
	cause := text
	for _, m := range lineMark.FindAllStringSubmatchIndex(text, -1) {
		digits := m[2:4]
		cause = text[m[1]:]
		if m[2] < 0 {
			digits, cause = m[4:6], strings.TrimSpace(text[:m[0]])
			if near, _, _ := strings.Cut(text[m[6]:m[7]], "\n"); near != "" {
				cause += ", near " + strconv.Quote(near)
			}
		}
		if line, _ := strconv.Atoi(text[digits[0]:digits[1]]); line > 0 {
			pos = l.place(line)
		}
	}
	const optional = "If it is optional, use the default filter or \"is defined\"."
	if m := undefinedName.FindStringSubmatch(cause); m != nil {
		return diag.Errorf("Undefined name in template", "%q is not in the inventory or set by the template.%s %s",
			m[1], diag.Suggest(m[1], slices.Collect(maps.Keys(values))), optional).At(pos)
	}
	if m := undefinedKey.FindStringSubmatch(cause); m != nil {
		return diag.Errorf("Undefined name in template", "The value has no field or item %q. %s", m[1], optional).At(pos)
	}
	if strings.Contains(l.texts[pos.File], "\u00a0") {
		cause = strings.TrimSuffix(cause, ".") + ". The file has a no-break space, which a tag does not take for a space"
	}
	runes := []rune(noise.ReplaceAllString(cause, ""))
	return diag.Errorf("Invalid template", "%s.", strings.TrimSuffix(string(runes[max(len(runes)-maxCause, 0):]), ".")).At(pos)
}
