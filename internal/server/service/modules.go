package service

import (
	"context"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/launch"
	"github.com/terrace/terrace/internal/server/releases"
)

// ModuleOrigin is stored by the catalog.
type ModuleOrigin = catalog.ModuleOrigin

// ModuleSummary is a published module as a list shows it.
type ModuleSummary struct {
	Address string `json:"address"`
	Source  string `json:"source" doc:"What a module block gives as its source."`
	ModuleOrigin
	Credential string    `json:"credential,omitempty"`
	Latest     string    `json:"latest,omitempty" doc:"The highest version. It is a pre-release only if there is no other."`
	Problem    diag.List `json:"problem,omitempty" doc:"Why its tags cannot be read."`
}

// ModuleDetail is a published module with its versions, highest first.
type ModuleDetail struct {
	ModuleSummary
	Versions []releases.Version `json:"versions"`
}

// ModuleVersion is one version, with its inputs, outputs and providers.
type ModuleVersion struct {
	releases.Version
	Modules    releases.Interfaces `json:"modules,omitempty" doc:"Its own module under a dot, and each submodule under modules/NAME."`
	Unreadable diag.List           `json:"unreadable,omitempty" doc:"Why its files cannot be read."`
}

func (s *Service) moduleDetail(m catalog.Module, versions []releases.Version) ModuleDetail {
	return ModuleDetail{
		ModuleSummary{
			Address: m.Address, Source: catalog.BareHost(s.config.URL) + "/" + m.Address, ModuleOrigin: m.ModuleOrigin,
			Credential: m.Credential, Latest: releases.Latest(versions), Problem: m.Problem,
		},
		append([]releases.Version{}, versions...),
	}
}

// Modules lists the published modules, which everyone who is signed in may see. It asks no git host.
func (s *Service) Modules(ctx context.Context) ([]ModuleSummary, error) {
	if _, err := caller(ctx); err != nil {
		return nil, err
	}
	all, err := catalog.Modules.List(s.store.Server())
	var list []ModuleSummary
	for _, m := range all {
		pins, err := m.Pins(s.store)
		if err != nil {
			return nil, err
		}
		list = append(list, s.moduleDetail(m, releases.Of(m, pins)).ModuleSummary)
	}
	return list, err
}

// Module returns a published module with its versions as they are now.
func (s *Service) Module(ctx context.Context, address string) (ModuleDetail, error) {
	if err := mayReadModules(ctx); err != nil {
		return ModuleDetail{}, err
	}
	m, versions, err := s.releases.Versions(ctx, address)
	return s.moduleDetail(m, versions), err
}

// ModuleVersion describes one version of a module.
func (s *Service) ModuleVersion(ctx context.Context, address, version string) (described ModuleVersion, _ error) {
	if _, err := caller(ctx); err != nil {
		return described, err
	}
	m, versions, err := s.releases.Versions(ctx, address)
	if err != nil {
		return described, err
	}
	described.Version, err = releases.Find(m, versions, version)
	if err != nil {
		return described, err
	}
	described.Modules, err = s.releases.Describe(ctx, m, described.Version)
	if launch.ForUser(err) {
		described.Unreadable, err = diag.From(err), nil
	}
	return described, err
}
