package pipeline

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/run"
)

// withWarnings adds to a command's result the warnings of those before it, such as init.
func (s *session) withWarnings(r engine.Result) engine.Result {
	r.Diagnostics = slices.Concat(s.warnings, r.Diagnostics)
	return r
}

// newDiagnostics returns an apply's, without the warnings that its plan has given, perhaps for more instances.
func (s *session) newDiagnostics(r engine.Result, u *run.Unit) diag.List {
	r.Diagnostics = slices.DeleteFunc(slices.Clone(r.Diagnostics), func(d engine.Diagnostic) bool {
		found := s.dir.Locate(d.Diagnostic)
		return d.Severity == diag.Warning && slices.ContainsFunc(u.Diagnostics, func(known diag.Diagnostic) bool {
			same := known.Pos == found.Pos && known.Detail == found.Detail && strings.HasPrefix(known.Summary, found.Summary)
			return same && !slices.Contains(u.Plan.CheckWarnings, known)
		})
	})
	return s.diagnostics(r)
}

// placeChecks gives failed checks the places of the engine's warnings about them, and hides their secrets.
func (s *session) placeChecks(failed []change.FailedCheck, r engine.Result) (placed []change.FailedCheck) {
	for _, c := range failed {
		var warning diag.Diagnostic
		if i := slices.IndexFunc(r.Diagnostics, func(d engine.Diagnostic) bool { return d.Tells(c) }); i >= 0 {
			warning = r.Diagnostics[i].Diagnostic
		}
		placed = append(placed, change.FailedCheck{Address: s.t.hide.String(c.Address), Message: s.t.hide.String(c.Message), Pos: s.dir.Locate(warning).Pos})
	}
	return placed
}
