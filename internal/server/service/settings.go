package service

import (
	"context"
	"errors"
	"maps"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// SettingsChange has the settings to replace. Its JSON is part of the API.
type SettingsChange struct {
	Ceiling       *stack.Auto       `json:"ceiling,omitempty" doc:"The most that a rule may approve: none, create-only, no-destroy or all."`
	Required      *int              `json:"required,omitempty" doc:"The fewest approvers."`
	ExcludeAuthor *bool             `json:"exclude_author,omitempty"`
	Policies      map[string]string `json:"policies,omitzero" doc:"Rego, by file name."`
	Providers     []string          `json:"providers,omitzero" doc:"The only ones that may run, such as hashicorp/*."`
	ForbidHooks   *bool             `json:"forbid_hooks,omitempty" doc:"Stops the runs of a stack that has hooks of its own."`
	Hooks         *string           `json:"hooks,omitempty" doc:"Hook blocks, as in terrace.hcl, that run in every stack."`
	RetentionDays *int              `json:"retention_days,omitempty"`
	Version       string            `json:"version,omitempty" doc:"The version that you read. If the settings have changed since, the answer is 409."`
}

// Make makes the change. Pass it to EditSettings.
func (c SettingsChange) Make(s *Settings) error {
	if err := Unchanged(c.Version, *s); err != nil {
		return err
	}
	replace(&s.Ceiling, c.Ceiling)
	replace(&s.Required, c.Required)
	replace(&s.ExcludeAuthor, c.ExcludeAuthor)
	replace(&s.ForbidHooks, c.ForbidHooks)
	replace(&s.Hooks, c.Hooks)
	replace(&s.RetentionDays, c.RetentionDays)
	replaceList(&s.Providers, c.Providers)
	if c.Policies != nil {
		s.Policies = c.Policies
	}
	return nil
}

// Settings returns the server's settings.
func (s *Service) Settings(ctx context.Context) (Settings, error) {
	if _, err := admin(ctx); err != nil {
		return Settings{}, err
	}
	return s.catalog.Settings()
}

// EditSettings changes the server's settings. They apply to every step that starts afterwards.
func (s *Service) EditSettings(ctx context.Context, edit func(*Settings) error) error {
	p, err := admin(ctx)
	if err != nil {
		return err
	}
	return s.store.Server().Update(func(tx *store.Stack) error {
		settings, _, err := catalog.ServerSettings.Get(tx, "")
		if err != nil {
			return err
		}
		if settings.Policies == nil {
			settings.Policies = map[string]string{}
		}
		before := settings
		before.Policies, before.PolicySets = maps.Clone(settings.Policies), maps.Clone(settings.PolicySets)
		if err := edit(&settings); err != nil {
			return err
		}
		if err := settings.Check(ctx, before.Oversight); err != nil {
			return err
		}
		detail := "change settings" + describeChange(before.Fingerprinted(), settings.Fingerprinted())
		return errors.Join(catalog.ServerSettings.Put(tx, "", settings), record(tx, p, run.ActionSettings, detail))
	})
}

// Mails reports whether the server can send mail.
func (s *Service) Mails() bool { return s.config.Mailer != nil }
