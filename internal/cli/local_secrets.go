package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/cli/selection"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/secret"
	"github.com/terrace/terrace/internal/store"
)

func (t localTarget) secretDeployments(ctx context.Context, name string, o *secretOptions) ([]string, error) {
	src, err := t.inv.folder.ReadSource(ctx)
	if err != nil {
		return nil, err
	}
	_, declared := src.Stack.Variables[name]
	if !declared && !o.env {
		t.inv.Warn(diag.Warnf("No variable is named "+name,
			"The secret has no effect until one is. For an environment variable, add --env.%s", diag.Suggest(name, slices.Collect(maps.Keys(src.Stack.Variables)))))
	}
	named := t.inv.options.deployments
	if o.all && len(named) == 0 {
		return []string{""}, nil
	}
	names, err := selection.Pick(src.Stack.DeploymentNames(), named)
	if err != nil {
		return nil, err
	}
	return names, selection.RequireExplicit(names, len(named) > 0)
}

func (t localTarget) secretStore(ctx context.Context, access local.Access) (secretStore, error) {
	p, err := t.inv.folder.Open(ctx, access)
	return localSecrets{p}, err
}

// localSecrets are the secrets in a stack's store.
type localSecrets struct{ p *pipeline.Pipeline }

func (l localSecrets) secrets(context.Context, string) ([]store.Secret, error) {
	return l.p.Store.Secrets()
}

func (l localSecrets) setSecrets(_ context.Context, names []store.SecretName, value string) error {
	return secret.Set(l.p.Store, l.p.Actor(), names, value)
}

func (l localSecrets) removeSecrets(_ context.Context, names []store.SecretName) error {
	return secret.Remove(l.p.Store, l.p.Actor(), names)
}
