package providerstore

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apparentlymart/go-versions/versions"
	"github.com/apparentlymart/go-versions/versions/constraints"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/engine/provideraddr"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
)

// Entry is one provider's block in a lock file.
type Entry struct {
	Address     string   `hcl:"address,label"`
	Version     string   `hcl:"version"`
	Constraints string   `hcl:"constraints,optional"`
	Hashes      []string `hcl:"hashes,optional"`
}

// Lock is a lock file, by address.
type Lock map[string]Entry

// ParseLock reads a lock file. It returns an error for anything that it does not fully understand, and the caller then
// leaves the file to the engine.
func ParseLock(text []byte) (Lock, error) {
	file, diags := module.Parse(".terraform.lock.hcl", text)
	if file == nil {
		return nil, diags
	}
	var content struct {
		Entries []Entry `hcl:"provider,block"`
	}
	if diags := gohcl.DecodeBody(file.Body, nil, &content); diags.HasErrors() {
		return nil, diags
	}
	lock := Lock{}
	for _, e := range content.Entries {
		_, twice := lock[e.Address]
		if twice || !e.valid() {
			return nil, fmt.Errorf("the lock file's entry for %q is not valid", e.Address)
		}
		lock[e.Address] = e
	}
	return lock, nil
}

// valid also makes the address and version safe to use in a path.
func (e Entry) valid() bool {
	address, isAddress := provideraddr.ParseFull(e.Address)
	version, badVersion := versions.ParseVersion(e.Version)
	return isAddress && address.String() == e.Address &&
		badVersion == nil && version.String() == e.Version && !strings.ContainsAny(e.Version, `/\`) &&
		!slices.ContainsFunc(e.Hashes, func(h string) bool { return strings.Index(h, ":") < 1 })
}

// File returns the lock file that an engine's init would leave in place of before, or nil if it would be empty.
// It is the same to the byte, since a module may hash or pack it.
func (l Lock) File(engine stack.EngineName, before []byte) []byte {
	if was, err := ParseLock(before); err == nil && maps.EqualFunc(was, l, Entry.pinsSameAs) {
		return before
	}
	if len(l) == 0 {
		return nil
	}
	text := fmt.Appendf(nil, "# This file is maintained automatically by \"%s init\".\n# Manual edits may be lost in future updates.\n", engine)
	quote := func(s string) []byte { return hclwrite.TokensForValue(cty.StringVal(s)).Bytes() }
	for _, address := range slices.Sorted(maps.Keys(l)) {
		e := l[address]
		text = fmt.Appendf(text, "\nprovider %s {\nversion = %s\n", quote(address), quote(e.Version))
		if e.Constraints != "" {
			text = fmt.Appendf(text, "constraints = %s\n", quote(e.Constraints))
		}
		if len(e.Hashes) > 0 {
			text = append(text, "hashes = [\n"...)
			for _, h := range e.sortedHashes() {
				text = fmt.Appendf(text, "%s,\n", quote(h))
			}
			text = append(text, "]\n"...)
		}
		text = append(text, "}\n"...)
	}
	return hclwrite.Format(text)
}

func (e Entry) sortedHashes() []string { return slices.Compact(slices.Sorted(slices.Values(e.Hashes))) }

// pinsSameAs compares version and hashes. It ignores constraints, since the engine does not rewrite a lock file for
// those alone.
func (e Entry) pinsSameAs(other Entry) bool {
	return e.Version == other.Version && slices.Equal(e.sortedHashes(), other.sortedHashes())
}

// meets reports whether the entry's version is one that all the constraints allow.
func (e Entry) meets(wanted []string) bool {
	var all constraints.IntersectionSpec
	for _, text := range wanted {
		spec, err := constraints.ParseRubyStyleMulti(text)
		if err != nil {
			return false
		}
		all = append(all, spec...)
	}
	version, err := versions.ParseVersion(e.Version)
	return err == nil && versions.MeetingConstraints(all).Has(version)
}
