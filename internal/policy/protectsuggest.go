package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
)

// nearest returns the address that a pattern most likely meant: one with a similar spelling, or else one of the same
// resource type, or else "".
func nearest(p addr.Pattern, addresses []string) string {
	var forms []string
	for _, address := range addresses {
		blocks := blocksOf(address)
		for i := range blocks {
			forms = append(forms, strings.Join(blocks[i:], "."))
		}
	}
	blocks := blocksOf(string(p))
	if len(blocks) == 0 {
		return ""
	}
	last := blocks[len(blocks)-1]
	kind, name, _ := strings.Cut(last, ".")
	slices.Sort(forms)
	i := slices.IndexFunc(forms, func(form string) bool {
		other, _, _ := strings.Cut(form, ".")
		return other == kind || name == "*" && diag.Nearest(kind, []string{other}) != ""
	})
	near := cmp.Or(diag.Nearest(string(p), forms), diag.Nearest(last, forms))
	if near == "" && i >= 0 {
		return forms[i]
	}
	return near
}

// blocksOf splits module.a.aws_vpc.b into module.a and aws_vpc.b.
func blocksOf(address string) (blocks []string) {
	for pair := range slices.Chunk(addr.Steps(address), 2) {
		var names []string
		for _, step := range pair {
			names = append(names, step.Name+step.Key)
		}
		blocks = append(blocks, strings.Join(names, "."))
	}
	return blocks
}
