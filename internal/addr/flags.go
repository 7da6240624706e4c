package addr

import (
	"fmt"

	"github.com/terrace/terrace/internal/diag"
)

// Flags returns the options that select a unit on the command line.
func Flags(u Unit) string {
	if u.Component == Main || u.Component == "" {
		return "-d " + u.Deployment
	}
	return fmt.Sprintf("-d %s -c %s", u.Deployment, diag.ShellWord(string(u.Component)))
}
