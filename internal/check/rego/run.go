package rego

import (
	"slices"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// Run is what the policies of a set may know about a run. They read it as input.run, in HCP Terraform's form.
type Run struct {
	ID, By, Message string
	Created         time.Time
	// Commit is "" if the files are not those of a commit.
	Commit                                     string
	Destroy, Refresh, RefreshOnly, Speculative bool
	Replace, Targets                           []string
	Variables                                  map[string]Variable
	// Organization and Project are "" if they are not known.
	Organization, Project string
	Workspace             Workspace
}

// Variable describes a variable that is set. Its value is never given.
type Variable struct{ Env, Sensitive bool }

// Workspace describes the unit that is planned.
type Workspace struct {
	Name, Description, Dir string
	Remote, AutoApply      bool
	Tags                   []string // names, or pairs such as env=prd
	// Repository is a path on a git host, such as acme/infra. It is "" if runs do not follow a repository.
	Repository, Branch string
}

// unknown is a field of input.run that has no true value here. A placeholder stands in for it, because a rule that
// compared a missing or invented value would let every plan pass.
type unknown struct{ parent, key, remedy string }

func (u unknown) placeholder() string { return "(unknown " + u.parent + " " + u.key + ")" }

// document returns input.run, and its fields that are placeholders.
func (r Run) document() (document, []unknown) {
	var unknowns []unknown
	known := func(value string, u unknown) string {
		if value != "" {
			return value
		}
		unknowns = append(unknowns, u)
		return u.placeholder()
	}
	variables := document{}
	for name, v := range r.Variables {
		category := "input"
		if v.Env {
			category = "environment"
		}
		variables[name] = document{"category": category, "sensitive": v.Sensitive}
	}
	w := r.Workspace
	tags, bindings := []string{}, []any{}
	for _, tag := range w.Tags {
		key, value, _ := strings.Cut(tag, "=")
		tags, bindings = append(tags, key), append(bindings, document{"key": key, "value": orNull(value), "inherited": false})
	}
	workspace := document{
		"id":         known("", unknown{"workspace", "id", "Use the workspace's name."}),
		"created_at": known("", unknown{"workspace", "created_at", "Use the workspace's name or tags."}),
		"name":       w.Name, "description": orNull(w.Description), "auto_apply": w.AutoApply, "tags": tags, "tag_bindings": bindings,
		"working_directory": w.Dir, "execution_mode": "local", "vcs_repo": nil,
	}
	if w.Remote {
		workspace["execution_mode"] = "remote"
	}
	if w.Repository != "" {
		workspace["vcs_repo"] = document{"identifier": w.Repository, "display_identifier": w.Repository, "branch": w.Branch, "ingress_submodules": true}
	}
	remedy := func(variable string) string {
		if w.Remote {
			return "An administrator can set " + variable + " for the server, and name it in --pass-env."
		}
		return "Set " + variable + "."
	}
	doc := document{
		"id": r.ID, "created_at": r.Created.UTC().Format(time.RFC3339), "created_by": r.By, "message": r.Message, "commit_sha": orNull(r.Commit),
		"is_destroy": r.Destroy, "refresh": r.Refresh, "refresh_only": r.RefreshOnly, "speculative": r.Speculative,
		"variables": variables, "workspace": workspace,
		"organization": document{"name": known(r.Organization, unknown{"organization", "name", remedy(OrganizationVariable)})},
		"project": document{
			"id":   known("", unknown{"project", "id", "Use the project's name."}),
			"name": known(r.Project, unknown{"project", "name", remedy(ProjectVariable)}),
		},
	}
	for key, addresses := range map[string][]string{"replace_addrs": r.Replace, "target_addrs": r.Targets} {
		if len(addresses) > 0 { // HCP Terraform leaves them undefined otherwise
			doc[key] = addresses
		}
	}
	return doc, unknowns
}

// The environment variables in which the engines, too, look for these names.
const (
	OrganizationVariable = "TF_CLOUD_ORGANIZATION"
	ProjectVariable      = "TF_CLOUD_PROJECT"
)

func orNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

// unknownReads watches an evaluation to learn which placeholders it reads. OPA unifies every value that it reads with
// something, whichever variables and functions lead to it.
type unknownReads struct {
	watched map[ast.String]unknown
	read    []unknown
}

// watchUnknowns watches only the fields whose keys are among a policy's words. Tracing is slow, and a policy that merely
// walks over all of its input does not depend on them.
func watchUnknowns(unknowns []unknown, words map[string]bool) *unknownReads {
	w := &unknownReads{watched: map[ast.String]unknown{}}
	for _, u := range unknowns {
		if words[u.parent] && words[u.key] {
			w.watched[ast.String(u.placeholder())] = u
		}
	}
	return w
}

func (w *unknownReads) Enabled() bool             { return len(w.watched) > 0 }
func (*unknownReads) Config() topdown.TraceConfig { return topdown.TraceConfig{} }

func (w *unknownReads) TraceEvent(e topdown.Event) {
	expr, ok := e.Node.(*ast.Expr)
	if !ok || e.Op != topdown.UnifyOp {
		return
	}
	for _, operand := range expr.Operands() {
		text, _ := operand.Value.(ast.String)
		if u, watched := w.watched[text]; watched && !slices.Contains(w.read, u) {
			w.read = append(w.read, u)
		}
	}
}
