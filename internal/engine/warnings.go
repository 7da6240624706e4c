package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
)

// ForUsers drops the warnings that are about Terrace's own files, and merges those that differ only in their resource.
func ForUsers(all []Diagnostic) (kept []Diagnostic) {
	addresses := map[diag.Diagnostic][]string{}
	for _, d := range all {
		if d.Severity == diag.Error {
			kept = append(kept, d)
			continue
		}
		if d.isRedundantWarning() {
			continue
		}
		if _, seen := addresses[d.Diagnostic]; !seen {
			kept = append(kept, d)
		}
		addresses[d.Diagnostic] = append(addresses[d.Diagnostic], d.Address)
	}
	for i, d := range kept {
		if d.Severity != diag.Error {
			kept[i].Address = foldAddresses(addresses[d.Diagnostic])
		}
	}
	return kept
}

func foldAddresses(addresses []string) string {
	slices.Sort(addresses)
	addresses = slices.DeleteFunc(slices.Compact(addresses), func(address string) bool { return address == "" })
	if len(addresses) > 1 {
		return fmt.Sprintf("%s and %d more", addresses[0], len(addresses)-1)
	}
	return strings.Join(addresses, "")
}

// Tells reports whether a diagnostic is the engine's warning about a given failed check.
func (d Diagnostic) Tells(c change.FailedCheck) bool {
	address := addr.WithoutKeys(c.Address)
	name := address[strings.LastIndex(address, ".")+1:]
	inBlock := d.Context == fmt.Sprintf("check %q", name) || strings.HasPrefix(d.Context, "check."+name+".") // the second in JSON
	if d.Severity != diag.Warning || d.Context != "" && !inBlock {
		return false
	}
	return d.Detail == c.Message || d.Detail != "" && d.Address != "" && strings.Contains(c.Message, d.Detail)
}

// AboutChecks returns the warnings that a check block fails, or cannot be decided yet.
func AboutChecks(all []Diagnostic, failed []change.FailedCheck) []Diagnostic {
	return slices.DeleteFunc(slices.Clone(all), func(d Diagnostic) bool {
		return !d.isUndecidedCheck() && !slices.ContainsFunc(failed, d.Tells)
	})
}
