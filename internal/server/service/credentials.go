package service

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// CredentialInfo is all that can be read back of a credential.
type CredentialInfo struct {
	Name string `json:"name"`
	// Host is host[:port], optionally with a path prefix.
	Host     string `json:"host"`
	Username string `json:"username,omitempty"`
	// Kind makes the host's repositories get pull request plans: github, gitlab, azure or gitea.
	Kind forge.Kind `json:"kind,omitempty"`
	// URL is where the host's pages start, if that does not follow from a repository's URL.
	URL   string `json:"url,omitempty"`
	AppID string `json:"app_id,omitempty"`
	// Stacks, if any, are the only ones that may use it.
	Stacks []string `json:"stacks,omitempty"`

	// The server fills in the rest.
	WebhookURL string    `json:"webhook_url,omitempty"`
	By         string    `json:"by,omitempty"`
	At         time.Time `json:"at,omitzero"`
}

// Reach words which stacks may use the credential.
func (c CredentialInfo) Reach() string { return cmp.Or(strings.Join(c.Stacks, ", "), "all stacks") }

// Credential opens private repositories, modules and registries on one host. Its JSON is stored.
type Credential struct {
	CredentialInfo
	Token         string `json:"token,omitempty"`
	SSHKey        string `json:"ssh_key,omitempty"`
	KnownHosts    string `json:"known_hosts,omitempty"`
	AppKey        string `json:"app_key,omitempty"`
	WebhookSecret string `json:"webhook_secret,omitempty"`
}

const credentials store.Shelf[Credential] = "credential"

func (c Credential) git() gitremote.Credential {
	return gitremote.Credential{Host: c.Host, Username: c.Username, Token: c.Token, SSHKey: c.SSHKey, KnownHosts: c.KnownHosts}
}

func (c Credential) forge() forge.Config {
	return forge.Config{Kind: c.Kind, URL: c.URL, Token: c.Token, AppID: c.AppID, AppKey: c.AppKey, WebhookSecret: c.WebhookSecret}
}

func (c Credential) serves(stackName string) bool {
	return len(c.Stacks) == 0 || slices.Contains(c.Stacks, stackName)
}

func bareHost(host string) string {
	return strings.TrimPrefix(strings.TrimPrefix(host, "https://"), "http://")
}

// site returns the credential's host[:port].
func (c Credential) site() string {
	site, _, _ := strings.Cut(bareHost(c.Host), "/")
	return site
}

func (c Credential) check() error {
	if !addr.ValidName(c.Name) {
		return diag.Errorf("Invalid credential name", "Use letters, digits, dashes and dots, as in github-acme.")
	}
	if c.Token+c.SSHKey+c.AppKey == "" {
		return diag.Errorf("The credential is empty", "Give a token, an SSH key, or a GitHub app's key.")
	}
	dir, err := os.MkdirTemp("", "terrace")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if _, err := gitremote.Env([]gitremote.Credential{c.git()}, dir); err != nil {
		return err
	}
	if c.Kind == "" && c.AppID+c.AppKey+c.WebhookSecret+c.URL != "" {
		return diag.Errorf("Say which kind of git host it is", "Apps and webhooks need one of: github, gitlab, azure, gitea.")
	}
	if c.Kind == "" {
		return nil
	}
	example := "/owner/repository"
	if c.Kind == forge.Azure {
		example = "/organization/project/_git/repository"
	}
	_, err = forge.Open(c.forge(), cmp.Or(strings.TrimRight(c.URL, "/"), "https://"+c.site())+example)
	return err
}

// Credentials lists the credentials, without their secrets.
func (s *Service) Credentials(ctx context.Context) ([]CredentialInfo, error) {
	if _, err := admin(ctx); err != nil {
		return nil, err
	}
	all, err := credentials.List(s.store.Server())
	var infos []CredentialInfo
	for _, c := range all {
		infos = append(infos, s.infoOf(c))
	}
	return infos, err
}

func (s *Service) infoOf(c Credential) CredentialInfo {
	c.WebhookURL = ""
	if c.WebhookSecret != "" {
		c.WebhookURL = s.config.URL + WebhookPath + c.Name
	}
	return c.CredentialInfo
}

// DeleteCredential removes a credential.
func (s *Service) DeleteCredential(ctx context.Context, name string) error {
	return remove(ctx, s, credentials, "credential", name)
}

// remove deletes one of the server's own documents, for an administrator.
func remove[T any](ctx context.Context, s *Service, shelf store.Shelf[T], what, name string) error {
	p, err := admin(ctx)
	if err != nil {
		return err
	}
	return s.store.Server().Update(func(tx *store.Stack) error {
		if _, found, err := shelf.Get(tx, name); !found {
			return cmp.Or(err, notFound(what, name))
		}
		return errors.Join(shelf.Delete(tx, name), record(tx, p, run.ActionSettings, "remove "+what+" "+name))
	})
}

type hostKey struct {
	config forge.Config
	repo   string
}

// hostCredential returns the narrowest credential that makes a stack's repository one on a known git host.
func hostCredential(all []Credential, k *Stack) (best Credential) {
	for _, c := range all {
		narrower := len(c.Host) > len(best.Host) || len(c.Host) == len(best.Host) && len(c.Stacks) > 0 && len(best.Stacks) == 0
		if c.Kind != "" && c.serves(k.Name) && forge.Under(c.Host, k.Repo) && narrower {
			best = c
		}
	}
	return best
}

// host returns the git host of a stack's repository, or nil.
func (s *Service) host(k *Stack) (forge.Host, error) {
	all, err := credentials.List(s.store.Server())
	c := hostCredential(all, k)
	if c.Kind == "" {
		return nil, err
	}
	return s.hosts.get(hostKey{c.forge(), k.Repo}, func() (forge.Host, error) { return forge.Open(c.forge(), k.Repo) })
}

// grantOf changes whenever a credential's secrets do. It is keyed, so that it cannot confirm a guess at one.
func (s *Service) grantOf(c Credential) string {
	return s.store.PassHash(strings.Join([]string{"credential", c.Name, c.Username, c.Token, c.SSHKey, c.AppID, c.AppKey}, "\x00"))
}

// fetching returns what a stack may fetch with. On an error from its git host, it still returns the others.
func (s *Service) fetching(ctx context.Context, k *Stack) (granted []gitremote.Credential, err error) {
	all, err := credentials.List(s.store.Server())
	if err != nil {
		return nil, err
	}
	// Of two for one host the last is used, which must be the one that names the stack.
	slices.SortStableFunc(all, func(a, b Credential) int { return min(len(a.Stacks), 1) - min(len(b.Stacks), 1) })
	for _, c := range all {
		if c.serves(k.Name) && c.Token+c.SSHKey != "" {
			lent := c.git()
			lent.Grant = s.grantOf(c)
			granted = append(granted, lent)
		}
	}
	app := hostCredential(all, k)
	if app.AppID == "" {
		return granted, nil
	}
	host, err := s.host(k)
	if err != nil {
		return granted, err
	}
	short, err := host.GitCredential(ctx)
	if err != nil {
		return granted, err
	}
	short.Grant = s.grantOf(app)
	return append(granted, short), nil
}
