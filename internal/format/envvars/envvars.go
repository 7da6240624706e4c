// Package envvars decides which files in env_vars are deployments.
//
// A file of shared values that was mistaken for a deployment would get a whole copy of the stack. So if a file could be
// either, the user has to say which.
package envvars

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
)

const (
	// Dir is the folder whose files are found by their names.
	Dir = "env_vars"
	// Default is the name of the only deployment of a stack that names none.
	Default = "default"
)

// Folder is what a reader has found in Dir.
type Folder struct {
	Tree   *source.Tree
	Config *config.Config
	// Files are the variable files, by the deployment name that each file's name gives.
	Files map[string][]string
	// Keys lists the variables that a file sets, if it is of another kind than .tfvars.
	Keys func(file string) []string
}

// Sorting is the result of Sort.
type Sorting struct {
	Deployments []string // in byte order; never empty
	Dormant     []string // the other names that a deployment block could confirm
	// Problems has an error for each file that is not certainly a deployment and that no deployment lists, and a warning for
	// each deployment that may be missing shared values.
	Problems diag.List
}

// Sort decides, for each name in the folder, whether it is a deployment.
func (f Folder) Sort() Sorting {
	all := slices.Sorted(maps.Keys(f.Files))
	c := &classifier{Folder: f, declared: f.declared(all), variables: map[string][]string{}}
	for _, name := range all {
		if slices.Contains(c.declared, name) || addr.ValidName(name) && suspectName(name) == "" && len(c.unlisted(name)) > 0 {
			c.peers = append(c.peers, name)
		}
	}
	s := Sorting{Deployments: f.Config.Names()}
	for _, name := range all {
		isDeployment, problems := c.decide(name)
		s.Problems = append(s.Problems, problems...)
		if isDeployment {
			s.Deployments = append(s.Deployments, name)
		} else if addr.ValidName(name) {
			s.Dormant = append(s.Dormant, name)
		}
	}
	if len(s.Deployments) == 0 {
		s.Deployments = []string{Default}
	}
	slices.Sort(s.Deployments)
	s.Deployments = slices.Compact(s.Deployments)
	s.Problems = append(s.Problems, c.missingShared(s)...)
	return s
}

// declared lists the names that terrace.hcl treats as deployments: they have a block, inherited or not, or are named in an
// after.
func (f Folder) declared(found []string) []string {
	var names []string
	for _, name := range slices.Concat(f.Config.Names(), found) {
		d := f.Config.Deployment(name)
		if d.Pos.File != "" {
			names = append(names, name)
		}
		for _, item := range d.After {
			names = append(names, item.Text)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// classifier decides whether a file is a deployment by comparing it with the other files.
type classifier struct {
	Folder
	declared  []string
	peers     []string            // the names that could be deployments, going by the names alone
	variables map[string][]string // by name, once asked for
}

func (c *classifier) decide(name string) (isDeployment bool, problems diag.List) {
	if slices.Contains(c.declared, name) {
		return true, nil
	}
	unlisted, why := c.unlisted(name), c.suspect(name)
	switch {
	case len(unlisted) == 0 && why == "" && hasWord(name, stageWord):
		file := c.Files[name][0]
		return false, diag.List{diag.Errorf("Is "+name+" a deployment?",
			"It is named like one, but %s lists its file in var_files.\nIf it is one, add to %s: deployment %q {}\nIf not, move the file out of %s.",
			c.listers(file)[0], config.FileName, name, Dir).At(diag.Pos{File: file})}
	case len(unlisted) == len(c.Files[name]) && why == "":
		return true, nil
	case why == "":
		why = "Another deployment lists a file of the same name in var_files."
	}
	for _, file := range unlisted {
		problems = append(problems, c.ambiguous(name, file, why))
	}
	return false, problems
}

// suspect says why a name's files may be something other than a deployment, or returns "".
func (c *classifier) suspect(name string) string {
	others := slices.DeleteFunc(slices.Clone(c.peers), func(other string) bool { return other == name })
	switch {
	case !addr.ValidName(name):
		return "That is not a valid deployment name. " + config.NameRule
	case suspectName(name) != "":
		return suspectName(name)
	case len(others) == 0:
		return ""
	case name == Default:
		return "There are other deployments, so it may hold their default values."
	case c.isIgnored(name) && slices.ContainsFunc(others, func(other string) bool { return !c.isIgnored(other) }):
		return "Git ignores it but not the other deployments' files, so it may exist only on this machine."
	}
	return c.suspectValues(name, others)
}

// suspectValues is the part of suspect that looks at variables. Deployments of one stack usually set similar variables, so a
// file that does not is probably something else.
func (c *classifier) suspectValues(name string, others []string) string {
	base := extended(name, others)
	if base == "" && (isEnvironment(name) || hasWord(name, stageWord)) || len(c.variablesOf(name)) == 0 {
		return ""
	}
	if base != "" && c.disjoint(name, base) {
		return "It sets other variables than " + base + " does, so it may hold more values for " + base + "."
	}
	if isEnvironment(name) {
		return ""
	}
	if missing := c.usualButUnset(name, others); missing != "" {
		return "It does not set " + missing + " as the other deployments do, so it may hold values that they share."
	}
	others = slices.DeleteFunc(others, func(other string) bool { return len(c.variablesOf(other)) == 0 })
	if len(others) > 0 && !slices.ContainsFunc(others, func(other string) bool { return !c.disjoint(name, other) }) {
		return "It sets none of the variables that the other files set, so it may hold only a part of a deployment's values."
	}
	return ""
}

// disjoint reports whether two names both set variables, and no variable is set by both.
func (c *classifier) disjoint(a, b string) bool {
	theirs := c.variablesOf(b)
	return len(theirs) > 0 && !slices.ContainsFunc(c.variablesOf(a), func(v string) bool { return slices.Contains(theirs, v) })
}

// usualButUnset returns a variable that this name does not set although all those named like environments do, or "". It
// needs at least two environments to compare with.
func (c *classifier) usualButUnset(name string, others []string) string {
	plain := slices.DeleteFunc(slices.Clone(others), func(other string) bool { return !isEnvironment(other) })
	if len(plain) < 2 {
		return ""
	}
	for _, v := range c.variablesOf(plain[0]) {
		lacks := func(name string) bool { return !slices.Contains(c.variablesOf(name), v) }
		if lacks(name) && !slices.ContainsFunc(plain, lacks) {
			return v
		}
	}
	return ""
}

func (c *classifier) variablesOf(name string) []string {
	if _, known := c.variables[name]; !known {
		var set []string
		for _, file := range c.Files[name] {
			set = append(set, c.sets(file)...)
		}
		slices.Sort(set)
		c.variables[name] = set
	}
	return c.variables[name]
}

// sets lists the variables of one file. Errors in the file are reported when a deployment reads it.
func (f Folder) sets(name string) []string {
	if path.Ext(strings.TrimSuffix(name, ".json")) != ".tfvars" {
		return f.Keys(name)
	}
	file, _ := module.ParseFile(f.Tree, name)
	if file == nil {
		return nil
	}
	attrs, _ := file.Body.JustAttributes()
	return slices.Collect(maps.Keys(attrs))
}

// isIgnored reports whether git ignores all of a name's files.
func (c *classifier) isIgnored(name string) bool {
	return !slices.ContainsFunc(c.Files[name], func(file string) bool {
		return !slices.ContainsFunc(c.Tree.Snapshot.Ignored, func(f source.IgnoredFile) bool { return f.Path == c.Tree.Rooted(file) })
	})
}

// listers returns the deployments that have a file in their var_files.
func (c *classifier) listers(file string) []string {
	return slices.DeleteFunc(slices.Clone(c.declared), func(name string) bool {
		return !slices.ContainsFunc(c.Config.Deployment(name).VarFiles, func(item config.Item) bool { return item.Text == file })
	})
}

func (c *classifier) unlisted(name string) []string {
	return slices.DeleteFunc(slices.Clone(c.Files[name]), func(file string) bool { return len(c.listers(file)) > 0 })
}

// SpareFile is the code of the error for a file that is named like an example or a spare copy, and that no deployment reads.
const SpareFile diag.Code = "spare variable file"

func (c *classifier) ambiguous(name, file, why string) diag.Diagnostic {
	confirm := fmt.Sprintf("If it is one, add to %s: deployment %q {}", config.FileName, name)
	if !addr.ValidName(name) {
		confirm = "If it is one, rename the file."
	}
	others := slices.DeleteFunc(slices.Clone(c.peers), func(other string) bool { return other == name })
	user, files := Default, []string{file}
	if base := extended(name, others); base != "" {
		user = base
	} else if len(others) > 0 {
		user, files = others[0], append(files, c.Files[others[0]]...)
	}
	problem := diag.Errorf("Is "+name+" a deployment?",
		"%s As a deployment, it would get a whole copy of the stack.\n%s\n"+
			"If it holds values for others, list it in the block of each. Later files win: deployment %q { var_files = [%s] }\n"+
			"If nothing needs it, move it out of %s.", why, confirm, user, quoted(files), Dir).At(diag.Pos{File: file})
	if hasWord(name, spareWord) {
		return problem.WithCode(SpareFile)
	}
	return problem
}

// missingShared warns about each deployment that has no var_files, while other deployments list a file whose name suggests
// shared values.
func (c *classifier) missingShared(s Sorting) (warnings diag.List) {
	for _, name := range s.Dormant {
		if !hasWord(name, sharedWord) || hasWord(name, stageWord) || extended(name, s.Deployments) != "" || len(c.unlisted(name)) > 0 {
			continue
		}
		for _, deployment := range s.Deployments {
			if c.Config.Deployment(deployment).VarFiles == nil {
				warnings = append(warnings, diag.Warnf("Deployment "+deployment+" does not read these shared values",
					"To make it read them, add to %s: deployment %q { var_files = [%s] }\nIf it should not read them, write var_files = [] there.",
					config.FileName, deployment, quoted(slices.Concat(c.Files[name], c.Files[deployment]))).At(diag.Pos{File: c.Files[name][0]}))
			}
		}
	}
	return warnings
}

func quoted(files []string) string {
	var list []string
	for _, file := range files {
		list = append(list, strconv.Quote(file))
	}
	return strings.Join(list, ", ")
}
