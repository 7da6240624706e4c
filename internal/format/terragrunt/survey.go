package terragrunt

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/format/terragrunt/lang"
	"github.com/terrace/terrace/internal/graph"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// survey evaluates a deployment as far as that takes no program and no state, and adds what it finds to the stack.
// The first deployment gives the stack its modules and hooks.
func (d deployment) survey(first bool) diag.List {
	s := d.session(stack.Scope{Phase: stack.Planning, Offline: true})
	s.trail = &d.trail
	all, diags := s.layout(".")
	d.noteWanted(all.wanted, true)
	tree := all.tree
	var assembled []*assembly
	for _, m := range all.members {
		a := s.assemble(all, m, tree)
		diags = append(diags, a.errors...)
		if m.addr == addr.Main {
			d.surveyed[d.settings.Name] = a
		}
		if a.errors.HasErrors() {
			_ = d.link(a, d.component(m)) // so that it keeps its place in the order of a tree
			continue
		}
		assembled = append(assembled, a)
		if m.addr != addr.Main && a.isExcluded(stack.CommandApply) {
			diags = append(diags, d.addExcluded(a)...)
			continue
		}
		diags = append(diags, d.add(a, first)...)
		tree = a.withInputsFile()
	}
	for _, a := range assembled {
		diags = append(diags, d.excludeDependencies(a)...)
	}
	if first {
		d.stack.Tree = tree
	}
	return diags
}

func (r *reader) noteWanted(w wanted, isConfiguration bool) {
	s := r.stack
	for remote, at := range w.remotes {
		if _, listed := s.NamedAt[remote]; !listed {
			s.Unfetched, s.NamedAt[remote] = append(s.Unfetched, remote), at
		}
	}
	slices.SortFunc(s.Unfetched, func(a, b source.Remote) int { return strings.Compare(a.Source+a.Version, b.Source+b.Version) })
	s.Unanswered = append(s.Unanswered, w.questions...)
	s.Incomplete = s.Incomplete || isConfiguration && len(w.remotes)+len(w.questions) > 0
}

// add makes an assembled unit part of the stack.
func (d deployment) add(a *assembly, first bool) diag.List {
	s, u, c := d.stack, a.unit, d.component(a.member)
	d.noteWanted(a.wanted, a.result.Undecided)
	diags := slices.Concat(d.link(a, c), d.chooseEngine(a))
	c.Decrypts = c.Decrypts || a.result.Decrypts
	maps.Copy(s.Variables, u.Module.Variables)
	if !a.hasModule { // its inputs are all that is known of its variables
		for name, in := range a.config.Inputs {
			s.Variables[name] = stack.Variable{Type: anyType, Required: true, Pos: a.pos(in.Pos)}
		}
	}
	s.Engine.Modules = append(s.Engine.Modules, a.modules...)
	d.assembly.Units = append(d.assembly.Units, filedeps.Assembled{Unit: u.ForFiledeps(a.tree), FS: a.tree.FS(), Sources: a.tree.Sources})
	for _, at := range a.result.Programs {
		d.assembly.Programs = append(d.assembly.Programs, filedeps.Reason{Text: "it calls run_cmd", Pos: a.pos(at)})
	}
	for _, at := range a.result.OpenPaths {
		d.assembly.Programs = append(d.assembly.Programs, filedeps.Reason{Text: "another unit's outputs say which file it reads", Pos: a.pos(at)})
	}
	for _, name := range u.ByPath {
		a.trail.note(a.tree, name, true)
	}
	a.guard(c)
	if !first {
		return diags
	}
	if a.hasModule {
		c.Dir = u.Module.Dir
	}
	s.Hooks = append(slices.Clip(s.Hooks), u.Hooks...)
	if c.Addr != addr.Main {
		return diags
	}
	exclusions := map[stack.Command]stack.Exclusion{}
	for _, command := range excludable {
		exclusions[command] = a.exclusion(command)
	}
	s.Excluded = func(command stack.Command) stack.Exclusion { return exclusions[command] }
	return diags
}

// guard gives a component what keeps a destroy from it.
func (a *assembly) guard(c *stack.Component) {
	if a.config.Is("prevent_destroy", true) || !a.config.Known("prevent_destroy") {
		c.Guards.PreventDestroy, c.Guards.PreventDestroyPos = true, a.pos(a.config.At("prevent_destroy"))
	}
	if c.Addr != addr.Main && a.isExcluded(stack.CommandDestroy) {
		c.Guards.Retain = true
	}
}

// link records the unit's dependencies: as needs within the stack, and otherwise as links to other stacks.
func (d deployment) link(a *assembly, c *stack.Component) (diags diag.List) {
	for _, dep := range a.dependencies() {
		found, err := a.locate(a.layout, dep.dir)
		d.noteWanted(found.wanted, true)
		if err != nil {
			continue // assembling the unit has reported it
		}
		for _, to := range found.targets {
			link := stack.Dependency{Folder: stack.Folder{Dir: to.stackDir, Pos: dep.pos}}
			if dep.reads {
				link.Reads = to.addr
			}
			switch {
			case to.stackDir != ".":
				if !slices.Contains(d.stack.Dependencies, link) {
					d.stack.Dependencies = append(d.stack.Dependencies, link)
				}
				// The backend of that unit may be in a remote module.
				if dep.reads && d.tree.Snapshot.WillRun {
					d.noteWanted(a.upstream(to).wanted.onlyRemotes(), false)
				}
			case to.addr != c.Addr:
				c.Needs = append(c.Needs, to.addr)
			case !dep.borrowed:
				diags = append(diags, diag.Errorf("A unit depends on itself", "Remove this dependency, or set enabled = false for this unit.").At(dep.pos))
			}
		}
	}
	return diags
}

// orderComponents puts each component after those that it needs.
func orderComponents(s *stack.Stack) (diags diag.List) {
	byAddr := map[addr.Component]stack.Component{}
	var all []addr.Component
	for _, c := range s.Components {
		byAddr[c.Addr], all = c, append(all, c.Addr)
	}
	for name, c := range byAddr {
		slices.Sort(c.Needs)
		c.Needs = slices.DeleteFunc(slices.Compact(c.Needs), func(need addr.Component) bool { return !slices.Contains(all, need) })
		byAddr[name] = c
	}
	// A unit that never runs only passes the order on, so it closes no cycle.
	group := graph.Cycles(all, func(c addr.Component) []addr.Component { return byAddr[c].Needs })
	for name, c := range byAddr {
		if c.Excluded && c.Guards.Retain {
			c.Needs = slices.DeleteFunc(c.Needs, func(need addr.Component) bool { return group[need] == group[name] })
			byAddr[name] = c
		}
	}
	order := graph.Sort(all, func(c addr.Component) []addr.Component { return byAddr[c].Needs }, func(cycle []addr.Component, _ int) {
		var names []string
		for _, c := range append(slices.Clone(cycle), cycle[0]) {
			names = append(names, string(c))
		}
		diags = append(diags, diag.Errorf("Units depend on each other in a cycle",
			"%s. Remove one of these dependencies.", strings.Join(names, " needs ")).At(byAddr[cycle[0]].Pos))
	})
	for i, c := range order {
		s.Components[i] = byAddr[c]
	}
	return diags
}

// chooseEngine takes the unit's engine and its version, where terrace.hcl leaves them open.
func (d deployment) chooseEngine(a *assembly) (diags diag.List) {
	e := &d.stack.Engine
	binary := cmp.Or(a.setting("TG_TF_PATH", "TERRAGRUNT_TFPATH"), a.config.Text("terraform_binary"))
	name := stack.EngineName(strings.TrimSuffix(path.Base(strings.ReplaceAll(binary, `\`, "/")), ".exe"))
	at := a.pos(a.config.At("terraform_binary"))
	switch {
	case binary == "" || d.cfg.NamesEngine():
	case name != stack.Tofu && name != stack.Terraform:
		d.refuse(diag.Errorf("Terrace cannot run "+binary,
			`It runs tofu or terraform itself. Say which in a terrace.hcl here or above: engine { name = "tofu" }`).At(at))
	case d.engine != "" && d.engine != name:
		d.refuse(diag.Errorf("The units of a stack file need one engine", "Another unit names %s. Give both the same terraform_binary.", d.engine).At(at))
	default:
		e.Name, d.engine = name, name
	}
	constraint := a.config.Text("terraform_version_constraint")
	if constraint == "" {
		return nil
	}
	at = a.pos(a.config.At("terraform_version_constraint"))
	if _, err := version.NewConstraint(constraint); err != nil {
		return diag.List{diag.Errorf("Invalid value for terraform_version_constraint", `Give a constraint such as ">= 1.6".`).At(at)}
	}
	for _, engine := range []stack.EngineName{stack.Tofu, stack.Terraform} {
		v := e.Versions[engine]
		if !strings.Contains(v.Constraint, constraint) {
			v.Constraint, v.Pos = strings.TrimPrefix(v.Constraint+", "+constraint, ", "), cmp.Or(v.Pos, at)
		}
		e.Versions[engine] = v
	}
	return nil
}

// refuse notes a problem that stops a plan, although the configuration is valid for Terragrunt.
func (r *reader) refuse(d diag.Diagnostic) { r.refused = append(r.refused, d).Unique() }

// named is a folder that a unit depends on.
type named struct {
	dir             string // a name in the tree
	pos             diag.Pos
	reads, borrowed bool
}

func (a *assembly) dependencies() (all []named) {
	for _, b := range a.config.All("dependency") {
		if b.Text("config_path") != "" && !b.Is("enabled", false) {
			dir := lang.DependencyDir(a.abs(a.member.dir), b.Text("config_path"))
			all = append(all, named{dir: a.name(dir), pos: a.pos(b.At("config_path")), reads: !b.Is("skip_outputs", true)})
		}
	}
	order := a.config.One("dependencies")
	for _, p := range order.List("paths") {
		if p != lang.Unknown {
			all = append(all, named{dir: a.name(lang.DependencyDir(a.abs(a.member.dir), p)), pos: a.pos(order.At("paths"))})
		}
	}
	for _, need := range a.result.Borrowed {
		all = append(all, named{dir: a.name(need.Dir), pos: a.pos(need.Pos), reads: true, borrowed: true})
	}
	// A link to a unit may have another state than the unit itself, so that one only comes first.
	for _, dep := range all {
		tree := a.layout.tree
		if resolved := tree.Resolve(dep.dir); resolved != "" && resolved != tree.Rooted(dep.dir) {
			all = append(all, named{dir: tree.Name(resolved), pos: dep.pos, borrowed: true})
		}
	}
	return all
}
