package web

import (
	"net/http"
	"testing"

	"github.com/terrace/terrace/internal/server/service"
)

func TestAPolicySetIsShownAndEdited(t *testing.T) {
	s := newSite(t)
	s.addStack("shop")
	must(t, errOf(s.service.PutPolicySet(s.ctx(), service.PolicySetChange{Name: "base", Overridable: new(true), Files: map[string]string{
		"policies.hcl": `policy "p" { query = "data.p.deny" }`, "p.rego": "package p\ndeny := []",
	}})))
	shows(t, s.get(policySetsPath+"?edit=base"), "Edit base", "For every stack", "data.p.deny")
	s.post(policySetsPath, "edit=base&except=shpo", http.StatusUnprocessableEntity)
	s.post(policySetsPath, "edit=base&except=shop&version=old", http.StatusConflict)
	s.post(policySetsPath, "edit=base&except=shop", http.StatusSeeOther)
	shows(t, s.get(policySetsPath), "every stack, except shop", "data.p.deny", "!overridable")
	shows(t, s.get("/audit"), "policy_sets base", "!data.p.deny")
	s.post(policySetsPath+"/delete", "name=base", http.StatusSeeOther)
	shows(t, s.get(policySetsPath), "There are no policy sets")
}
