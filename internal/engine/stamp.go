package engine

import (
	"os"
)

// StampName is the one file that Terrace keeps among the engine's installed modules. It says what they were installed for.
const StampName = "terrace.stamp.json"

const stampFile = ".terraform/modules/" + StampName

// setStampAside takes Terrace's note on the installed modules out of the module's sight, until restore.
// Without the note the modules are only installed again, so nothing here is an error.
func (s *Session) setStampAside() (restore func()) {
	dir, err := os.OpenRoot(s.Dir)
	if err != nil {
		return func() {}
	}
	stamp, err := dir.ReadFile(stampFile)
	if err == nil {
		err = dir.Remove(stampFile)
	}
	return func() {
		if err == nil {
			_ = dir.WriteFile(stampFile, stamp, 0o644)
		}
		_ = dir.Close()
	}
}
