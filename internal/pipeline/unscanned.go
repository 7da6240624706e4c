package pipeline

import (
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

// unscanned holds a deployment that Checkov should have looked at, but was not there to. A destroy is never scanned.
func (j judge) unscanned(d *run.Deployment) []string {
	if d.Scan.Status != run.Skipped || d.Mode == stack.Destroy || !j.moduleChecks().strictest(j.dep).Checkov.Enable {
		return nil
	}
	return []string{"Checkov is not installed, so nothing was scanned; install it, or set enable = false in the checkov block of terrace.hcl"}
}
