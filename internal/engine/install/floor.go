package install

import (
	"github.com/hashicorp/go-version"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

// lowest returns the oldest version of an engine that Terrace drives.
func lowest(name stack.EngineName) string {
	if name == stack.Tofu {
		return "1.6.0" // its first release
	}
	return "1.4.0" // the first with "workspace select -or-create"
}

// Supported reports whether a version is new enough for Terrace to drive.
func Supported(name stack.EngineName, v *version.Version) bool {
	return v.Core().GreaterThanOrEqual(version.Must(version.NewVersion(lowest(name))))
}

// TooOldError says that the engine which was found is older than any that Terrace drives.
type TooOldError struct{ error }

func (e TooOldError) Unwrap() error { return e.error }

func tooOld(b Binary, at diag.Pos) error {
	return TooOldError{diag.Errorf(b.Name.Title()+" "+b.Version+" is too old",
		"Terrace needs %s %s or later. Install one, or have it downloaded by setting a later version in the engine block of terrace.hcl.",
		b.Name.Title(), lowest(b.Name)).At(at)}
}
