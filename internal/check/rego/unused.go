package rego

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/terrace/terrace/internal/diag"
)

// checkRules reports the rules that cannot fire: those that nothing evaluates, and those that look for what no plan has.
// parsed has the modules as written, before the compiler renamed their variables.
func checkRules(compiler *ast.Compiler, data document, parsed map[string]*ast.Module) diag.List {
	deciding := allDecidingRules(compiler)
	rules, packages := usedBy(compiler, deciding)
	var diags diag.List
	for _, file := range slices.Sorted(maps.Keys(parsed)) {
		m := parsed[file]
		for _, def := range m.Rules {
			if !rules[pathOf(m, def)] {
				diags = append(diags, unusedRule(m, def, packages[m.Package.Path.String()])...)
			}
		}
	}
	return append(diags, checkReads(compiler, data, newPlanFormat(), deciding)...)
}

func pathOf(m *ast.Module, def *ast.Rule) string { return m.Package.Path.String() + "." + nameOf(def) }

// rulesAt returns the definitions that a reference may lead to.
func rulesAt(compiler *ast.Compiler, ref ast.Ref) []*ast.Rule {
	return compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{})
}

// packageUse is how much of a package the deciding rules reach.
type packageUse int

const (
	notUsed packageUse = iota
	helpersUsed
	decisionsUsed
)

// usedBy returns the paths of the rules and packages that evaluating some definitions can reach.
func usedBy(compiler *ast.Compiler, from []*ast.Rule) (rules map[string]bool, packages map[string]packageUse) {
	rules, packages = map[string]bool{}, map[string]packageUse{}
	for _, def := range reachedFrom(compiler, from) {
		rules[pathOf(def.Module, def)] = true
		pkg, use := def.Module.Package.Path.String(), helpersUsed
		if isDeciding(def) {
			use = decisionsUsed
		}
		packages[pkg] = max(packages[pkg], use)
	}
	return rules, packages
}

// reachedFrom returns some definitions, and all that evaluating them can reach.
func reachedFrom(compiler *ast.Compiler, from []*ast.Rule) (reached []*ast.Rule) {
	seen := map[*ast.Rule]bool{}
	var visit func(*ast.Rule)
	visit = func(def *ast.Rule) {
		if seen[def] {
			return
		}
		seen[def], reached = true, append(reached, def)
		ast.WalkRefs(def, func(ref ast.Ref) bool {
			if ref.HasPrefix(ast.DefaultRootRef) {
				for _, next := range rulesAt(compiler, ref) {
					visit(next)
				}
			}
			return false
		})
	}
	for _, def := range from {
		visit(def)
	}
	return reached
}

// unusedRule reports a definition that nothing uses, if it looks like a deny, violation or warn rule. Other unused
// definitions are harmless helpers.
func unusedRule(m *ast.Module, def *ast.Rule, use packageUse) diag.List {
	name, pkg, at := nameOf(def), strings.TrimPrefix(m.Package.Path.String(), "data."), posOf(def.Location)
	const summary = "Policy rule is never evaluated"
	switch meant := namedToDecide(def); {
	case pkg == "main" && meant && len(def.Head.Args) > 0:
		return diag.List{diag.Errorf(summary, "%s is a function, and nothing calls it. Write `deny contains msg if { ... }`.", name).At(at)}
	case pkg == "main" && (meant || givesMessages(def)):
		return diag.List{diag.Errorf(summary,
			"No rule uses %s, and only deny, violation and warn decide, alone or as in deny_NAME. Rename it, or remove it.", name).At(at)}
	case meant && use == notUsed:
		return diag.List{diag.Errorf(summary,
			"%s is in package %s, but only package main is evaluated, and no rule there uses it. Change the package to main. For a policy set of HCP Terraform, add its policies.hcl.", name, pkg).At(at)}
	case meant:
		// A library may offer several rules to choose from, or have a helper with a name like theirs.
		report := diag.Warnf
		if isDeciding(def) && isCollected(def) && (use == helpersUsed || name == "deny" || name == "violation") {
			report = diag.Errorf
		}
		return diag.List{report(summary,
			"Package main uses package %s, but not its rule %s. To enforce it, add `deny contains msg if some msg in data.%[1]s.%[2]s` there. Otherwise remove it.", pkg, name).At(at)}
	}
	return nil
}

var (
	// otherForms matches the deciding names in other cases and word forms, and whatever follows them.
	otherForms  = regexp.MustCompile(`^(?i:den(?:y|ys|ies|ied|ial|ials)|warn(?:s|ing|ings)?|violat(?:e|es|ed|ion|ions))($|[_A-Z0-9])`)
	messageName = regexp.MustCompile(`^(msg|message|reason)$`)
)

// namedToDecide reports whether a rule has a deciding name, or one that narrowly misses it.
func namedToDecide(def *ast.Rule) bool {
	name := nameOf(def)
	form := otherForms.FindStringSubmatch(name)
	switch {
	case len(def.Head.Args) > 0:
		return slices.Contains([]string{"deny", "violation", "warn"}, name)
	case ruleName.MatchString(name) || form != nil && (form[1] == "" || isCollected(def)):
		return true
	}
	first, _, suffixed := strings.Cut(strings.ToLower(strings.TrimLeft(name, "_")), "_")
	misspelt := isTypo(first, "deny", 1) || isTypo(first, "warn", 1) || isTypo(first, "violation", 2)
	return misspelt && (!suffixed || isCollected(def))
}

// isTypo takes swapped letters for a typo too. A word that starts otherwise, such as arn, is another word.
func isTypo(written, meant string, edits int) bool {
	letters := func(s string) []byte { return slices.Sorted(slices.Values([]byte(s))) }
	return strings.HasPrefix(written, meant[:1]) &&
		(levenshtein.Distance(written, meant, nil) <= edits || slices.Equal(letters(written), letters(meant)))
}

// isCollected reports whether a definition adds elements to its rule, as `name contains x` does.
func isCollected(def *ast.Rule) bool { return def.Head.Key != nil }

// givesMessages reports whether a definition collects what can only be messages.
func givesMessages(def *ast.Rule) bool {
	if !isCollected(def) {
		return false
	}
	found := false
	ast.WalkTerms(def.Head.Key, func(t *ast.Term) bool {
		switch v := t.Value.(type) {
		case ast.Var:
			found = found || messageName.MatchString(string(v))
		case ast.String:
			found = found || v == "msg" || strings.Contains(string(v), " ")
		}
		return found
	})
	return found
}
