package pipeline

import (
	"os/exec"
	"path/filepath"

	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/stack"
)

// ifOnPath returns the engine's name if it is on PATH, and otherwise "".
func (p *Pipeline) ifOnPath(name stack.EngineName) stack.EngineName {
	for _, dir := range filepath.SplitList(engine.Variables(p.Env)["PATH"]) {
		if _, err := exec.LookPath(filepath.Join(dir, string(name))); err == nil && filepath.IsAbs(dir) {
			return name
		}
	}
	return ""
}
