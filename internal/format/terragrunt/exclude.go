package terragrunt

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/terragrunt/lang"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
)

// excludable are the commands that a unit can be left out of.
var excludable = []stack.Command{stack.CommandPlan, stack.CommandApply, stack.CommandDestroy}

// exclusion says whether the unit is left out of a command.
func (a *assembly) exclusion(command stack.Command) stack.Exclusion {
	if a.config.Is("skip", true) {
		return stack.Exclusion{Pos: a.pos(a.config.At("skip")), Always: true}
	}
	if a.hasModule && a.unit.Waits == "" && !a.config.One("terraform").Has("source") && !module.Has(a.tree, a.dir) {
		return stack.Exclusion{Pos: a.member.pos, Why: "has no source and no Terraform files"}
	}
	if !a.excludeBlockCovers(command) {
		return stack.Exclusion{}
	}
	b := a.config.One("exclude")
	return stack.Exclusion{Pos: a.pos(b.Pos), Always: b.Is("no_run", true) || namesAction(b, command) && !b.Has("no_run")}
}

func (a *assembly) excludeBlockCovers(command stack.Command) bool {
	b := a.config.One("exclude")
	actions := b.List("actions")
	return b.Is("if", true) && (namesAction(b, command) || slices.Contains(actions, "all") || slices.Contains(actions, "all_except_output"))
}

func namesAction(exclude *lang.Block, command stack.Command) bool {
	return slices.ContainsFunc(exclude.List("actions"), func(action string) bool { return strings.EqualFold(action, string(command)) })
}

func (a *assembly) isExcluded(command stack.Command) bool { return a.exclusion(command).Pos.File != "" }

// addExcluded adds a stack file's unit that no apply runs. It keeps its place in the order: the units on either side of it
// still run, and a destroy may run the unit itself.
func (d deployment) addExcluded(a *assembly) diag.List {
	c := d.component(a.member)
	c.Excluded = true
	a.guard(c)
	diags := diag.List{diag.Warnf("The unit "+string(c.Addr)+" is excluded", "It is not planned or applied.").At(a.exclusion(stack.CommandApply).Pos)}
	if !a.isExcluded(stack.CommandDestroy) {
		return append(diags, d.link(a, c)...)
	}
	for _, to := range a.upstreams() {
		if to.stackDir == "." {
			c.Needs = append(c.Needs, to.addr)
		}
	}
	return diags
}

// excludeDependencies obeys exclude_dependencies, which as in Terragrunt reaches only the direct ones.
func (d deployment) excludeDependencies(a *assembly) (diags diag.List) {
	b := a.config.One("exclude")
	if !b.Is("if", true) || !b.Is("exclude_dependencies", true) {
		return nil
	}
	upstreams := a.upstreams()
	for _, command := range excludable {
		if !a.excludeBlockCovers(command) {
			continue
		}
		for _, to := range upstreams {
			switch {
			case to.stackDir != ".":
				d.stack.LeavesOut[command] = append(d.stack.LeavesOut[command], stack.Folder{Dir: to.stackDir, Pos: a.pos(b.Pos)})
			case to.addr == a.member.addr:
			case command == stack.CommandDestroy:
				d.component(to.member).Guards.Retain = true
			case command == stack.CommandApply:
				d.component(to.member).Excluded = true
				diags = append(diags, diag.Warnf("The unit "+string(to.addr)+" is excluded with "+string(a.member.addr), "It is not planned or applied.").At(a.pos(b.Pos)))
			}
		}
	}
	return diags
}

// upstreams returns the units that the unit's own configuration depends on, without those of files that it only reads.
func (a *assembly) upstreams() (all []target) {
	for _, dep := range a.dependencies() {
		if dep.borrowed && dep.reads {
			continue
		}
		found, _ := a.locate(a.layout, dep.dir) // a folder with no unit has nothing to order or to leave out
		all = append(all, found.targets...)
	}
	return all
}
