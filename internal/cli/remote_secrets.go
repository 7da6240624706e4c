package cli

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/cli/selection"
	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/store"
)

func (s *serverTarget) secretStore(context.Context, local.Access) (secretStore, error) { return s, nil }

func (s *serverTarget) secrets(ctx context.Context, varset string) (secrets []store.Secret, err error) {
	var doc api.Secrets
	if varset != "" {
		doc, err = client.Get[api.Secrets](ctx, s.Client, "/varsets")
	} else {
		doc, err = ofStack[api.Secrets](ctx, s, nil, "secrets")
	}
	for _, secret := range doc.Secrets {
		secrets = append(secrets, store.Secret{SecretName: secret.SecretName, By: secret.By, At: secret.At})
	}
	return secrets, err
}

func (s *serverTarget) secretPath(n store.SecretName) string {
	if n.Varset != "" {
		return client.Path("varsets", n.Varset, "secrets", n.Name)
	}
	return client.Path("stacks", s.stack, "secrets", n.Name)
}

func (s *serverTarget) setSecrets(ctx context.Context, names []store.SecretName, value string) error {
	for _, n := range names {
		body := api.StackSecret{SecretValue: api.SecretValue{Value: value, Env: n.Env}, Deployment: n.Deployment}
		if _, err := client.Send[report.Header](ctx, s.Client, http.MethodPut, s.secretPath(n), body); err != nil {
			return err
		}
	}
	return nil
}

func (s *serverTarget) removeSecrets(ctx context.Context, names []store.SecretName) error {
	for _, n := range names {
		query := url.Values{"env": {strconv.FormatBool(n.Env)}}
		if n.Deployment != "" {
			query.Set("deployment", n.Deployment)
		}
		if err := s.Delete(ctx, s.secretPath(n)+"?"+query.Encode()); err != nil {
			return err
		}
	}
	return nil
}

// secretDeployments accepts a deployment that the server does not know yet, since its first run may need the secret.
func (s *serverTarget) secretDeployments(ctx context.Context, _ string, o *secretOptions) ([]string, error) {
	k, err := ofStack[api.Stack](ctx, s, nil)
	named := s.inv.options.deployments
	switch {
	case err != nil:
		return nil, err
	case len(named) == 0 && o.all:
		return []string{""}, nil
	case len(named) == 0 && len(k.Deployments) == 0:
		return nil, diag.Errorf("Say which deployment", "%s has had no run yet. Add -d NAME, or --all.", k.Name)
	case len(named) == 0:
		return k.Deployments, selection.RequireExplicit(k.Deployments, false)
	}
	for _, name := range named {
		if len(k.Deployments) > 0 && !slices.Contains(k.Deployments, name) {
			s.inv.Warn(diag.Warnf(k.Name+" has run no deployment named "+name,
				"The secret has no effect until it does. It has: %s.", strings.Join(k.Deployments, ", ")))
		}
	}
	return named, nil
}
