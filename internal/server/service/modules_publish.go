package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/releases"
	"github.com/terrace/terrace/internal/store"
)

// NewModule publishes a module. It needs an address, a repository or both. Its JSON is part of the API.
type NewModule struct {
	Address string `json:"address,omitempty" doc:"NAMESPACE/NAME/SYSTEM. By default it comes from a repository named OWNER/terraform-SYSTEM-NAME."`
	ModuleOrigin
	Credential string `json:"credential,omitempty" doc:"A credential that is limited to some stacks, and that the module may use too."`
}

// PublishModule lets every user and run read a module, and returns warnings about it. Repeating it changes only the credential.
func (s *Service) PublishModule(ctx context.Context, n NewModule) (_ ModuleDetail, warnings diag.List, _ error) {
	p, err := admin(ctx)
	if err != nil {
		return ModuleDetail{}, nil, err
	}
	if err := s.completeModule(&n); err != nil {
		return ModuleDetail{}, nil, err
	}
	m := catalog.Module{Address: n.Address, ModuleOrigin: n.ModuleOrigin, Credential: n.Credential, By: p.Name, At: time.Now().UTC()}
	m.Tags, err = s.readTags(ctx, m)
	if err != nil {
		return ModuleDetail{}, nil, err
	}
	var pins map[string]catalog.Pin
	err = s.store.Server().Update(func(tx *store.Stack) error {
		before, found, err := catalog.Modules.Get(tx, m.Key())
		if err != nil {
			return err
		}
		if found && before.ModuleOrigin != m.ModuleOrigin {
			return conflict(before.Address+" is already published", "It comes from %s. To change that, remove the module first; the versions that were served stay as they are.", describeOrigin(before))
		}
		pins, err = m.Pins(tx.Store)
		return errors.Join(err, catalog.Modules.Put(tx, m.Key(), m), record(tx, p, run.ActionSettings, "publish module "+m.Address+" from "+describeOrigin(m)))
	})
	return s.moduleDetail(m, releases.Of(m, pins)), moduleWarnings(m, pins), err
}

func describeOrigin(m catalog.Module) string {
	words := m.Repo + ", path " + m.Path
	if m.TagPrefix != "" {
		words += ", tag prefix " + m.TagPrefix
	}
	if m.Credential != "" {
		words += ", credential " + m.Credential
	}
	return words
}

func moduleWarnings(m catalog.Module, pins map[string]catalog.Pin) (warnings diag.List) {
	if len(m.Tags) == 0 {
		warnings = append(warnings, diag.Warnf("No tag names a version yet", "Push a tag such as %sv1.0.0, or check the tag prefix.", strings.TrimSuffix(m.TagPrefix, "v")))
	}
	for _, pin := range pins {
		if !pin.Withdrawn && (pin.Path != m.Path || !forge.SameRepo(pin.Repo, m.Repo)) {
			return append(warnings, diag.Warnf("Some versions came from another place",
				"They were served under this address before, and keep their files. To withdraw one, run: terrace module rm %s --version VERSION", m.Address))
		}
	}
	return warnings
}

// readTags reads the tags of a module that is about to be published. If that fails, it names the credentials that might help.
func (s *Service) readTags(ctx context.Context, m catalog.Module) (map[string]string, error) {
	all, err := catalog.Credentials.List(s.store.Server())
	if err != nil {
		return nil, err
	}
	if m.Credential != "" && !slices.ContainsFunc(all, func(c catalog.Credential) bool { return c.Name == m.Credential }) {
		return nil, diag.Errorf("No such credential", "There is none named %q. List them with: terrace credential list", m.Credential)
	}
	tags, err := s.releases.Tags(ctx, m)
	for _, c := range all {
		if err != nil && m.Credential == "" && len(c.Stacks) > 0 && forge.Under(c.Host, m.Repo) {
			err = errors.Join(err, diag.Errorf(fmt.Sprintf("The credential %s is only for %s", c.Name, c.Reach()),
				"Every user can read a published module, so it was not used. If that is what you want, give %s as the module's credential.", c.Name))
		}
	}
	return tags, err
}

// RemoveModule stops serving a module. The versions that were served are kept, in case the address is published again.
func (s *Service) RemoveModule(ctx context.Context, address string) error {
	return remove(ctx, s, catalog.Modules, "module", catalog.ModuleKey(address))
}

// WithdrawModuleVersion drops a version's files for good. Its number is never served again, so it can never mean other files.
func (s *Service) WithdrawModuleVersion(ctx context.Context, address, version string) error {
	p, err := admin(ctx)
	if err != nil {
		return err
	}
	if _, _, err := s.releases.Versions(ctx, address); err != nil { // its tag may be new
		return err
	}
	return s.store.Server().Update(func(tx *store.Stack) error {
		m, err := catalog.PublishedModule(tx.Store, address)
		if err != nil {
			return err
		}
		pins, unread := m.Pins(tx.Store)
		v, err := releases.Find(m, releases.Of(m, pins), version)
		if err := cmp.Or(unread, err); err != nil || v.Withdrawn {
			return err
		}
		pins[v.Version] = catalog.Pin{Tag: v.Tag, Commit: v.Commit, At: time.Now().UTC(), Withdrawn: true}
		return errors.Join(catalog.ModulePins.Put(tx, m.Key(), pins), record(tx, p, run.ActionSettings, "withdraw version "+v.Version+" of module "+m.Address))
	})
}
