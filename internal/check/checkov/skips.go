package checkov

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

// WrittenSkips lists the skip comments of the module in dir and of the local modules that it calls.
func WrittenSkips(tree *source.Tree, dir string) ([]change.Skip, error) {
	mods, err := readModules(tree, dir)
	if err != nil {
		return nil, err
	}
	return mods.writtenSkips()
}

// maxCalls ends a walk through module calls that multiply at each level.
const maxCalls = 100_000

func (ms *modules) writtenSkips() ([]change.Skip, error) {
	type call struct {
		prefix string
		module *module
	}
	var skips []change.Skip
	calls := []call{{"", ms.root}}
	for i := 0; i < len(calls); i++ {
		if len(calls) > maxCalls {
			return nil, diag.Errorf("Too many module calls", "There are more than %d, counting those of each module that is called. Split the stack.", maxCalls)
		}
		for _, b := range calls[i].module.blocks {
			address := calls[i].prefix + b.address
			for id, reason := range b.skips {
				skips = append(skips, change.Skip{ID: id, Resource: address, Reason: reason, Pos: b.pos})
			}
			if b.callee != nil {
				calls = append(calls, call{address + ".", b.callee})
			}
		}
	}
	return sortedSkips(skips), nil
}

func sortedSkips(skips []change.Skip) []change.Skip {
	order := func(a, b change.Skip) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.ID, b.ID))
	}
	slices.SortStableFunc(skips, order)
	return slices.CompactFunc(skips, func(a, b change.Skip) bool { return order(a, b) == 0 })
}

// hideCallSkips keeps Checkov from seeing the skips on module calls. It would report all that they cover as skipped,
// and Terrace needs the real results to see when a skip starts to hide a finding. No byte changes its position.
func hideCallSkips(f *file) []byte {
	lines := strings.Split(string(f.text), "\n")
	for _, b := range f.blocks {
		for n := b.pos.Line + 1; b.kind == "module" && n < b.endLine; n++ {
			if skipComment.MatchString(lines[n-1]) {
				lines[n-1] = strings.ReplaceAll(lines[n-1], ":skip=", ":seen=")
			}
		}
	}
	return []byte(strings.Join(lines, "\n"))
}

// Exemptions lists all that the settings, .checkov.yaml files and baselines leave out.
func (c *Config) Exemptions() []change.Exemption {
	var all []change.Exemption
	for _, l := range c.layers {
		add := func(kind change.ExemptionKind, value, resource string) {
			all = append(all, change.Exemption{Kind: kind, Value: value, Resource: resource, Dir: l.Dir})
		}
		for _, id := range l.Skip {
			add(change.SkippedCheck, id, "")
		}
		for _, pattern := range l.SkipPaths {
			add(change.SkippedPath, pattern, "")
		}
		if len(l.Only) > 0 {
			add(change.OnlyChecks, strings.Join(l.Only, ","), "")
		}
		for _, id := range slices.Sorted(maps.Keys(l.Baseline)) {
			for _, resource := range l.Baseline[id] {
				add(change.Baselined, id, resource)
			}
		}
	}
	return all
}
