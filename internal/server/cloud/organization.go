package cloud

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/internal/server/auth"
)

// A server is one organization, which answers to any name. So does each project.

func (c *call) organization() *tfe.Organization {
	return &tfe.Organization{Name: cmp.Or(c.r.PathValue("org"), "terrace")}
}

func organization(c *call) error { return answer(c, http.StatusOK, c.organization()) }

func entitlements(c *call) error {
	return answer(c, http.StatusOK, &tfe.Entitlements{ID: "org-terrace", Operations: true, StateStorage: true, PrivateModuleRegistry: true})
}

func projects(c *call) error {
	var list []*tfe.Project
	for name := range strings.SplitSeq(c.r.URL.Query().Get("filter[names]"), ",") {
		if name != "" {
			list = append(list, project(name))
		}
	}
	return answerPage(c, list)
}

func project(name string) *tfe.Project { return &tfe.Project{ID: projectID.of(name), Name: name} }

func account(c *call) error {
	p := auth.From(c.ctx())
	return answer(c, http.StatusOK, &tfe.User{ID: "user-" + p.ID, Username: p.Name, Email: p.Email, IsServiceAccount: p.Service})
}
