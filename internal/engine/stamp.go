package engine

import (
	"os"
)

// StampName is the one file that Terrace keeps among the engine's installed modules. It says what they were installed for.
const StampName = "terrace.stamp.json"

const stampFile = ".terraform/modules/" + StampName

// hideStamp removes the stamp file until restore is called, so that a module which lists its own folder does not see
// it. If the stamp is lost the modules are only installed again, so errors are ignored.
func (s *Session) hideStamp() (restore func()) {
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
