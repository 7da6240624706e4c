package workdir

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/engine/provideraddr"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
)

// Requiring returns a module that only requires providers: a stack's, and those of its modules.
// Constraints are joined as they are for a unit, so that the version locked is one that each unit can use.
func Requiring(declared []stack.Provider, modules []*stack.Module) []byte {
	required := map[string]stack.Provider{}
	add := func(source, constraint string) {
		p, known := required[provideraddr.Key(source)]
		if !known {
			p.Source = source
		}
		if !slices.Contains(strings.Split(p.Version, ", "), constraint) {
			p.Version = bothVersions(p.Version, constraint)
		}
		required[provideraddr.Key(source)] = p
	}
	for _, p := range declared {
		add(p.Source, p.Version)
	}
	for _, m := range modules {
		for _, name := range slices.Sorted(maps.Keys(m.RequiredProviders)) {
			// A name that resources only imply stands for whichever provider the stack passes.
			own := m.RequiredProviders[name]
			passed := slices.ContainsFunc(declared, func(p stack.Provider) bool { return p.Name == name })
			if name != "terraform" && own.Source != "" && (own.Declared || !passed) {
				add(own.Source, own.Version)
			}
		}
	}
	out := []byte("terraform {\n  required_providers {\n")
	for i, key := range slices.Sorted(maps.Keys(required)) {
		out = fmt.Appendf(out, "    provider%d = { source = %s", i, quote(required[key].Source))
		if constraint := required[key].Version; constraint != "" {
			out = fmt.Appendf(out, ", version = %s", quote(constraint))
		}
		out = append(out, " }\n"...)
	}
	return append(out, "  }\n}\n"...)
}

// Pin is an entry of a lock file.
type Pin struct {
	Source  string `json:"source"`
	Version string `json:"version"`
	text    []byte
}

func pinsIn(lock []byte) []Pin {
	file, _ := module.Parse(lockName, lock) // the engine reports any syntax error
	if file == nil {
		return nil
	}
	body, _ := file.Body.(*hclsyntax.Body)
	var pins []Pin
	for _, b := range body.Blocks {
		if attr := b.Body.Attributes["version"]; b.Type == "provider" && len(b.Labels) == 1 && attr != nil {
			if v, diags := attr.Expr.Value(nil); !diags.HasErrors() && v.Type() == cty.String {
				pins = append(pins, Pin{b.Labels[0], v.AsString(), b.Range().SliceBytes(lock)})
			}
		}
	}
	return pins
}

const ownHeader = "# Written by \"terrace providers lock\". It pins providers on OpenTofu and Terraform alike.\n"

// IsOwnLock reports whether Terrace, not an engine, made a lock file.
func IsOwnLock(lock []byte) bool {
	return string(headerOf(lock)) == ownHeader && bytes.HasPrefix(lock, []byte("#"))
}

// headerOf returns the comment that a lock file starts with, or else Terrace's own.
func headerOf(lock []byte) (header []byte) {
	for line := range bytes.Lines(lock) {
		if !bytes.HasPrefix(line, []byte("#")) {
			break
		}
		header = fmt.Appendf(header, "%s\n", bytes.TrimRight(line, "\r\n"))
	}
	if header == nil {
		return []byte(ownHeader)
	}
	return header
}

// MergeLocks returns the lock file that an engine wrote, and its pins. To it are added the other engine's
// entries from the file before, hashes and all, where they pin the same version. The header of that file stays.
func MergeLocks(before, written []byte) ([]byte, []Pin) {
	pins := pinsIn(written)
	all := slices.Clone(pins)
	for _, old := range pinsIn(before) {
		agrees := slices.ContainsFunc(pins, func(p Pin) bool { return sameSource(p.Source, old.Source) && p.Version == old.Version })
		if agrees && !slices.ContainsFunc(pins, func(p Pin) bool { return p.Source == old.Source }) {
			all = append(all, old)
		}
	}
	slices.SortFunc(all, func(a, b Pin) int { return strings.Compare(a.Source, b.Source) })
	out := headerOf(before)
	for _, p := range all {
		out = fmt.Appendf(out, "\n%s\n", strings.ReplaceAll(string(p.text), "\r\n", "\n"))
	}
	return out, pins
}
