package web

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/service"
)

// workspacesView tells how the stock CLIs reach a stack.
type workspacesView struct {
	All []catalog.Workspace
	// Block is the cloud block for the first of them.
	Block string
	// Insecure means that the server's URL is not https, which those CLIs need.
	Insecure bool
}

func (v *visit) workspacesOf(k *service.StackDetail) (workspacesView, error) {
	all, err := k.WorkspacesOf(k.Deployments)
	if k.Local || len(all) == 0 {
		return workspacesView{}, err
	}
	scheme, host, _ := strings.Cut(v.s.URL(), "://")
	organization := all[0].Organization
	if !addr.ValidName(organization) { // the server takes any
		organization = "terrace"
	}
	block := fmt.Sprintf(`terraform {
  cloud {
    hostname     = %q
    organization = %q

    workspaces {
      name = %q
    }
  }
}`, host, organization, all[0].Name)
	return workspacesView{all, block, scheme != "https"}, err
}

// workspaceFields are the values of one deployment's fields on the settings page.
type workspaceFields struct{ Deployment, Name, Usual, Tags string }

func workspaceFieldsOf(k *service.StackDetail) (all []workspaceFields) {
	described := slices.DeleteFunc(slices.Sorted(maps.Keys(k.Workspaces)), func(name string) bool { return slices.Contains(k.Deployments, name) })
	for _, name := range slices.Concat(k.Deployments, described) {
		w := k.Workspaces[name]
		all = append(all, workspaceFields{name, w.Name, addr.WorkspaceName(k.Name, name, string(addr.Main), false), strings.Join(w.Tags, ", ")})
	}
	return all
}

// workspaceChanges reads those fields.
func (v *visit) workspaceChanges() map[string]service.WorkspaceChange {
	changes := map[string]service.WorkspaceChange{}
	for field := range v.r.PostForm {
		deployment, found := strings.CutPrefix(field, "workspace:")
		if !found {
			continue
		}
		tags := []string{}
		for tag := range strings.SplitSeq(v.text("tags:"+deployment), ",") { // a tag may have spaces
			tags = append(tags, strings.TrimSpace(tag))
		}
		tags = slices.DeleteFunc(tags, func(tag string) bool { return tag == "" })
		changes[deployment] = service.WorkspaceChange{Name: new(v.trimmed(field)), Tags: tags}
	}
	return changes
}
