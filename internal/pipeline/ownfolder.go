package pipeline

import (
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
)

// noteOwnFolder ties a plan to its folder if it holds that path, and says where the bare engine would give another.
func (s *planning) noteOwnFolder(plan *change.Plan, values unitValues) {
	folder := s.folder(s.t.name)
	addresses, reads := plan.Mentions(folder)
	if len(addresses) > 0 || reads || values.mentions(folder) {
		s.Plan.Folder = folder
	}
	if len(addresses) > 0 {
		s.Diagnostics = append(s.Diagnostics, diag.Warnf("The plan holds the path of Terrace's private copy",
			"In %s, an absolute path leads into the copy; with the bare engine it leads into your folder. "+
				"For the same value everywhere, use path.module without abspath() or path.cwd.", list(addresses)))
	}
}
