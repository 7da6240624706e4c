package engine

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
)

// LacksChecksum reports whether init failed on a provider that matches no hash in the lock file.
// The engines say that only in prose, so it decides nothing: it only adds a remedy to the error.
func LacksChecksum(diags diag.List) bool {
	return slices.ContainsFunc(diags, func(d diag.Diagnostic) bool {
		return strings.Contains(strings.Join(strings.Fields(d.Detail), " "), "match any of the checksums")
	})
}
