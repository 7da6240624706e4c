package catalog

import (
	"context"
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/policy"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Settings apply to every stack, and no repository can weaken them. Their JSON is stored, and is part of the API.
type Settings struct {
	run.Oversight
	// Providers, if any, are the only ones that may run, such as hashicorp/*.
	Providers []string `json:"providers,omitempty"`
	// RetentionDays is how long ended runs are kept; 0 keeps applies for ever, and plans for store.PlanDays.
	RetentionDays int `json:"retention_days,omitempty"`
}

// Check reports all that is invalid. Stored has the policies and sets from before the change.
func (s Settings) Check(ctx context.Context, stored run.Oversight) error {
	err := errors.Join(policy.CheckPolicies(ctx, s.Policies, stored.Policies), policy.CheckSets(ctx, s.PolicySets, stored.PolicySets),
		runner.CheckProviders(s.Providers), policy.CheckHooks(s.Hooks))
	if !slices.Contains([]stack.Auto{"", stack.AutoNone, stack.AutoCreateOnly, stack.AutoNoDestroy, stack.AutoAll}, s.Ceiling) {
		err = errors.Join(err, diag.Errorf("Unknown ceiling", "Choose none, create-only, no-destroy or all."))
	}
	if s.Required < 0 || s.Required > config.MaxRequired || s.RetentionDays < 0 || s.RetentionDays > 36500 {
		err = errors.Join(err, diag.Errorf("A number is out of range", "The number of approvers must be from 0 to %d, and the days of retention from 0 to 36500.", config.MaxRequired))
	}
	return err
}

// Fingerprinted returns the settings with a short hash in place of each policy, of each file of a set, and of the hooks, for the audit record.
func (s Settings) Fingerprinted() Settings {
	sets := map[string]run.PolicySet{}
	for name, set := range s.PolicySets {
		set.Files = shortHashes(set.Files)
		sets[name] = set
	}
	s.Policies, s.PolicySets = shortHashes(s.Policies), sets
	if s.Hooks != "" {
		s.Hooks = "@" + s.HooksFingerprint()[:8]
	}
	return s
}

func shortHashes(files map[string]string) map[string]string {
	hashes := map[string]string{}
	for name, text := range files {
		hashes[name] = "@" + string(source.HashOf([]byte(text)))[:8]
	}
	return hashes
}

// Settings returns the server's settings as they are now.
func (c *Catalog) Settings() (Settings, error) {
	settings, _, err := ServerSettings.Get(c.store.Server(), "")
	return settings, err
}
