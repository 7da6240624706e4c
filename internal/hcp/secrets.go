package hcp

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	tfe "github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/hcp/origin"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/server/service"
)

// A server's variable set holds only secrets, reaches all the deployments of a stack, and wins over their files. A deployment's
// own secret wins over that. So a stack is given a set only if no deployment gets a value from it that its workspace did not.
// Every other secret is entered for its deployment alone.

// varsetNames returns a function that names a set on the server. Names start with the organization's, so that they are not
// those of the server's own sets. An ID tells apart the sets whose names would be the same.
func varsetNames(organization string, all []*tfe.VariableSet) func(*tfe.VariableSet) string {
	return func(set *tfe.VariableSet) string {
		alike := slices.DeleteFunc(slices.Clone(all), func(other *tfe.VariableSet) bool { return slug(other.Name) != slug(set.Name) })
		name := slug(set.Name)
		if len(alike) != 1 || alike[0].ID != set.ID || name == "" {
			name = slug(name + "-" + strings.TrimPrefix(set.ID, "varset-"))
		}
		return strings.ToLower(organization) + "." + name
	}
}

// placeSecrets says where each secret of a stack's workspaces belongs, and returns the sets that the stack is to read.
func placeSecrets(k *target, nameOf func(*tfe.VariableSet) string) (names []string) {
	known := map[string]origin.VariableSet{} // by name on the server
	for _, w := range k.members {
		for _, set := range w.details.Sets {
			known[nameOf(set.VariableSet)] = set
		}
	}
	if k.stored != nil { // an administrator may have added sets
		names = slices.DeleteFunc(slices.Clone(k.stored.Varsets), func(name string) bool { return !k.frozen && known[name].VariableSet != nil })
	}
	for _, set := range k.members[0].rankedSets() {
		if !k.frozen && suitsAll(set, k.members) {
			names = append(names, nameOf(set.VariableSet))
		}
	}
	for _, w := range k.members {
		for i, v := range w.values {
			first := slices.IndexFunc(names, func(name string) bool { return hasSecret(known[name], v) })
			if v.secret && v.Sensitive && v.set != nil && first >= 0 && known[names[first]].ID == v.set.ID {
				w.values[i].varset = names[first]
			}
		}
	}
	return names
}

func hasSecret(set origin.VariableSet, v value) bool {
	return slices.ContainsFunc(set.Variables, func(other origin.Variable) bool { return other.Sensitive && keyOf(other) == keyOf(v.Variable) })
}

// suitsAll reports whether a set applies to every workspace, gives one of them a secret, and would override no file.
func suitsAll(set origin.VariableSet, members []*workspace) bool {
	used := false
	for _, w := range members {
		if !slices.ContainsFunc(w.details.Sets, func(other origin.VariableSet) bool { return other.ID == set.ID }) {
			return false
		}
		for _, v := range w.values {
			if hasSecret(set, v) && !v.secret {
				return false
			}
			used = used || v.secret && v.Sensitive && v.set != nil && v.set.ID == set.ID
		}
	}
	return used
}

// checkSkip refuses to skip a variable that no workspace needs, since its name may be a typo.
// Once a workspace is imported, the name may be that of a variable which only its deployment has.
func (im *importer) checkSkip() error {
	var known []string
	for _, w := range im.selected() {
		if w.imported {
			return nil
		}
		for _, v := range w.values {
			known = append(known, v.Name)
		}
	}
	for _, name := range im.Skip {
		if !slices.Contains(known, name) {
			return diag.Errorf("No workspace of this import needs a variable named "+name, "Check --skip-variable.%s", diag.Suggest(name, known))
		}
	}
	return nil
}

// skipped returns the variables that a deployment is to do without, as this import or an earlier one was told.
func (im *importer) skipped(w *workspace) (names []string) {
	if w.stack.stored != nil {
		names = slices.Clone(w.stack.stored.Imports[w.deployment].Skipped)
	}
	for _, v := range w.values {
		if w.selected && slices.Contains(im.Skip, v.Name) && !slices.Contains(names, v.Name) {
			names = append(names, v.Name)
		}
	}
	return names
}

// storeSecrets brings the secrets of a stack's deployments up to date, as far as their values can be read.
func (im *importer) storeSecrets(ctx context.Context, k *target) {
	var stored api.Secrets
	if k.stored != nil {
		stored, k.err = client.Get[api.Secrets](ctx, im.server, client.Path("stacks", k.name, "secrets"))
	}
	for _, w := range k.members {
		if k.err != nil || !w.selected {
			continue
		}
		put, remove := im.sortSecrets(w, stored.Secrets)
		if im.DryRun {
			continue
		}
		for _, s := range remove {
			query := url.Values{"deployment": {s.Deployment}, "env": {strconv.FormatBool(s.Env)}}
			w.fail(im.server.Delete(ctx, client.Path("stacks", k.name, "secrets", s.Name)+"?"+query.Encode()))
		}
		for _, v := range put {
			body := api.StackSecret{SecretValue: api.SecretValue{Value: v.Value, Env: v.Env}, Deployment: w.deployment, Imported: true}
			_, err := client.Send[report.Header](ctx, im.server, http.MethodPut, client.Path("stacks", k.name, "secrets", v.Name), body)
			w.fail(err)
		}
	}
}

// sortSecrets returns the secrets to store and to remove, and records those that are missing or stale.
// It changes only what an import has stored, and not even that once the stack is in use.
func (im *importer) sortSecrets(w *workspace, stored []service.SecretInfo) (put []value, remove []service.SecretInfo) {
	skipped := withAll(im.skipped(w), im.Skip)
	var kept []service.SecretInfo
	for _, s := range stored {
		readable := slices.ContainsFunc(w.values, func(v value) bool { return v.Name == s.Name && v.Env == s.Env && v.secret && !v.Sensitive })
		switch {
		case !s.Imported || s.Deployment != w.deployment || slices.Contains(skipped, s.Name), readable && w.stack.frozen:
			kept = append(kept, s)
		case readable: // it is stored again below
		case w.stack.frozen:
			w.stale = append(w.stale, s.Name)
		default:
			remove = append(remove, s)
		}
	}
	for _, v := range w.values {
		entered := slices.ContainsFunc(kept, func(s service.SecretInfo) bool {
			return s.Name == v.Name && s.Env == v.Env && (s.Varset == "" || s.Varset == v.varset) && (s.Deployment == "" || s.Deployment == w.deployment)
		})
		switch {
		case !v.secret || entered || slices.Contains(skipped, v.Name):
		case v.Sensitive:
			w.missing = append(w.missing, v)
		default:
			put = append(put, v)
		}
	}
	return put, remove
}

// missingSecrets lists what must be entered again. A set's secret is listed once.
func (im *importer) missingSecrets() []Secret {
	secrets, index := []Secret{}, map[string]int{} // by command
	for _, k := range im.stacks {
		for _, w := range k.members {
			for _, v := range w.missing {
				s := im.secretOf(w, v)
				i, listed := index[s.Command]
				if !listed {
					i = len(secrets)
					secrets, index[s.Command] = append(secrets, s), i
				}
				secrets[i].Workspaces = append(secrets[i].Workspaces, w.Name)
			}
		}
	}
	return secrets
}

func (im *importer) secretOf(w *workspace, v value) Secret {
	s := Secret{Name: v.Name, Env: v.Env, HCL: v.HCL && !v.Env, Varset: v.varset, Command: im.Command + " secret set " + diag.ShellWord(v.Name)}
	if v.set != nil {
		s.FromSet = v.set.Name
	}
	if v.Env {
		s.Command += " --env"
	}
	if v.varset != "" {
		s.Command += " --varset " + diag.ShellWord(v.varset)
		return s
	}
	s.Stack, s.Deployment = w.stack.name, w.deployment
	s.Command += " --stack " + diag.ShellWord(s.Stack) + " -d " + diag.ShellWord(s.Deployment)
	return s
}
