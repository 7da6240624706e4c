package diag

import "strings"

// Names lists names for a message.
func Names(names []string) string {
	if len(names) == 0 {
		return "(none)"
	}
	return strings.Join(names, ", ")
}
