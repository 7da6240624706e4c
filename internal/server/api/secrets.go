package api

import (
	"context"
	"net/http"

	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/store"
)

// Secrets lists secrets, without their values.
type Secrets struct {
	report.Header
	Secrets []service.SecretInfo `json:"secrets"`
}

// SecretValue is the body that sets a secret of a variable set.
type SecretValue struct {
	Value string `json:"value" writeOnly:"true"`
	Env   bool   `json:"env,omitempty" doc:"An environment variable, not a Terraform variable."`
}

// StackSecret is the body that sets a secret of a stack.
type StackSecret struct {
	SecretValue
	Deployment string `json:"deployment,omitempty" doc:"By default, all of them."`
	Imported   bool   `json:"imported,omitempty" doc:"For terrace hcp import: leave a secret that a person has entered."`
}

// OnSecret names a secret in a path.
type OnSecret struct {
	Secret string `path:"secret"`
}

func (a *api) secrets(ctx context.Context, stack string) (Secrets, error) {
	secrets, err := a.service.Secrets(ctx, stack)
	return Secrets{head(), report.List(secrets)}, err
}

func (a *api) secretRoutes() {
	add(a, route{"GET /stacks/{name}/secrets", "list-secrets", "List the secrets that a stack may read", http.StatusOK, anyone},
		func(ctx context.Context, in *OnStack) (Secrets, error) { return a.secrets(ctx, in.Name) })
	add(a, route{"PUT /stacks/{name}/secrets/{secret}", "set-secret", "Set a stack's secret", http.StatusOK, a.onStack(auth.Manage)},
		func(ctx context.Context, in *struct {
			OnStack
			OnSecret
			Body StackSecret
		}) (report.Header, error) {
			set := a.service.SetSecret
			if in.Body.Imported {
				set = a.service.ImportSecret
			}
			return head(), set(ctx, in.Name, store.SecretName{Name: in.Secret, Deployment: in.Body.Deployment, Env: in.Body.Env}, in.Body.Value)
		})
	add(a, route{"DELETE /stacks/{name}/secrets/{secret}", "delete-secret", "Remove a stack's secret", http.StatusOK, a.onStack(auth.Manage)},
		func(ctx context.Context, in *struct {
			OnStack
			OnSecret
			Deployment string `query:"deployment"`
			Env        bool   `query:"env"`
		}) (report.Header, error) {
			return head(), a.service.DeleteSecret(ctx, in.Name, store.SecretName{Name: in.Secret, Deployment: in.Deployment, Env: in.Env})
		})
	add(a, route{"GET /varsets", "list-varset-secrets", "List the secrets of all variable sets", http.StatusOK, a.admin},
		func(ctx context.Context, _ *struct{}) (Secrets, error) { return a.secrets(ctx, "") })
	add(a, route{"PUT /varsets/{varset}/secrets/{secret}", "set-varset-secret", "Set a variable set's secret", http.StatusOK, a.admin},
		func(ctx context.Context, in *struct {
			Varset string `path:"varset"`
			OnSecret
			Body SecretValue
		}) (report.Header, error) {
			return head(), a.service.SetSecret(ctx, "", store.SecretName{Name: in.Secret, Varset: in.Varset, Env: in.Body.Env}, in.Body.Value)
		})
	add(a, route{"DELETE /varsets/{varset}/secrets/{secret}", "delete-varset-secret", "Remove a variable set's secret", http.StatusOK, a.admin},
		func(ctx context.Context, in *struct {
			Varset string `path:"varset"`
			OnSecret
			Env bool `query:"env"`
		}) (report.Header, error) {
			return head(), a.service.DeleteSecret(ctx, "", store.SecretName{Name: in.Secret, Varset: in.Varset, Env: in.Env})
		})
}
