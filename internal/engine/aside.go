package engine

import (
	"os"

	"github.com/terrace/terrace/internal/engine/workdir"
)

// setStampAside takes Terrace's note on the installed modules out of the module's sight, until restore.
// Without the note the modules are only installed again, so nothing here is an error.
func (s *Session) setStampAside() (restore func()) {
	dir, err := os.OpenRoot(s.Dir)
	if err != nil {
		return func() {}
	}
	stamp, err := dir.ReadFile(workdir.StampFile)
	if err == nil {
		err = dir.Remove(workdir.StampFile)
	}
	return func() {
		if err == nil {
			_ = dir.WriteFile(workdir.StampFile, stamp, 0o644)
		}
		_ = dir.Close()
	}
}
