package tfstacks

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/module"
)

// deployFiles is the *.tfdeploy.hcl files of the stack's folder.
type deployFiles struct {
	deployments []*deployment // as written
	locals      map[string]*expr
	tokens      map[string]*expr // each one's audience
	stores      map[string]store // by "varset.NAME" or "tfvars.NAME"
	upstreams   map[string]upstream
	published   map[string]*expr
	groups      map[string][]ref // each one's auto_approve_checks
	groupRules  map[string]*rule // deployment_auto_approve
	autoApprove []*rule          // orchestrate "auto_approve"
	replan      []*rule          // orchestrate "replan"
}

type deployment struct {
	name            string
	inputs          *inputs
	group           *ref
	flags           map[string]*expr
	destroy, adopts bool // from flags, once checked
	pos             diag.Pos
}

type store struct {
	varset string // its name or id
	env    bool
	values map[string]cty.Value // of a tfvars store; nil for a varset
	file   string
}

type upstream struct {
	stack string
	pos   diag.Pos
}

var deploySchema = schema("", "deployment name", "locals", "identity_token name", "store type name", "publish_output name",
	"upstream_input name", "orchestrate type name", "deployment_group name", "deployment_auto_approve name")

func (f *deployFiles) deployment(name string) *deployment {
	if i := slices.IndexFunc(f.deployments, func(d *deployment) bool { return d.name == name }); i >= 0 {
		return f.deployments[i]
	}
	return nil
}

func (l *loader) deployFiles() *deployFiles {
	f := &deployFiles{
		locals: map[string]*expr{}, tokens: map[string]*expr{}, stores: map[string]store{}, upstreams: map[string]upstream{},
		published: map[string]*expr{}, groups: map[string][]ref{}, groupRules: map[string]*rule{},
	}
	for _, b := range l.blocksIn(".", filenames.StacksDeployments, deploySchema, componentSchema, "*.tfcomponent.hcl or *.tfstack.hcl") {
		switch b.Type {
		case "deployment":
			f.deployments = append(f.deployments, l.deployment(b))
		case "locals":
			l.locals(b, f.locals)
		case "identity_token":
			f.tokens[b.Labels[0]] = exprOf(l.content(b.Body, schema("audience*")).Attributes["audience"])
		case "store":
			f.stores[b.Labels[0]+"."+b.Labels[1]] = l.store(b)
		case "publish_output":
			f.published[b.Labels[0]] = exprOf(l.content(b.Body, schema("value* description")).Attributes["value"])
		case "upstream_input":
			f.upstreams[b.Labels[0]] = l.upstream(b)
		case "deployment_group":
			f.groups[b.Labels[0]] = l.group(b)
		case "deployment_auto_approve":
			f.groupRules[b.Labels[0]] = l.rule(b)
		case "orchestrate":
			switch b.Labels[0] {
			case "auto_approve":
				f.autoApprove = append(f.autoApprove, l.rule(b))
			case "replan":
				f.replan = append(f.replan, l.rule(b))
			default:
				l.errorf(posOf(b), "Unknown kind of rule", `An orchestrate block is "auto_approve" or "replan", not %q.`, b.Labels[0])
			}
		}
	}
	return f
}

func (l *loader) deployment(b *hcl.Block) *deployment {
	args := l.content(b.Body, schema("inputs variables deployment_group destroy import migrate")).Attributes
	d := &deployment{name: b.Labels[0], inputs: inputsOf(args["inputs"], posOf(b)), flags: map[string]*expr{}, pos: posOf(b)}
	d.inputs.ofDeployment = true
	if !addr.ValidName(d.name) {
		l.errorf(d.pos, "Invalid deployment name", "%s", config.NameRule)
	}
	if attr := args["variables"]; attr != nil {
		l.errorf(diag.PosOf(attr.Range), "Unsupported argument", `"variables" is from the private preview of Stacks. Rename it to "inputs".`)
	}
	if attr := args["deployment_group"]; attr != nil {
		d.group = new(l.blockRef(attr.Expr, "deployment_group"))
	}
	for _, name := range []string{"destroy", "import", "migrate"} {
		d.flags[name] = exprOf(args[name])
	}
	return d
}

// blockRef reads KIND.NAME, which may also be quoted, with or without its kind.
func (l *loader) blockRef(e hcl.Expression, kind string) ref {
	at := diag.PosOf(e.Range())
	text, _ := constantKey(e)
	if used := e.Variables(); len(used) == 1 {
		if _, diags := hcl.AbsTraversalForExpr(e); !diags.HasErrors() || strings.HasSuffix(at.File, ".json") {
			text = refOf(used[0]).upTo(3)
		}
	}
	if text == "" {
		l.errorf(at, "Invalid reference", "Name one block here, as %s.NAME.", kind)
	}
	return ref{path: []string{kind, strings.TrimPrefix(text, kind+".")}, pos: at}
}

func (l *loader) group(b *hcl.Block) []ref {
	args := l.content(b.Body, schema("auto_approve_checks failure_tolerance eager_plan description")).Attributes
	if v := l.literal(args["failure_tolerance"], cty.Number); !v.IsNull() && (!v.AsBigFloat().IsInt() || v.AsBigFloat().Sign() < 0) {
		l.errorf(diag.PosOf(args["failure_tolerance"].Range), "Invalid failure_tolerance", "It is a whole number, zero or more.")
	}
	if eager := l.text(args["eager_plan"]); eager != "" && eager != "on" && eager != "off" {
		l.errorf(diag.PosOf(args["eager_plan"].Range), "Invalid eager_plan", `It is "on" or "off".`)
	}
	var rules []ref
	if attr := args["auto_approve_checks"]; attr != nil {
		items, diags := hcl.ExprList(attr.Expr)
		if diags.HasErrors() {
			l.errorf(diag.PosOf(attr.Range), "Invalid auto_approve_checks", "Write the list out, as [deployment_auto_approve.NAME].")
		}
		for _, item := range items {
			rules = append(rules, l.blockRef(item, "deployment_auto_approve"))
		}
	}
	return rules
}

func (l *loader) store(b *hcl.Block) store {
	switch b.Labels[0] {
	case "varset":
		args := l.content(b.Body, schema("id name category*")).Attributes
		id, name, category := l.text(args["id"]), l.text(args["name"]), l.text(args["category"])
		if (id == "") == (name == "") {
			l.errorf(posOf(b), "Invalid variable set", "Give it either a name or an id.")
		}
		if args["category"] != nil && category != "terraform" && category != "env" {
			l.errorf(diag.PosOf(args["category"].Range), "Invalid category", `It is "terraform" or "env".`)
		}
		return store{varset: cmp.Or(name, id), env: category == "env"}
	case "tfvars":
		s := store{values: map[string]cty.Value{}}
		if attr := l.content(b.Body, schema("path*")).Attributes["path"]; attr != nil {
			s.file = path.Clean(l.text(attr))
			l.readTfvars(s, diag.PosOf(attr.Range))
		}
		return s
	}
	l.errorf(posOf(b), "Unknown kind of store", `A store is "varset" or "tfvars", not %q.`, b.Labels[0])
	return store{}
}

func (l *loader) readTfvars(s store, at diag.Pos) {
	if _, ok := l.tree.File(s.file); !ok {
		l.errorf(at, "File not found", "There is no file %q; the path starts from the stack's folder.", s.file)
		return
	}
	file, diags := module.ParseFile(l.tree, s.file)
	l.add(diags)
	if file == nil {
		return
	}
	attrs, more := file.Body.JustAttributes()
	l.add(diag.FromHCL(more))
	for name, attr := range sorted(attrs) {
		s.values[name], diags = funcs.Eval(attr.Expr, nil)
		l.add(diags)
	}
}

func (l *loader) upstream(b *hcl.Block) upstream {
	args := l.content(b.Body, schema("type* source*")).Attributes
	if args["type"] != nil && l.text(args["type"]) != "stack" {
		l.errorf(diag.PosOf(args["type"].Range), "Invalid type", `An upstream_input has type = "stack".`)
	}
	source := l.text(args["source"])
	name := source[strings.LastIndex(source, "/")+1:]
	if args["source"] != nil && name == "" {
		l.errorf(diag.PosOf(args["source"].Range), "Invalid source", "It must end in the name of the stack that publishes the values.")
	}
	return upstream{name, posOf(b)}
}
