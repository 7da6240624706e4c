// Package diag describes problems for the user: the file and line, the cause, and what to do.
// Diagnostics are values that accumulate; a List is also an error.
package diag

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
)

// Severity says whether a diagnostic stops the work.
type Severity string

// The severities, spelled as in the engine's JSON.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Pos is a place in the user's files. File is relative to the stack's folder; the zero Pos is no place.
type Pos struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

// PosOf returns where a range starts.
func PosOf(r hcl.Range) Pos { return Pos{File: r.Filename, Line: r.Start.Line} }

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Diagnostic is one problem. Summary names it in a line; Detail gives the cause and the remedy.
type Diagnostic struct {
	Severity Severity `json:"severity"`
	Summary  string   `json:"summary"`
	Detail   string   `json:"detail"`
	Pos
	// Code is set where Terrace itself acts on this kind of problem. It is neither shown nor stored.
	Code Code `json:"-"`
}

// Code identifies a kind of problem, so that no decision depends on the wording of a message.
// The package that acts on a code declares it.
type Code string

// WithCode returns the diagnostic with a code.
func (d Diagnostic) WithCode(code Code) Diagnostic {
	d.Code = code
	return d
}

// Errorf makes an error whose detail is formatted.
func Errorf(summary, detail string, args ...any) Diagnostic {
	return Diagnostic{Severity: Error, Summary: summary, Detail: fmt.Sprintf(detail, args...)}
}

// Warnf makes a warning whose detail is formatted.
func Warnf(summary, detail string, args ...any) Diagnostic {
	return Diagnostic{Severity: Warning, Summary: summary, Detail: fmt.Sprintf(detail, args...)}
}

// At returns the diagnostic placed at p.
func (d Diagnostic) At(p Pos) Diagnostic {
	d.Pos = p
	return d
}

func (d Diagnostic) Error() string {
	parts := []string{d.Pos.String(), d.Summary, d.Detail}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": ")
}

// List is a set of diagnostics in the order found. Return it as an error only through Err.
type List []Diagnostic

func (l List) Error() string {
	lines := make([]string, len(l))
	for i, d := range l {
		lines[i] = d.Error()
	}
	return strings.Join(lines, "\n")
}

// HasErrors reports whether anything in the list stops the work.
func (l List) HasErrors() bool {
	return slices.ContainsFunc(l, func(d Diagnostic) bool { return d.Severity == Error })
}

// Err returns the whole list if it has errors, else nil.
func (l List) Err() error {
	if l.HasErrors() {
		return l
	}
	return nil
}

// Only returns the diagnostics of one severity.
func (l List) Only(s Severity) List {
	return slices.DeleteFunc(slices.Clone(l), func(d Diagnostic) bool { return d.Severity != s })
}

// Unique drops repeats, for example when several deployments have the same error.
func (l List) Unique() List {
	var out List
	seen := map[Diagnostic]bool{}
	for _, d := range l {
		key := d.WithCode("") // a copy that was stored has lost its code
		if !seen[key] {
			seen[key] = true
			out = append(out, d)
		}
	}
	return out
}

// From turns any error into diagnostics; nil gives none.
func From(err error) List {
	var (
		list List
		one  Diagnostic
	)
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, e := range joined.Unwrap() {
			list = append(list, From(e)...)
		}
		return list
	}
	switch {
	case err == nil:
		return nil
	case errors.As(err, &list):
		return list
	case errors.As(err, &one):
		return List{one}
	}
	summary, detail, _ := strings.Cut(err.Error(), "\n")
	return List{{Severity: Error, Summary: summary, Detail: strings.TrimSpace(detail)}}
}

// FromHCL converts the HCL library's diagnostics.
func FromHCL(diags hcl.Diagnostics) List {
	var out List
	for _, d := range diags {
		c := Diagnostic{Severity: Error, Summary: d.Summary, Detail: d.Detail}
		if d.Severity == hcl.DiagWarning {
			c.Severity = Warning
		}
		if d.Subject != nil {
			c.Pos = PosOf(*d.Subject)
		}
		out = append(out, c)
	}
	return out
}

// Suggest returns ` Did you mean "x"?` for the known name nearest to name, or "" if none is near.
func Suggest(name string, known []string) string {
	best := Nearest(name, known)
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" Did you mean %q?", best)
}

// Nearest returns the known name that name is most likely a typo of, or "".
func Nearest(name string, known []string) string {
	best, distance := "", min(max(len(name)/3, 1)+1, 3)+1
	for _, k := range slices.Sorted(slices.Values(known)) {
		if d := levenshtein.Distance(name, k, nil); d < distance && d < len(name) {
			best, distance = k, d
		}
	}
	return best
}
