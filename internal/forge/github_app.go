package forge

import (
	"context"
	"crypto/rsa"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/google/go-github/v93/github"
	"golang.org/x/crypto/ssh"

	"github.com/terrace/terrace/internal/diag"
)

// gitHubApp gets the tokens of the app's installation on one repository.
type gitHubApp struct {
	client      *github.Client // signed as the app itself
	owner, name string

	mu             sync.Mutex
	forAPI, forGit github.InstallationToken
}

func openGitHubApp(c Config, at location) (*gitHubApp, error) {
	parsed, _ := ssh.ParseRawPrivateKey([]byte(strings.TrimSpace(strings.TrimPrefix(c.AppKey, "\ufeff"))))
	key, ok := parsed.(*rsa.PrivateKey)
	if !ok {
		return nil, diag.Errorf("Invalid key for the GitHub app", "Give the whole .pem file that the app's settings page generates.")
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, (&jose.SignerOptions{}).WithType("JWT"))
	if err != nil {
		return nil, err
	}
	client, err := gitHubClient(at, func(context.Context) (string, error) {
		// GitHub allows ten minutes, by a clock that may differ from this one.
		now := time.Now()
		token, err := jwt.Signed(signer).Claims(jwt.Claims{
			Issuer: c.AppID, IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)), Expiry: jwt.NewNumericDate(now.Add(5 * time.Minute)),
		}).Serialize()
		return "Bearer " + token, err
	})
	return &gitHubApp{client: client, owner: at.path[0], name: at.path[1]}, err
}

func (a *gitHubApp) authorization(ctx context.Context) (string, error) {
	token, err := a.token(ctx, &a.forAPI, &github.InstallationTokenOptions{Repositories: []string{a.name}})
	return "Bearer " + token, err
}

// gitToken returns a read-only token. It also covers the installation's other repositories, where modules and submodules may be.
func (a *gitHubApp) gitToken(ctx context.Context) (string, error) {
	return a.token(ctx, &a.forGit, &github.InstallationTokenOptions{Permissions: &github.InstallationPermissions{Contents: new("read")}})
}

func (a *gitHubApp) token(ctx context.Context, kept *github.InstallationToken, scope *github.InstallationTokenOptions) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Until(kept.GetExpiresAt().Time) > 30*time.Minute {
		return kept.GetToken(), nil
	}
	installation, _, err := a.client.Apps.GetRepositoryInstallation(ctx, a.owner, a.name)
	if IsNotFound(err) {
		return "", diag.Errorf("The GitHub app is not installed", "Install it on %s/%s, from the app's settings page.", a.owner, a.name)
	} else if err != nil {
		return "", err
	}
	token, _, err := a.client.Apps.CreateInstallationToken(ctx, installation.GetID(), scope)
	if err == nil && token != nil {
		*kept = *token
	}
	return token.GetToken(), err
}
