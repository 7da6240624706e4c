package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/diag"
)

// Entry is a block or a setting of terrace.hcl, as the manual describes it.
type Entry struct {
	Path    string // such as backend.ensure.sku
	Block   bool
	Labeled bool
	Type    string // of a setting
	Default string
	Meaning string
}

// outline collects what the decoder asks a body for.
type outline struct {
	entries *[]Entry
	prefix  string
}

// setting notes a key, or gives the one that was just noted its type.
func (o *outline) setting(key, kind string) {
	if o == nil {
		return
	}
	if last := len(*o.entries) - 1; last >= 0 && (*o.entries)[last].Path == o.prefix+key {
		(*o.entries)[last].Type = kind
		return
	}
	*o.entries = append(*o.entries, Entry{Path: o.prefix + key, Type: kind})
}

// block notes a block, and decodes an empty one to learn what it takes.
func (o *outline) block(kind string, labels int, decode func([]string, *section)) {
	if o == nil {
		return
	}
	*o.entries = append(*o.entries, Entry{Path: o.prefix + kind, Block: true, Labeled: labels > 0})
	decode(slices.Repeat([]string{"name"}, labels), outlined(o.entries, o.prefix+kind+"."))
}

func outlined(entries *[]Entry, prefix string) *section {
	return &section{body: &hclsyntax.Body{}, diags: &diag.List{}, outline: &outline{entries, prefix}}
}

// Reference lists every block and setting that the decoder accepts, in its order. It fails unless descriptions has exactly
// those.
func Reference() ([]Entry, error) {
	var entries []Entry
	top := outlined(&entries, "")
	(&Config{audiences: map[string][]string{}}).decode(top)
	(&layer{}).decode(top)

	// A deployment's approval block is the top-level one again.
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return strings.HasPrefix(e.Path, "deployment.approval.") })
	var problems []error
	described := descriptions()
	for i, e := range entries {
		d, ok := described[e.Path]
		if !ok {
			problems = append(problems, fmt.Errorf("%s has no entry in config.descriptions", e.Path))
		}
		entries[i].Default, entries[i].Meaning = d.byDefault, d.meaning
		delete(described, e.Path)
	}
	for _, path := range slices.Sorted(maps.Keys(described)) {
		problems = append(problems, fmt.Errorf("config.descriptions has %s, which the decoder does not take", path))
	}
	return entries, errors.Join(problems...)
}
