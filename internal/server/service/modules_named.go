package service

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/server/catalog"
)

// This file knows the convention by which the repository OWNER/terraform-SYSTEM-NAME holds the module OWNER/NAME/SYSTEM.

// conventionalAddress returns the address that a repository's URL implies, or "".
func conventionalAddress(repo string) string {
	parts := strings.FieldsFunc(strings.TrimSuffix(strings.TrimRight(repo, "/"), ".git"), func(r rune) bool { return strings.ContainsRune(`/\:`, r) })
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "_git" }) // as Azure DevOps has it
	if len(parts) < 2 {
		return ""
	}
	words := strings.SplitN(parts[len(parts)-1], "-", 3)
	if len(words) < 3 || !strings.EqualFold(words[0], "terraform") {
		return ""
	}
	address := parts[len(parts)-2] + "/" + words[2] + "/" + strings.ToLower(words[1])
	if catalog.CheckModuleAddress(address) != nil {
		return ""
	}
	return address
}

// connectedModules returns a module for each repository of a stack or a connected repository that is named as one.
func (s *Service) connectedModules() (found []NewModule, _ error) {
	connections, err := catalog.Connections.ByStack(s.store, "")
	for _, c := range connections {
		if address := conventionalAddress(c.Repo); address != "" {
			found = append(found, NewModule{Address: address, ModuleOrigin: ModuleOrigin{Repo: c.Repo}})
		}
	}
	slices.SortFunc(found, func(a, b NewModule) int { return strings.Compare(a.Address+" "+a.Repo, b.Address+" "+b.Repo) })
	return slices.CompactFunc(found, func(a, b NewModule) bool { return forge.SameRepo(a.Repo, b.Repo) }), err
}

// SuggestedModules lists the connected repositories that are named as modules and are not published. None is published
// by itself, since that would show it to people who may not see its stacks.
func (s *Service) SuggestedModules(ctx context.Context) ([]NewModule, error) {
	if _, err := admin(ctx); err != nil {
		return nil, err
	}
	published, err := catalog.Modules.List(s.store.Server())
	if err != nil {
		return nil, err
	}
	found, err := s.connectedModules()
	return slices.DeleteFunc(found, func(n NewModule) bool {
		return slices.ContainsFunc(published, func(m catalog.Module) bool {
			return m.Key() == catalog.ModuleKey(n.Address) || forge.SameRepo(m.Repo, n.Repo)
		})
	}), err
}

// completeModule fills in the address or the repository from the other, and checks all fields.
func (s *Service) completeModule(n *NewModule) (err error) {
	n.Address, n.Repo, n.Credential = strings.TrimSpace(n.Address), strings.TrimSpace(n.Repo), strings.TrimSpace(n.Credential)
	if n.Address == "" {
		n.Address = conventionalAddress(n.Repo)
	}
	if n.Address == "" {
		return diag.Errorf("Say which address", "Give NAMESPACE/NAME/SYSTEM, such as acme/vpc/aws, or a repository that is named OWNER/terraform-SYSTEM-NAME.")
	}
	invalid := catalog.CheckModuleAddress(n.Address)
	if n.Repo == "" && invalid != nil {
		return invalid
	}
	if n.Repo == "" {
		n.Repo, err = s.connectedRepoOf(n.Address)
	}
	if err != nil {
		return err
	}
	return errors.Join(invalid, n.Check())
}

// connectedRepoOf returns the one connected repository that is named after a module. Its owner need not be the namespace.
func (s *Service) connectedRepoOf(address string) (string, error) {
	found, err := s.connectedModules()
	if err != nil {
		return "", err
	}
	parts := strings.Split(catalog.ModuleKey(address), "/")
	found = slices.DeleteFunc(found, func(n NewModule) bool {
		return !strings.HasSuffix(catalog.ModuleKey(n.Address), "/"+parts[1]+"/"+parts[2])
	})
	if len(found) != 1 {
		return "", diag.Errorf("Say which repository", "%d connected repositories are named terraform-%s-%s. Give the URL of the module's.", len(found), parts[2], parts[1])
	}
	return found[0].Repo, nil
}
