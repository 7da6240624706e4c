package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Settings hold for every stack, and no repository can weaken them. Their JSON is stored, and is a promise to users.
type Settings struct {
	run.Oversight
	// Providers, if any, are the only ones that may run, such as hashicorp/*.
	Providers []string `json:"providers,omitempty"`
	// RetentionDays is how long ended runs are kept; 0 keeps them for ever.
	RetentionDays int `json:"retention_days,omitempty"`
}

const serverSettings store.Shelf[Settings] = "settings"

// SettingsChange has the settings to replace. Its JSON is a promise to users.
type SettingsChange struct {
	Ceiling       *stack.Auto       `json:"ceiling,omitempty" doc:"The most that a rule may approve: none, create-only, no-destroy or all."`
	Required      *int              `json:"required,omitempty" doc:"The fewest approvers."`
	ExcludeAuthor *bool             `json:"exclude_author,omitempty"`
	Policies      map[string]string `json:"policies,omitzero" doc:"Rego, by file name."`
	Providers     []string          `json:"providers,omitzero" doc:"The only ones that may run, such as hashicorp/*."`
	RetentionDays *int              `json:"retention_days,omitempty"`
	Version       string            `json:"version,omitempty" doc:"The version that you read. If the settings have changed since, the answer is 409."`
}

// Make is the edit for EditSettings.
func (c SettingsChange) Make(s *Settings) error {
	if err := Unchanged(c.Version, *s); err != nil {
		return err
	}
	replace(&s.Ceiling, c.Ceiling)
	replace(&s.Required, c.Required)
	replace(&s.ExcludeAuthor, c.ExcludeAuthor)
	replace(&s.RetentionDays, c.RetentionDays)
	replaceList(&s.Providers, c.Providers)
	if c.Policies != nil {
		s.Policies = c.Policies
	}
	return nil
}

func (s *Service) settings() (Settings, error) {
	settings, _, err := serverSettings.Get(s.store.Server(), "")
	return settings, err
}

// Settings returns the server's settings.
func (s *Service) Settings(ctx context.Context) (Settings, error) {
	if _, err := admin(ctx); err != nil {
		return Settings{}, err
	}
	return s.settings()
}

// EditSettings changes the server's settings. They hold for every step that starts afterwards.
func (s *Service) EditSettings(ctx context.Context, edit func(*Settings) error) error {
	p, err := admin(ctx)
	if err != nil {
		return err
	}
	return s.store.Server().Update(func(tx *store.Stack) error {
		settings, _, err := serverSettings.Get(tx, "")
		if err != nil {
			return err
		}
		if settings.Policies == nil {
			settings.Policies = map[string]string{}
		}
		stored := maps.Clone(settings.Policies)
		if err := edit(&settings); err != nil {
			return err
		}
		if err := settings.check(ctx, stored); err != nil {
			return err
		}
		return errors.Join(serverSettings.Put(tx, "", settings), record(tx, p, run.ActionSettings, settings.String()))
	})
}

func (s Settings) check(ctx context.Context, storedPolicies map[string]string) error {
	err := errors.Join(pipeline.CheckPolicies(ctx, s.Policies, storedPolicies), pipeline.CheckProviders(s.Providers))
	if !slices.Contains([]stack.Auto{"", stack.AutoNone, stack.AutoCreateOnly, stack.AutoNoDestroy, stack.AutoAll}, s.Ceiling) {
		err = errors.Join(err, diag.Errorf("Unknown ceiling", "Choose none, create-only, no-destroy or all."))
	}
	if s.Required < 0 || s.Required > config.MaxRequired || s.RetentionDays < 0 || s.RetentionDays > 36500 {
		err = errors.Join(err, diag.Errorf("A number is out of range", "Approvers go from 0 to %d, and days of retention from 0 to 36500.", config.MaxRequired))
	}
	return err
}

func (s Settings) String() string {
	var policies []string
	for _, name := range slices.Sorted(maps.Keys(s.Policies)) {
		policies = append(policies, name+"@"+string(source.HashOf([]byte(s.Policies[name])))[:8])
	}
	authors, kept := "authors may approve", "for ever"
	if s.ExcludeAuthor {
		authors = "authors may not approve"
	}
	if s.RetentionDays > 0 {
		kept = "for " + report.Count(s.RetentionDays, "day")
	}
	return fmt.Sprintf("ceiling %s; at least %s; %s; policies: %s; providers: %s; runs kept %s", cmp.Or(s.Ceiling, stack.AutoAll),
		report.Count(max(s.Required, 1), "approver"), authors, cmp.Or(strings.Join(policies, ", "), "none"), cmp.Or(strings.Join(s.Providers, ", "), "any"), kept)
}

// Mails reports whether the server can send mail.
func (s *Service) Mails() bool { return s.config.Mailer != nil }
