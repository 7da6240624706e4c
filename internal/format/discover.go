package format

import (
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/outline"
	"github.com/terrace/terrace/internal/format/terragrunt"
	"github.com/terrace/terrace/internal/graph"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
)

// Found is a stack at or below a folder.
type Found struct {
	Dir   string
	Name  string   // in a shared store; "" if it has none
	After []string // the folders of the stacks whose published outputs it reads
}

// LeftOut is a folder that has Terraform files but is not run as a stack.
type LeftOut struct {
	Dir    string `json:"path"`
	Reason string `json:"reason"`
}

// By convention, folders with these names hold code that is not deployed.
const modulesDir = "modules"

var samples = []string{"examples", "vendor", "testdata", "fixtures"}

// Discover finds the stacks in a tree from source.Survey, each after those whose outputs it reads. A folder whose files have
// errors still counts as a stack, so that running it reports them. So does a Terragrunt unit.
func Discover(tree *source.Tree, ignored map[string]bool) (stacks []Found, left []LeftOut, diags diag.List) {
	// A folder counts as ignored only if git ignores every file that makes it a stack.
	var dirs []string
	visible := map[string]bool{}
	for _, f := range tree.Snapshot.Files {
		if name := tree.Name(f.Path); source.MakesStack(name) || terragrunt.MakesUnit(name) {
			dirs = append(dirs, path.Dir(name))
			visible[path.Dir(name)] = visible[path.Dir(name)] || !ignored[name]
		}
	}
	slices.SortFunc(dirs, func(a, b string) int { return slices.Compare(segments(a), segments(b)) })
	dirs = slices.Compact(dirs)

	outlines, partOf := map[string]outline.Folder{}, map[string]string{}
	for _, dir := range dirs {
		outlines[dir] = outlineOf(tree.From(dir))
		for _, used := range outlines[dir].Uses {
			if at := tree.Resolve(dir + "/" + used); visible[dir] && !hidden(dir) && partOf[at] == "" && at != tree.Resolve(dir) {
				partOf[at] = outlines[dir].Role + " of " + dir
			}
		}
	}
	upstreams, sources := map[string][]string{}, terragruntSources(tree)
	for _, dir := range dirs {
		own := tree.From(dir)
		unit := isUnit(own)
		if slices.Contains(segments(dir), "..") || readerOf(own) == nil && !unit {
			continue
		}
		user, isSource := sources.Naming(tree.Resolve(dir))
		reason := ""
		switch choice := config.Choose(own); {
		case choice.Included:
		case choice.Excluded:
			reason = "excluded at " + diag.Pos{File: path.Join(dir, choice.Pos.File), Line: choice.Pos.Line}.String()
		case !visible[dir]:
			reason = "ignored by git"
		case hidden(dir):
			reason = "in a hidden folder"
		case !unit && isPlain(own) && len(module.Files(own, ".")) == 0:
			reason = "has only .tofu files, which Terraform does not read"
		case unit && readerOf(own) == nil && hasUnitsBelow(tree, dir, dirs):
			reason = "Terragrunt's settings for the units below it"
		case unit && sample(dir) == "": // running it says why it cannot run
		case isSource && isPlain(own) && !isSetUp(own):
			reason = "a Terragrunt source, at " + user.String()
		case partOf[tree.Resolve(dir)] != "":
			reason = partOf[tree.Resolve(dir)]
		case library(tree, dir) != "":
			reason = "under " + library(tree, dir) + "/"
		default:
			reason = outlines[dir].Idle
		}
		if reason != "" {
			left = append(left, LeftOut{dir, reason})
			continue
		}
		cfg, _ := config.Read(own)
		stacks, upstreams[dir] = append(stacks, Found{Dir: dir, Name: cfg.SharedName()}), outlines[dir].Upstreams
	}
	for i, s := range stacks {
		for _, other := range stacks {
			if other.Dir != s.Dir && slices.Contains(upstreams[s.Dir], other.Name) {
				stacks[i].After = append(stacks[i].After, other.Dir)
			}
		}
	}
	stacks, diags = inOrder(stacks)
	return stacks, left, diags
}

func segments(dir string) []string {
	if dir == "." {
		return nil
	}
	return strings.Split(dir, "/")
}

func hidden(dir string) bool {
	return slices.ContainsFunc(segments(dir), func(name string) bool { return name != ".." && strings.HasPrefix(name, ".") })
}

// library returns the name of the folder around dir that marks it as not deployed, or "". A user who runs Terrace inside an
// examples folder wants those stacks, but nobody wants to deploy every module in a modules folder.
func library(tree *source.Tree, dir string) string {
	if path.Base(tree.Snapshot.Dir) == modulesDir {
		return modulesDir
	}
	for _, name := range segments(dir) {
		if name == modulesDir || slices.Contains(samples, name) {
			return name
		}
	}
	return ""
}

// inOrder moves each stack behind those whose outputs it reads, and otherwise keeps the order.
func inOrder(stacks []Found) (ordered []Found, diags diag.List) {
	var dirs []string
	byDir := map[string]Found{}
	for _, s := range stacks {
		dirs = append(dirs, s.Dir)
		byDir[s.Dir] = s
	}
	after := func(dir string) []string { return byDir[dir].After }
	warn := func(cycle []string, _ int) {
		diags = append(diags, diag.Warnf("Stacks read each other's outputs", "%s reads %s, so one of them runs on the values that were published before.",
			strings.Join(cycle, " reads "), cycle[0]))
	}
	for _, dir := range graph.Sort(dirs, after, warn) {
		ordered = append(ordered, byDir[dir])
	}
	return ordered, diags
}
