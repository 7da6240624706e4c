package web

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/service"
)

const policySetsPath = "/admin/policy-sets"

type policySetsView struct {
	Sets    map[string]run.PolicySet
	Editing string // "" unless it names a set
}

func policySetsPage(v *visit) error {
	settings, err := v.s.Settings(v.ctx())
	if err != nil {
		return err
	}
	view := policySetsView{Sets: settings.PolicySets}
	if _, found := view.Sets[v.editedKey()]; found {
		view.Editing = v.editedKey()
	}
	return show(v, adminPage("policy-sets", "Policy sets"), view)
}

func putPolicySet(v *visit) error {
	settings, err := v.s.Settings(v.ctx())
	if err != nil {
		return err
	}
	stored := settings.PolicySets[v.editedKey()]
	stacks, except := append([]string{}, v.list("stacks")...), append([]string{}, v.list("except")...)
	added := slices.DeleteFunc(slices.Concat(stacks, except), func(name string) bool {
		return slices.Contains(stored.Stacks, name) || slices.Contains(stored.Except, name)
	})
	if err := v.refuseUnknown(v.s.UnknownStacks(v.ctx(), added)); err != nil {
		return err
	}
	_, err = v.s.PutPolicySet(v.ctx(), service.PolicySetChange{
		Name: v.editedKey(), Description: new(v.trimmed("description")), Stacks: stacks, Except: except,
		Overridable: new(v.ticked("overridable")), Seen: v.trimmed("version"),
	})
	return v.doneOrError(err, policySetsPath, "saved")
}

func deletePolicySet(v *visit) error {
	return v.doneOrError(v.s.DeletePolicySet(v.ctx(), v.text("name")), policySetsPath, "removed")
}

// policyPath returns the page that has the server's policy behind a finding. The ID of a set's is server/SET/POLICY.
func policyPath(f change.Finding) string {
	if strings.Count(f.ID, "/") > 1 {
		return policySetsPath
	}
	return policiesPath
}
