// Package envvars tells which files in env_vars are deployments. A file of shared values that was taken for one
// would get a whole copy of the stack, so where a file may be either, the user has to say.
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
	// Files are the files of values, by the deployment that each one's name stands for.
	Files map[string][]string
	// Keys lists the variables that a file sets, if it is of another kind than .tfvars.
	Keys func(file string) []string
}

// Sorting is what the files and the deployment blocks come to.
type Sorting struct {
	Deployments []string // in byte order; never empty
	Dormant     []string // the other names that a deployment block could confirm
	// Problems has an error for each file that is neither surely a deployment nor listed by one,
	// and a warning for each deployment that may have been meant to get shared values.
	Problems diag.List
}

// Sort decides on each name.
func (f Folder) Sort() Sorting {
	all := slices.Sorted(maps.Keys(f.Files))
	j := &judge{Folder: f, declared: f.declared(all), variables: map[string][]string{}}
	for _, name := range all {
		if slices.Contains(j.declared, name) || addr.ValidName(name) && suspectName(name) == "" && len(j.unlisted(name)) > 0 {
			j.peers = append(j.peers, name)
		}
	}
	s := Sorting{Deployments: f.Config.Names()}
	for _, name := range all {
		isDeployment, problems := j.decide(name)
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
	s.Problems = append(s.Problems, j.leftWithout(s)...)
	return s
}

// declared lists the names that terrace.hcl takes for deployments: by a block, inherited or not, or in an after.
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

// judge weighs each file against the others.
type judge struct {
	Folder
	declared  []string
	peers     []string            // the names that could be deployments, going by the names alone
	variables map[string][]string // by name, once asked for
}

func (j *judge) decide(name string) (isDeployment bool, problems diag.List) {
	if slices.Contains(j.declared, name) {
		return true, nil
	}
	unlisted, why := j.unlisted(name), j.suspect(name)
	switch {
	case len(unlisted) == 0 && why == "" && hasWord(name, stageWord):
		file := j.Files[name][0]
		return false, diag.List{diag.Errorf("Is "+name+" a deployment?",
			"It is named like one, but %s lists its file in var_files.\nIf it is one, add to %s: deployment %q {}\nIf not, move the file out of %s.",
			j.listers(file)[0], config.FileName, name, Dir).At(diag.Pos{File: file})}
	case len(unlisted) == len(j.Files[name]) && why == "":
		return true, nil
	case why == "":
		why = "Another deployment lists a file of the same name in var_files."
	}
	for _, file := range unlisted {
		problems = append(problems, j.doubt(name, file, why))
	}
	return false, problems
}

// suspect says why a name's files may be something other than a deployment, or returns "".
func (j *judge) suspect(name string) string {
	others := slices.DeleteFunc(slices.Clone(j.peers), func(other string) bool { return other == name })
	switch {
	case !addr.ValidName(name):
		return "It cannot be one by that name. " + config.NameRule
	case suspectName(name) != "":
		return suspectName(name)
	case len(others) == 0:
		return ""
	case name == Default:
		return "Beside other deployments, it may hold their default values."
	case j.isIgnored(name) && slices.ContainsFunc(others, func(other string) bool { return !j.isIgnored(other) }):
		return "Git ignores it and not the other deployments' files, so nobody else has it."
	}
	return j.suspectValues(name, others)
}

// suspectValues compares what a name's files set with what the others' do, since copies of one stack set much the same.
func (j *judge) suspectValues(name string, others []string) string {
	base := extended(name, others)
	if base == "" && (isEnvironment(name) || hasWord(name, stageWord)) || len(j.variablesOf(name)) == 0 {
		return ""
	}
	if base != "" && j.apart(name, base) {
		return "It sets other variables than " + base + " does, so it may hold more values for " + base + "."
	}
	if isEnvironment(name) {
		return ""
	}
	if missing := j.usualButUnset(name, others); missing != "" {
		return "It does not set " + missing + " as the other deployments do, so it may hold values that they share."
	}
	others = slices.DeleteFunc(others, func(other string) bool { return len(j.variablesOf(other)) == 0 })
	if len(others) > 0 && !slices.ContainsFunc(others, func(other string) bool { return !j.apart(name, other) }) {
		return "It sets none of the variables that the other files set, so it may hold only a part of a deployment's values."
	}
	return ""
}

// apart reports whether two names both set variables, and no variable is set by both.
func (j *judge) apart(a, b string) bool {
	theirs := j.variablesOf(b)
	return len(theirs) > 0 && !slices.ContainsFunc(j.variablesOf(a), func(v string) bool { return slices.Contains(theirs, v) })
}

// usualButUnset returns a variable that all the plain environments set and this name does not, or "".
// One environment alone shows nothing to be usual.
func (j *judge) usualButUnset(name string, others []string) string {
	plain := slices.DeleteFunc(slices.Clone(others), func(other string) bool { return !isEnvironment(other) })
	if len(plain) < 2 {
		return ""
	}
	for _, v := range j.variablesOf(plain[0]) {
		lacks := func(name string) bool { return !slices.Contains(j.variablesOf(name), v) }
		if lacks(name) && !slices.ContainsFunc(plain, lacks) {
			return v
		}
	}
	return ""
}

func (j *judge) variablesOf(name string) []string {
	if _, known := j.variables[name]; !known {
		var set []string
		for _, file := range j.Files[name] {
			set = append(set, j.sets(file)...)
		}
		slices.Sort(set)
		j.variables[name] = set
	}
	return j.variables[name]
}

// sets lists the variables of one file. Its faults show when a deployment reads it.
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
func (j *judge) isIgnored(name string) bool {
	return !slices.ContainsFunc(j.Files[name], func(file string) bool {
		return !slices.ContainsFunc(j.Tree.Snapshot.Ignored, func(f source.IgnoredFile) bool { return f.Path == j.Tree.Rooted(file) })
	})
}

// listers returns the deployments that have a file in their var_files.
func (j *judge) listers(file string) []string {
	return slices.DeleteFunc(slices.Clone(j.declared), func(name string) bool {
		return !slices.ContainsFunc(j.Config.Deployment(name).VarFiles, func(item config.Item) bool { return item.Text == file })
	})
}

func (j *judge) unlisted(name string) []string {
	return slices.DeleteFunc(slices.Clone(j.Files[name]), func(file string) bool { return len(j.listers(file)) > 0 })
}

func (j *judge) doubt(name, file, why string) diag.Diagnostic {
	confirm := fmt.Sprintf("If it is one, add to %s: deployment %q {}", config.FileName, name)
	if !addr.ValidName(name) {
		confirm = "If it is one, rename the file."
	}
	others := slices.DeleteFunc(slices.Clone(j.peers), func(other string) bool { return other == name })
	user, files := Default, []string{file}
	if base := extended(name, others); base != "" {
		user = base
	} else if len(others) > 0 {
		user, files = others[0], append(files, j.Files[others[0]]...)
	}
	return diag.Errorf("Is "+name+" a deployment?",
		"%s As a deployment, it would get a whole copy of the stack.\n%s\n"+
			"If it holds values for others, list it in the block of each, weakest first: deployment %q { var_files = [%s] }\n"+
			"If nothing needs it, move it out of %s.", why, confirm, user, quoted(files), Dir).At(diag.Pos{File: file})
}

// leftWithout warns of each deployment that says nothing of its files, while others list one that is named as shared.
func (j *judge) leftWithout(s Sorting) (warnings diag.List) {
	for _, name := range s.Dormant {
		if !hasWord(name, sharedWord) || hasWord(name, stageWord) || extended(name, s.Deployments) != "" || len(j.unlisted(name)) > 0 {
			continue
		}
		for _, deployment := range s.Deployments {
			if j.Config.Deployment(deployment).VarFiles == nil {
				warnings = append(warnings, diag.Warnf("Deployment "+deployment+" does not read these shared values",
					"To give it them, add to %s: deployment %q { var_files = [%s] }\nIf that is as it should be, write var_files = [] there.",
					config.FileName, deployment, quoted(slices.Concat(j.Files[name], j.Files[deployment]))).At(diag.Pos{File: j.Files[name][0]}))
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
