package api

import (
	"context"
	"net/http"
	"slices"

	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/service"
)

// PolicySet is one policy set, as it is stored.
type PolicySet struct {
	report.Header
	Name string `json:"name"`
	run.PolicySet
}

func (a *api) policySetRoutes() {
	add(a, route{"POST /policy-sets", "put-policy-set", "Add a policy set, or change the given fields of one", http.StatusCreated, a.admin},
		func(ctx context.Context, in *body[service.PolicySetChange]) (PolicySet, error) {
			set, err := a.service.PutPolicySet(ctx, in.Body)
			if err != nil {
				return PolicySet{}, err
			}
			warnings, err := a.service.UnknownStacks(ctx, slices.Concat(in.Body.Stacks, in.Body.Except))
			return PolicySet{report.Head(warnings), in.Body.Name, set}, err
		})
	add(a, route{"DELETE /policy-sets/{name}", "delete-policy-set", "Remove a policy set", http.StatusOK, a.admin},
		func(ctx context.Context, in *named) (report.Header, error) {
			return head(), a.service.DeletePolicySet(ctx, in.Name)
		})
}
