package runner

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/run"
)

// diagnostics returns a command's diagnostics, with positions in the user's own files and with secrets hidden.
func (s *Session) diagnostics(r engine.Result) diag.List {
	var list diag.List
	for _, d := range engine.ForUsers(r.Diagnostics) {
		if d.IsMissingRemoteState() {
			d.Detail += "\nCheck that the backend settings and the workspace name a state that exists. " +
				"If it is another stack's, apply that stack first, or run both with --recursive."
		}
		if host := s.Engine.Login.Host; host != "" && d.LacksHost() {
			d.Detail = strings.TrimSpace(d.Detail + "\nTo read a workspace of this server, set hostname = \"" + host + "\" in the block's config. " +
				"For another host, store its token as a secret of the stack's environment, such as " + engine.TokenVariable(addr.HostedDefault) + ".")
		}
		if d.Address != "" {
			d.Summary += " (" + d.Address + ")"
		}
		list = append(list, s.Folder.Locate(d.Diagnostic))
	}
	return s.Target.Hide.Diagnostics(list).Unique()
}

// withWarnings adds to a command's result the warnings of those before it, such as init.
func (s *Session) withWarnings(r engine.Result) engine.Result {
	r.Diagnostics = slices.Concat(s.warnings, r.Diagnostics)
	return r
}

// newDiagnostics returns an apply's diagnostics without the warnings that its plan already gave, perhaps for more instances.
func (s *Session) newDiagnostics(r engine.Result, u *run.Unit) diag.List {
	r.Diagnostics = slices.DeleteFunc(slices.Clone(r.Diagnostics), func(d engine.Diagnostic) bool {
		found := s.Folder.Locate(d.Diagnostic)
		return d.Severity == diag.Warning && slices.ContainsFunc(u.Diagnostics, func(known diag.Diagnostic) bool {
			same := known.Pos == found.Pos && known.Detail == found.Detail && strings.HasPrefix(known.Summary, found.Summary)
			return same && !slices.Contains(u.Plan.CheckWarnings, known)
		})
	})
	return s.diagnostics(r)
}

// placeChecks gives each failed check the position of the engine's warning about it, and hides its secrets.
func (s *Session) placeChecks(failed []change.FailedCheck, r engine.Result) (placed []change.FailedCheck) {
	for _, c := range failed {
		var warning diag.Diagnostic
		if i := slices.IndexFunc(r.Diagnostics, func(d engine.Diagnostic) bool { return d.Tells(c) }); i >= 0 {
			warning = r.Diagnostics[i].Diagnostic
		}
		placed = append(placed, change.FailedCheck{Address: s.Target.Hide.String(c.Address), Message: s.Target.Hide.String(c.Message), Pos: s.Folder.Locate(warning).Pos})
	}
	return placed
}

// WithoutPlaces returns a command's errors without their positions, for a command that ran on generated files.
func WithoutPlaces(r engine.Result) diag.List {
	var list diag.List
	for _, d := range r.Diagnostics {
		list = append(list, d.At(diag.Pos{}))
	}
	return list.Only(diag.Error)
}
