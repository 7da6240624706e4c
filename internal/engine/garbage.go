package engine

import (
	"slices"

	"github.com/terrace/terrace/internal/engine/keeper"
)

// collectLessOften saves a short command a quarter of its time, unless the user has set GOGC.
func (s *Session) collectLessOften(c *keeper.Command) {
	if Variables(c.Env)["GOGC"] == "" && s.mayCollectLess(c) {
		c.Env = append(slices.Clone(c.Env), "GOGC=400")
	}
}

// mayCollectLess reports whether a command loads no provider's whole schema, so that its heap is small, and runs no
// provisioner, which would inherit the setting.
func (s *Session) mayCollectLess(c *keeper.Command) bool {
	switch {
	case s.applying.LocalExec:
		return false
	case c.Host != nil || c.Args[0] == "get" || callsNoProvider(c.Args):
		return true
	}
	return s.BuiltInOnly && slices.Contains([]string{"plan", "show", "apply", "validate"}, c.Args[0])
}
