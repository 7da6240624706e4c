package config

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

func (c *Config) decodePolicy(s *section) {
	c.Policy = stack.Policy{Paths: []string{s.path(Item{source.PolicyFolder, s.pos})}, Pos: s.pos}
	if paths := s.paths("paths"); paths != nil {
		c.Policy = stack.Policy{Paths: texts(paths), Pos: s.at("paths")}
	}
}

// findPolicies adds the policy folders that apply without being listed, from the stack's folder upwards. A policy block ends
// the search: it decides for its own folder and for all above it.
func (c *Config) findPolicies(tree *source.Tree, layers []layer) {
	for dir := "."; tree.Resolve(dir) != ""; dir = path.Join(dir, "..") {
		i := slices.IndexFunc(layers, func(l layer) bool { return l.dir == dir })
		if i >= 0 && layers[i].has("policy") {
			return
		}
		_, hasSettings := tree.File(path.Join(dir, FileName))
		ofAnotherStack := hasSettings && i < 0
		folder := path.Join(dir, source.PolicyFolder)
		named := slices.ContainsFunc(c.Policy.Paths, func(p string) bool { return tree.Resolve(p) == tree.Resolve(folder) })
		if !ofAnotherStack && !named && holdsPolicies(tree, folder) {
			c.Policy.Paths = append(c.Policy.Paths, folder)
		}
		if i >= 0 && layers[i].root {
			return
		}
	}
}

// aboutChecks distinguishes policies from an application's own Rego. When unsure it matches, since loading a file that is
// not a policy gives a clear error.
var aboutChecks = regexp.MustCompile(`(?im)^\s*(package\s+main\b|den|warn|viol)|resource_changes|planned_values|terraform|tfplan|input\.plan\b`)

// aboutQueries distinguishes the list of a policy set from other files with its name, such as Vault's policies.
var aboutQueries = regexp.MustCompile(`(?s)\bpolicy\b.*\b(query|enforcement_level)"?\s*[=:]`)

func holdsPolicies(tree *source.Tree, folder string) bool {
	return slices.ContainsFunc(tree.Walk(folder), func(name string) bool {
		sign := aboutChecks
		switch base := path.Base(name); {
		case base == filenames.PolicySet || base == filenames.PolicySetJSON:
			sign = aboutQueries
		case path.Ext(name) != ".rego":
			return false
		}
		text, err := tree.ReadText(name)
		return err != nil || !strings.HasSuffix(name, "_test.rego") && sign.Match(text)
	})
}
