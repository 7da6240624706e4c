package check

import (
	"slices"

	"github.com/terrace/terrace/internal/addr"
)

// Overlap reports whether two addresses can name the same instance.
// A missing key stands for every key, since a source scan cannot always expand count and for_each.
func Overlap(a, b string) bool {
	return a == b || slices.EqualFunc(addr.Steps(a), addr.Steps(b), func(x, y addr.Step) bool {
		return x.Name == y.Name && (x.Key == y.Key || x.Key == "" || y.Key == "")
	})
}
