package hcp

import (
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"

	tfe "github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/hcp/origin"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/server/service"
)

// importPolicySets copies the OPA policy sets that check a workspace of this import, and marks the workspaces that lose a check.
func (im *importer) importPolicySets(ctx context.Context, settings api.Settings) {
	var members []*workspace
	for _, k := range im.working() {
		members = append(members, k.members...)
	}
	for _, w := range members {
		w.unchecked = w.unchecked || slices.Contains(im.organization.Hidden, origin.PolicySets)
	}
	for _, set := range im.organization.PolicySets {
		checked := slices.DeleteFunc(slices.Clone(members), func(w *workspace) bool { return !checks(set, w) })
		if len(checked) == 0 || ctx.Err() != nil {
			continue
		}
		err := im.importPolicySet(ctx, set, settings)
		if err == nil {
			im.result.PolicySets = append(im.result.PolicySets, set.Name)
			continue
		}
		im.add(kindPolicy, set.Name, reasonOf(diag.From(err)))
		for _, w := range checked {
			w.unchecked = true
		}
	}
}

// checks reports whether a policy set applies to a workspace. One that chooses by tags may apply to any.
func checks(set *tfe.PolicySet, w *workspace) bool {
	isIt := func(other *tfe.Workspace) bool { return other.ID == w.ID }
	holdsIt := func(p *tfe.Project) bool { return w.Project != nil && p.ID == w.Project.ID }
	if slices.ContainsFunc(set.WorkspaceExclusions, isIt) || slices.ContainsFunc(set.ProjectExclusions, holdsIt) {
		return false
	}
	return set.Global || len(set.TagSelectors) > 0 || slices.ContainsFunc(set.Workspaces, isIt) || slices.ContainsFunc(set.Projects, holdsIt)
}

func (im *importer) importPolicySet(ctx context.Context, set *tfe.PolicySet, settings api.Settings) error {
	mark := "Imported from " + im.from.Identity(set.ID) + "."
	existing, taken := settings.PolicySets[set.Name]
	switch {
	case set.Kind != tfe.OPA:
		return diag.Errorf("It is written in "+cmp.Or(string(set.Kind), string(tfe.Sentinel))+", and Terrace runs only OPA", "")
	case len(set.TagSelectors) > 0:
		return diag.Errorf("It chooses its workspaces by tags", "")
	case set.VCSRepo == nil && len(set.Policies) == 0:
		return diag.Errorf("Its files were uploaded, and cannot be read back", "")
	case taken && !strings.Contains(existing.Description, mark):
		return diag.Errorf("The server already has another policy set of that name", "")
	}
	change := service.PolicySetChange{Name: set.Name}
	change.Stacks, change.Except = im.scopeOf(set)
	if taken { // its files may have been edited since, so it only gains the stacks that are new
		gains := slices.DeleteFunc(change.Stacks, func(name string) bool { return len(existing.Stacks) == 0 || slices.Contains(existing.Stacks, name) })
		if len(gains) == 0 {
			return nil
		}
		change.Stacks, change.Except = slices.Concat(existing.Stacks, gains), nil
	}
	if im.DryRun {
		return nil
	}
	if !taken {
		var err error
		change.Description, change.Overridable = new(strings.TrimSpace(set.Description+" "+mark)), set.Overridable
		change.Files, err = im.policyFiles(ctx, set)
		if err != nil {
			return err
		}
	}
	_, err := client.Send[report.Header](ctx, im.server, http.MethodPost, "/policy-sets", change)
	return err
}

// scopeOf returns the stacks that a set is to check. It checks a whole stack if it checked any of its workspaces.
// A global set checks later stacks too, but not those that the server had before.
func (im *importer) scopeOf(set *tfe.PolicySet) (stacks, except []string) {
	except = slices.Clone(im.foreign)
	for _, k := range im.layout {
		unchecked := slices.DeleteFunc(slices.Clone(k.all), func(w *workspace) bool { return checks(set, w) })
		switch {
		case slices.Contains(im.foreign, k.name):
		case len(unchecked) == len(k.all):
			except = append(except, k.name)
		default:
			stacks = append(stacks, k.name)
			for _, w := range unchecked {
				im.note(w, kindPolicyScope, "%s now checks it too", set.Name)
			}
		}
	}
	if set.Global {
		return nil, except
	}
	return stacks, nil
}

func (im *importer) policyFiles(ctx context.Context, set *tfe.PolicySet) (map[string]string, error) {
	if set.VCSRepo != nil {
		return clonePolicies(ctx, set)
	}
	type declared struct {
		Query       *string `json:"query"`
		Level       string  `json:"enforcement_level"`
		Description string  `json:"description,omitempty"`
	}
	files, policies := map[string]string{}, map[string]declared{}
	for _, p := range set.Policies {
		code, err := im.from.Policy(ctx, p)
		if err != nil {
			return nil, err
		}
		level, older := p.EnforcementLevel, p.Enforce //nolint:staticcheck // older releases of Terraform Enterprise send only this
		if level == "" && len(older) > 0 {
			level = older[0].Mode
		}
		files[p.Name+".rego"], policies[p.Name] = string(code), declared{p.Query, string(level), p.Description}
	}
	text, err := json.MarshalIndent(map[string]map[string]declared{"policy": policies}, "", "  ")
	files["policies.json"] = string(text)
	return files, err
}

// policyFileNames are the files that a policy set can have besides its Rego.
var policyFileNames = []string{"policies.hcl", "policies.json", "data.json", "data.yaml", "data.yml"}

// clonePolicies reads a set from its repository, with the user's own access, since the API does not give its files.
func clonePolicies(ctx context.Context, set *tfe.PolicySet) (map[string]string, error) {
	if err := gitremote.CheckURL(set.VCSRepo.RepositoryHTTPURL); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "terrace-policies-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	args := []string{"clone", "--quiet", "--depth=1"}
	if set.VCSRepo.Branch != "" {
		args = append(args, "--branch="+set.VCSRepo.Branch)
	}
	if _, err := git.Run(ctx, dir, append(args, "--", set.VCSRepo.RepositoryHTTPURL, ".")...); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	top, err := fs.Sub(root.FS(), path.Clean(strings.Trim(set.PoliciesPath, "/")))
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	return files, fs.WalkDir(top, ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() || path.Ext(name) != ".rego" && !slices.Contains(policyFileNames, e.Name()) {
			return err
		}
		text, err := fs.ReadFile(top, name)
		files[name] = string(text)
		return err
	})
}
