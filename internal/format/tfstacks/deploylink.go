package tfstacks

import (
	"slices"

	"github.com/terrace/terrace/internal/diag"
)

// linkDeployFiles checks the references in deployment files.
func (l *loader) linkDeployFiles(p *program) {
	f, g := p.deploy, &refGraph{}
	deployments := map[string]bool{}
	for _, d := range f.deployments {
		deployments[d.name] = true
	}
	link := func(inRule bool, exprs ...*expr) (edges []edge) {
		for _, x := range exprs {
			if x == nil {
				continue
			}
			for _, r := range x.refs {
				if !inRule || r.path[0] != "context" {
					l.resolveInDeployFile(p, r, deployments, inRule)
				}
				edges = append(edges, edge{r.upTo(2), r.pos})
			}
		}
		return edges
	}
	for name, x := range sorted(f.locals) {
		g.add("local."+name, link(false, x)...)
	}
	for name, x := range sorted(f.tokens) {
		g.add("identity_token."+name, link(false, x)...)
	}
	for _, x := range sorted(f.published) {
		link(false, x)
	}
	for _, d := range f.deployments {
		link(false, append(d.inputs.exprs(), d.flags["destroy"], d.flags["import"], d.flags["migrate"])...)
		if d.group != nil {
			declared(&l.reporter, *d.group, 2, d.group.path[1], f.groups, "deployment group")
		}
	}
	for _, rules := range sorted(f.groups) {
		for _, r := range rules {
			if r.path[1] != emptyPlan {
				declared(&l.reporter, r, 2, r.path[1], f.groupRules, "rule")
			}
		}
	}
	for _, rule := range f.allRules() {
		for _, c := range rule.checks {
			link(true, c.condition, c.message)
		}
	}
	g.order(&l.reporter)
}

func (l *loader) resolveInDeployFile(p *program, r ref, deployments map[string]bool, inRule bool) {
	f, rep := p.deploy, &l.reporter
	switch r.path[0] {
	case "local":
		if f.locals[r.step(1)] == nil && r.step(1) != "" {
			l.errorf(r.pos, "Unknown reference", "No locals block in a *.tfdeploy.hcl file declares %q. Add it there; the component files' locals are separate.%s",
				r.step(1), diag.Suggest(r.step(1), keys(f.locals)))
			return
		}
		declared(rep, r, 2, r.step(1), f.locals, "local value")
	case "identity_token":
		if declared(rep, r, 2, r.step(1), f.tokens, "identity token") && !slices.Contains([]string{"", "jwt", "jwt_filename"}, r.step(2)) {
			l.errorf(r.pos, "Unknown reference", "An identity token has jwt and jwt_filename, and no %q.", r.step(2))
		}
	case "store":
		declared(rep, r, 3, r.step(1)+"."+r.step(2), f.stores, "store")
	case "upstream_input":
		declared(rep, r, 2, r.step(1), f.upstreams, "upstream input")
	case "deployment":
		if declared(rep, r, 2, r.step(1), deployments, "deployment") && !inRule && r.step(2) != "" && r.step(2) != "deployment_name" {
			checkOutput(rep, r, r.step(2), p.root.outputs)
		}
	case "context":
		l.errorf(r.pos, "Unknown reference", "context is available only in the checks of a rule.")
	case "var", "component", "stack", "provider":
		l.errorf(r.pos, "Unknown reference", "%s is available only in component files. Deployment files share values through locals, and read a stack output as deployment.NAME.OUTPUT.", r.path[0])
	default:
		roots := []string{"local", "identity_token", "store", "upstream_input", "deployment"}
		l.errorf(r.pos, "Unknown reference", "Deployment files can refer to local, identity_token, store, upstream_input and deployment, but not to %s.%s",
			r.path[0], diag.Suggest(r.path[0], roots))
	}
}
