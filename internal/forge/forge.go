// Package forge is the client for git hosts' pull requests, commit statuses, comments and webhooks.
//
// GitHub and Gitea use their Go libraries. GitLab's library would add milliseconds to the start of every keeper, so
// GitLab uses plain REST, as Azure DevOps does. Signing in as a GitHub app is done here, since the ghinstallation
// library would compile in a second version of go-github.
package forge

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git/gitremote"
)

// Kind is a git host's product.
type Kind string

// The kinds.
const (
	GitHub Kind = "github"
	GitLab Kind = "gitlab"
	Azure  Kind = "azure"
	Gitea  Kind = "gitea"
)

func unknownKind(k Kind) error {
	return diag.Errorf("Unknown kind of git host", "%q is not one of github, gitlab, azure and gitea.%s", k,
		diag.Suggest(string(k), []string{string(GitHub), string(GitLab), string(Azure), string(Gitea)}))
}

// Config says how to reach and sign in to one git host.
type Config struct {
	Kind Kind `json:"kind"`
	// URL is where the host's web pages start. If it is empty, it follows from the repository's URL.
	URL   string `json:"url,omitempty"`
	Token string `json:"token,omitempty"`
	// AppID and AppKey, a PEM private key, name a GitHub app to use in place of Token.
	AppID         string `json:"app_id,omitempty"`
	AppKey        string `json:"app_key,omitempty"`
	WebhookSecret string `json:"webhook_secret,omitempty"`
}

// String keeps the secrets out of logs.
func (c Config) String() string { return string(c.Kind) + " host" }

// Pull is a pull or merge request.
type Pull struct {
	Number     int
	URL        string
	Base       string // a branch's name
	Head       string // a commit
	Ref        string // to fetch from the base repository
	Fork, Open bool
}

// State is what a commit status says.
type State string

// The states, spelled as on GitHub and Gitea.
const (
	Pending State = "pending"
	Success State = "success"
	Failure State = "failure"
	Errored State = "error"
)

// Status is a commit status. A later one with the same Context replaces it.
type Status struct {
	Context          string
	State            State
	Description, URL string
	// Pull is the commit's pull request, if any. Azure DevOps' branch policies see only statuses that name it.
	Pull int
}

// Host is one repository on a git host. It is safe for concurrent use, and worth keeping: it remembers its account and
// an app's tokens. A call that may work later returns a *RetryError; any other error is a diagnostic.
type Host interface {
	// Pulls returns all open pull requests into a branch, or into any if it is empty.
	Pulls(ctx context.Context, baseBranch string) ([]Pull, error)
	Pull(ctx context.Context, number int) (Pull, error)
	SetStatus(ctx context.Context, commit string, s Status) error
	// Comment makes body the text of this account's one comment that starts with marker, which it adds if body lacks it.
	Comment(ctx context.Context, number int, marker, body string) error
	// Limit is the most bytes that a comment may have.
	Limit() int
	// GitCredential returns a credential that reads the repository over HTTP for at least half an hour.
	GitCredential(ctx context.Context) (gitremote.Credential, error)
}

// RetryError is a rate limit or an outage.
type RetryError struct {
	After time.Duration // the least time to wait
	Cause string
}

func (e *RetryError) Error() string {
	return fmt.Sprintf("%s; try again in %s", e.Cause, e.After.Round(time.Second))
}

// Open checks a configuration and returns the repository's host. It sends nothing.
func Open(c Config, repoURL string) (Host, error) {
	open := map[Kind]func(Config, location) (api, error){GitHub: openGitHub, GitLab: openGitLab, Azure: openAzure, Gitea: openGitea}[c.Kind]
	c.Token, c.AppID = strings.TrimSpace(c.Token), strings.TrimSpace(c.AppID)
	app := c.AppID+c.AppKey != ""
	switch {
	case open == nil:
		return nil, unknownKind(c.Kind)
	case app && (c.Kind != GitHub || c.Token != "" || c.AppID == "" || c.AppKey == ""):
		return nil, diag.Errorf("Invalid GitHub app", "Only GitHub has apps. Give both the app's ID and its private key, and no token.")
	case !app && c.Token == "":
		return nil, diag.Errorf("The git host has no token", "Give %s.", needs(c.Kind))
	case strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, diag.Errorf("Invalid token for the git host", "It contains a space or another character that tokens cannot contain. Copy it again.")
	}
	at, err := locate(c, repoURL)
	if err != nil {
		return nil, err
	}
	a, err := open(c, at)
	if err != nil {
		return nil, err
	}
	return &host{api: a, kind: c.Kind, at: at}, nil
}

// needs describes the permissions that Terrace needs on a host, for messages.
func needs(k Kind) string {
	switch k {
	case GitHub:
		return "a token or app that may read contents, and write pull requests and commit statuses"
	case GitLab:
		return "an access token with the scope api and at least the Developer role"
	case Azure:
		return "a token with the scopes Code (read and status) and Pull Request Threads, whose owner may contribute to pull requests"
	}
	return "a token with the scopes write:repository, write:issue and read:user"
}
