package api

import (
	"context"
	"net/http"

	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/server/service"
)

// Credential is one credential, without its secrets.
type Credential struct {
	report.Header
	service.CredentialInfo
	Added bool `json:"added" doc:"False if it already existed."`
}

// Credentials lists credentials, without their secrets.
type Credentials struct {
	report.Header
	Credentials []service.CredentialInfo `json:"credentials"`
}

func (a *api) credentialRoutes() {
	add(a, route{"GET /credentials", "list-credentials", "List credentials", http.StatusOK, a.admin},
		func(ctx context.Context, _ *struct{}) (Credentials, error) {
			all, err := a.service.Credentials(ctx)
			return Credentials{head(), report.List(all)}, err
		})
	add(a, route{"POST /credentials", "put-credential", "Add a credential, or change the given fields of one", http.StatusCreated, a.admin},
		func(ctx context.Context, in *body[service.CredentialChange]) (Credential, error) {
			info, added, err := a.service.PutCredential(ctx, in.Body)
			if err != nil {
				return Credential{}, err
			}
			warnings, err := a.service.UnknownStacks(ctx, in.Body.Stacks)
			return Credential{report.Head(warnings), info, added}, err
		})
	add(a, route{"DELETE /credentials/{name}", "delete-credential", "Remove a credential", http.StatusOK, a.admin},
		func(ctx context.Context, in *named) (report.Header, error) {
			return head(), a.service.DeleteCredential(ctx, in.Name)
		})
}

// Settings apply to every stack.
type Settings struct {
	report.Header
	service.Settings
	Version string `json:"version" doc:"Send it with a PATCH to get 409 if someone has changed the settings since."`
}

func (a *api) settingsRoutes() {
	a.policySetRoutes()
	read := func(ctx context.Context, _ *struct{}) (Settings, error) {
		settings, err := a.service.Settings(ctx)
		return Settings{head(), settings, service.Version(settings)}, err
	}
	add(a, route{"GET /settings", "get-settings", "Read the server's settings", http.StatusOK, a.admin}, read)
	add(a, route{"PATCH /settings", "change-settings", "Change the given settings", http.StatusOK, a.admin},
		func(ctx context.Context, in *body[service.SettingsChange]) (Settings, error) {
			if err := a.service.EditSettings(ctx, in.Body.Make); err != nil {
				return Settings{}, err
			}
			return read(ctx, nil)
		})
}

// Webhooks lists where notifications go. Their URLs are secrets.
type Webhooks struct {
	report.Header
	Webhooks []service.WebhookInfo `json:"webhooks"`
}

func (a *api) webhookRoutes() {
	add(a, route{"GET /webhooks", "list-webhooks", "List where notifications are posted", http.StatusOK, a.admin},
		func(ctx context.Context, _ *struct{}) (Webhooks, error) {
			all, err := a.service.Webhooks(ctx)
			return Webhooks{head(), report.List(all)}, err
		})
	add(a, route{"POST /webhooks", "put-webhook", "Add a webhook, or change the given fields of one", http.StatusCreated, a.admin},
		func(ctx context.Context, in *body[service.WebhookChange]) (report.Header, error) {
			if err := a.service.PutWebhook(ctx, in.Body); err != nil {
				return report.Header{}, err
			}
			warnings, err := a.service.UnknownStacks(ctx, in.Body.Stacks)
			return report.Head(warnings), err
		})
	add(a, route{"DELETE /webhooks/{name}", "delete-webhook", "Remove a webhook", http.StatusOK, a.admin},
		func(ctx context.Context, in *named) (report.Header, error) {
			return head(), a.service.DeleteWebhook(ctx, in.Name)
		})
	add(a, route{"POST /webhooks/{name}/test", "test-webhook", "Post a test message", http.StatusOK, a.admin},
		func(ctx context.Context, in *named) (report.Header, error) {
			return head(), a.service.TestWebhook(ctx, in.Name)
		})
}
