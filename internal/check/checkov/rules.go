package checkov

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/check"
	"github.com/terrace/terrace/internal/diag"
)

// result is a record with its Terraform address.
type result struct {
	record
	address string
	pos     diag.Pos // if zero, the address decides
}

// rules is the configuration that holds for one module.
type rules struct {
	level  change.Level
	layers []*layer
}

func (r rules) skipsFile(name string) bool {
	return slices.ContainsFunc(r.layers, func(l *layer) bool {
		return slices.ContainsFunc(l.SkipPaths, func(pattern string) bool { return l.matchesPath(pattern, name) })
	})
}

// toChecks turns results into checks, without those that the configuration excludes.
func (r rules) toChecks(mods *modules, results []result) change.Checks {
	quiet := slices.ContainsFunc(r.layers, func(l *layer) bool { return l.quiet })
	var out change.Checks
	var skips []change.Skip
	for _, res := range results {
		if res.verdict == passed && quiet {
			continue
		}
		f := change.Finding{Source: change.Checkov, ID: res.ID, Message: res.Name, Resource: res.address, Pos: res.pos}
		reason, skip := "", res.verdict == skipped
		commented := change.Skip{ID: res.ID, Resource: addr.WithoutKeys(res.address), Reason: res.Result.Reason, Pos: res.pos}
		for _, b := range mods.trail(res.address) {
			if why, ok := b.skips[res.ID]; ok {
				reason, skip = why, true
				commented.Reason, commented.Pos = why, b.pos
			}
			f.Pos = cmp.Or(res.pos, b.pos)
		}
		switch {
		case r.skipsFile(f.File) || slices.ContainsFunc(r.layers, func(l *layer) bool { return l.excludes(f) }):
		case skip:
			f.Message += " (skipped: " + cmp.Or(reason, "no reason given") + ")"
			out.Skipped = append(out.Skipped, f)
			if res.verdict != passed {
				skips = append(skips, commented)
			}
		case res.verdict == passed:
			out.Passed = append(out.Passed, f)
		case !slices.ContainsFunc(r.layers, func(l *layer) bool { return l.Baseline.accepts(res) }):
			f.Level = r.level
			out.Findings = append(out.Findings, f)
		}
	}
	out = check.Merge(out, change.Checks{})
	out.Skips = sortedSkips(skips)
	return out
}

// excludes applies check and skip-check. An entry may use * and, in skip-check, end in :PATH.
func (l *layer) excludes(f change.Finding) bool {
	names := func(entry string) bool {
		id, where, narrowed := strings.Cut(entry, ":")
		ok, _ := path.Match(id, f.ID)
		return ok && (!narrowed || l.matchesPath(where, f.File))
	}
	return slices.ContainsFunc(l.Skip, names) || len(l.Only) > 0 && !slices.ContainsFunc(l.Only, names)
}

// matchesPath takes the pattern as text or as a regular expression, as `checkov -d .` in the layer's folder would.
func (l *layer) matchesPath(pattern, name string) bool {
	if name == "" {
		return false
	}
	if rel, err := filepath.Rel(l.Dir, name); err == nil {
		name = filepath.ToSlash(rel)
	}
	if strings.Contains("./"+name, pattern) {
		return true
	}
	re, err := regexp.Compile(pattern)
	return err == nil && (re.MatchString(name) || re.MatchString("./"+name))
}
