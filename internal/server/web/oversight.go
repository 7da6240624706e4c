package web

import (
	"errors"
	"maps"

	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/stack"
)

const policiesPath = "/admin/policies"

type policiesView struct {
	Policies map[string]string
	Editing  string
	Unsaved  string // the Rego of a stale form, which would otherwise be lost
}

func policiesPage(v *visit) error {
	settings, err := v.s.Settings(v.ctx())
	if err != nil {
		return err
	}
	view := policiesView{Policies: map[string]string{}, Editing: v.editedKey()}
	maps.Copy(view.Policies, settings.Policies) // with none, the version must still be that of an empty map
	if v.stale && v.ticked("rego") {
		view.Editing, view.Unsaved = v.trimmed("name"), v.text("rego")
	}
	return show(v, adminPage("policies", "Policies"), view)
}

func (v *visit) editPolicies(edit func(policies map[string]string)) error {
	return v.s.EditSettings(v.ctx(), func(s *service.Settings) error {
		if err := service.Unchanged(v.trimmed("version"), s.Policies); err != nil {
			return err
		}
		edit(s.Policies)
		return nil
	})
}

func putPolicy(v *visit) error {
	return v.doneOrError(v.editPolicies(func(policies map[string]string) { policies[v.trimmed("name")] = v.text("rego") }), policiesPath, "saved")
}

func deletePolicy(v *visit) error {
	return v.doneOrError(v.editPolicies(func(policies map[string]string) { delete(policies, v.text("name")) }), policiesPath, "removed")
}

// limitsOf returns the settings that the page of limits shows.
func limitsOf(s service.Settings) service.Settings {
	s.Policies, s.PolicySets, s.Hooks, s.ForbidHooks = nil, nil, "", false
	return s
}

func limitsPage(v *visit) error {
	settings, err := v.s.Settings(v.ctx())
	if err != nil {
		return err
	}
	return show(v, adminPage("limits", "Limits"), limitsOf(settings))
}

func putLimits(v *visit) error {
	approvers, badApprovers := v.integer("required", "the number of approvers")
	days, badDays := v.integer("retention_days", "the days of retention")
	if err := errors.Join(badApprovers, badDays); err != nil {
		return err
	}
	return v.doneOrError(v.s.EditSettings(v.ctx(), func(s *service.Settings) error {
		if err := service.Unchanged(v.trimmed("version"), limitsOf(*s)); err != nil {
			return err
		}
		s.Ceiling, s.Required, s.ExcludeAuthor = stack.Auto(v.trimmed("ceiling")), approvers, v.ticked("exclude_author")
		s.Providers, s.RetentionDays = v.list("providers"), days
		return nil
	}), "/admin/limits", "saved")
}
