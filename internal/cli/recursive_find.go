package cli

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/choice"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/links"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/parallel"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/vars"
)

// foundStack is a stack to run, with the -d and variable flags that apply to it.
type foundStack struct {
	format.Found
	deployments []string
	variables   []vars.Flag
	// unit reads it if it is Terragrunt's; otherwise nil.
	unit func() (*load.Source, error)
}

type foundStacks struct {
	stacks  []foundStack
	leftOut []format.LeftOut
	graph   *links.Graph
	// unread are the stacks whose links are not known, because their configuration has errors.
	unread []string
}

const stacksBlockHint = `To run or leave out a folder, list it in a terrace.hcl above it: stacks { include = ["DIR"] }, or exclude.`

// findStacks returns the stacks at or below the folder, each after those that it depends on.
// commands are those of the engine that they are for, if any. applied adds more reads than the configuration shows; see links.Options.
func findStacks(ctx context.Context, inv *invocation, commands []stack.Command, applied links.AppliedFunc) (foundStacks, error) {
	options := source.Options{Exclude: inv.folder.Excluded(), Environ: inv.folder.Env}
	tree, ignored, err := source.Survey(ctx, inv.folder.SourceDir(), options)
	if err != nil {
		return foundStacks{}, err
	}
	stacks, left, problems := format.Discover(module.For(tree, inv.folder.Engine), ignored)
	added, err := addedSince(ctx, inv.folder, stacks)
	if err != nil {
		return foundStacks{}, err
	}
	stacks, gone := withoutRemoved(inv.folder, stacks)
	project, err := source.Project(ctx, inv.folder.SourceDir(), options)
	if err != nil {
		return foundStacks{}, err
	}
	project = module.For(project, inv.folder.Engine)
	stacks, filtered, refused := format.WithoutFiltered(project, stacks)
	if err := refused.Err(); err != nil { // before any unit's programs run
		return foundStacks{}, err
	}
	units := unitReaders(ctx, inv, stacks, project, len(commands) > 0)
	left = slices.Concat(left, gone, added, filtered)
	for _, command := range commands {
		var excluded []format.LeftOut
		stacks, excluded = withoutExcluded(stacks, command, units)
		left = append(left, excluded...)
	}
	found := foundStacks{leftOut: left}
	if err := inv.Check(problems); err != nil {
		return found, err
	}
	if len(stacks) == 0 {
		var reasons strings.Builder
		for _, l := range left {
			reasons.WriteString("Left out " + l.Dir + ": " + l.Reason + ".\n")
		}
		return found, diag.Errorf("No stacks at or below "+inv.folder.Dir, "%s%s", reasons.String(), stacksBlockHint)
	}
	byName := map[string]string{}
	for _, s := range stacks {
		// Two stacks with the same name could share a state, and each would destroy the other's resources.
		if other, taken := byName[s.Name]; taken && s.Name != "" {
			return found, diag.Errorf("Two stacks are named "+s.Name, "They are in %s and %s, and would share their state in any store or bucket that they both use. "+
				"Set name in the terrace.hcl of one of them, or in one above it.", other, s.Dir)
		}
		byName[s.Name] = s.Dir
		found.stacks = append(found.stacks, foundStack{s, inv.options.deployments, inv.options.variables, units[s.Dir]})
	}
	files, err := source.Browse(ctx, inv.folder.SourceDir(), options)
	if err != nil {
		return found, err
	}
	files = module.For(files, inv.folder.Engine)
	if len(inv.options.deployments) > 0 || slices.ContainsFunc(inv.options.variables, func(f vars.Flag) bool { return !f.File }) {
		if err := distributeFlags(ctx, inv, files, &found); err != nil {
			return found, err
		}
	}
	err = found.link(ctx, inv, files, applied)
	return found, err
}

// readFrom reads a stack from the files of all stacks. A snapshot of its own is slow in a large repository, so it takes one only
// where the result may differ: the stack reads files that git does not list, or its engine decides which files count.
// The files of a commit lack all that git ignores.
func (s foundStack) readFrom(ctx context.Context, inv *invocation, files *source.Tree) (*load.Source, error) {
	if s.unit != nil {
		return s.unit()
	}
	top, _ := local.RepositoryAround(inv.folder.Dir)
	if inv.folder.Commit == nil && fspath.Exists(filepath.Join(top, ".git")) {
		src, err := load.Read(files.From(s.Dir))
		if err == nil && (inv.folder.Engine != "" || len(choice.TofuFiles(src.Tree, src.Stack)) == 0) {
			return src, nil
		}
	}
	folder := inv.forStack(s, &stackResult{}).folder
	defer folder.Close()
	return folder.ReadSource(ctx)
}

// maxNamedReads is how many unsure reads a warning names.
const maxNamedReads = 3

// link finds the links between the stacks, and sorts the stacks by them.
func (found *foundStacks) link(ctx context.Context, inv *invocation, files *source.Tree, applied links.AppliedFunc) (err error) {
	stacks, byDir := make([]format.Found, len(found.stacks)), map[string]foundStack{}
	for i, s := range found.stacks {
		stacks[i], byDir[s.Dir] = s.Found, s
	}
	found.graph, err = links.Find(ctx, files, stacks, links.Options{
		Applied: applied,
		Read:    func(dir string) (*load.Source, error) { return byDir[dir].readFrom(ctx, inv, files) },
		Select: func(dir string, s *stack.Stack) ([]string, []stack.Given, error) {
			chosen, problems := inv.forStack(byDir[dir], &stackResult{}).folder.Select(s, s.DeploymentNames(), "")
			return chosen.Names, chosen.Given, problems.Err()
		},
	})
	if err != nil {
		return err
	}
	found.unread = found.graph.Unread
	for i, dir := range found.graph.Order {
		found.stacks[i] = byDir[dir]
	}
	if unsure := found.graph.Unsure; len(unsure) > 0 {
		var places []string
		for _, read := range unsure[:min(len(unsure), maxNamedReads)] {
			places = append(places, read.Pos.String())
		}
		inv.Warn(diag.Warnf("Cannot tell which stack owns a state that is read, in "+report.Count(len(unsure), "stack"),
			"For example at %s. Too little of that address, or of the other stacks' backends, is known before a plan, so these reads do not affect the order. "+
				"Give the missing variables and backend settings in terrace.hcl, or set depends_on in the stack that reads.", diag.Names(places)))
	}
	if circular := found.graph.Circular; len(circular) > 0 {
		first := circular[0]
		inv.Warn(diag.Warnf("Stacks seem to read each other in a cycle, so the order ignores "+report.Count(len(circular), "link"),
			"For example, %s seems to read %s at %s, but runs before it. To choose the order, set depends_on in the stack that must run later.",
			first.Reader, first.Upstream, first.Pos))
	}
	return nil
}

// distributeFlags gives each -d and --var to the stacks that have that deployment or variable. It is an error if none has.
func distributeFlags(ctx context.Context, inv *invocation, files *source.Tree, found *foundStacks) error {
	var (
		kept                   []foundStack
		deployments, variables []string
		unread                 bool
	)
	declared := parallel.Map(found.stacks, func(s foundStack) *declaredNames { return s.readNames(ctx, inv, files) })
	for i, t := range found.stacks {
		s := declared[i]
		if s == nil { // keep it, so that running it reports the errors
			kept = append(kept, t)
			unread = true
			continue
		}
		deployments = append(deployments, s.deployments...)
		t.deployments = slices.DeleteFunc(slices.Clone(t.deployments), func(name string) bool { return !slices.Contains(s.deployments, name) })
		if len(t.deployments) == 0 && len(inv.options.deployments) > 0 {
			found.leftOut = append(found.leftOut, format.LeftOut{Dir: t.Dir, Reason: "has no deployment " + strings.Join(inv.options.deployments, " or ")})
			continue
		}
		variables = append(variables, s.variables...)
		t.variables = slices.DeleteFunc(slices.Clone(t.variables), func(f vars.Flag) bool {
			name, _, assigns := strings.Cut(f.Value, "=")
			return !f.File && assigns && !slices.Contains(s.variables, name)
		})
		kept = append(kept, t)
	}
	found.stacks = kept
	if unread {
		return nil
	}
	for _, name := range inv.options.deployments {
		if !slices.Contains(deployments, name) {
			return load.NoSuchDeployment(name, slices.Compact(slices.Sorted(slices.Values(deployments))))
		}
	}
	for _, f := range inv.options.variables {
		name, _, assigns := strings.Cut(f.Value, "=")
		if !f.File && assigns && !slices.Contains(variables, name) {
			return diag.Errorf("No stack has a variable "+name, "Remove that --var.%s", diag.Suggest(name, variables))
		}
	}
	return nil
}

// declaredNames are the names in a stack that flags can refer to.
type declaredNames struct{ deployments, variables []string }

// readNames returns nil if the stack has errors.
func (s foundStack) readNames(ctx context.Context, inv *invocation, files *source.Tree) *declaredNames {
	src, err := s.readFrom(ctx, inv, files)
	if err != nil || src.Unsupported(src.Stack.DeploymentNames(), nil).HasErrors() {
		return nil
	}
	return &declaredNames{src.Stack.DeploymentNames(), slices.Sorted(maps.Keys(src.Stack.Variables))}
}

func (found foundStacks) print(con *console.Console) {
	out := con.Human()
	var rows [][]string
	for _, t := range found.stacks {
		note := ""
		if upstreams := found.graph.Upstreams(t.Dir); len(upstreams) > 0 {
			note = out.Dim("depends on " + report.Line(strings.Join(upstreams, ", ")))
		}
		rows = append(rows, []string{report.Line(t.Dir), note})
	}
	out.Linef("%s", out.Bold("Found "+report.Count(len(rows), "stack")))
	out.Table("  ", rows)
	if len(found.leftOut) > 0 {
		rows = nil
		for _, l := range found.leftOut {
			rows = append(rows, []string{report.Line(l.Dir), out.Dim(report.Line(l.Reason))})
		}
		out.Linef("%s", out.Bold("Left out"))
		out.Table("  ", rows)
		out.Linef("%s", out.Dim(stacksBlockHint))
	}
	con.Err.Diagnostics(con.Warnings)
}
