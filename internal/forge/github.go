package forge

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-github/v93/github"
)

type gitHub struct {
	client      *github.Client
	owner, name string
	token       string
	app         *gitHubApp // nil with a token
}

// gitHubAPI returns the root of the REST API for github.com, Enterprise Cloud with data residency, or Enterprise Server.
func gitHubAPI(site string) string {
	if site == "https://github.com" || strings.HasSuffix(site, ".ghe.com") {
		return strings.Replace(site, "://", "://api.", 1) + "/"
	}
	return site + "/api/v3/"
}

func gitHubClient(at location, authorization func(context.Context) (string, error)) (*github.Client, error) {
	return github.NewClient(github.WithHTTPClient(newClient(GitHub, authorization)), github.WithURLs(new(gitHubAPI(at.site)), nil), github.WithDisableRateLimitCheck())
}

func openGitHub(c Config, at location) (api, error) {
	g := &gitHub{owner: at.path[0], name: at.path[1], token: c.Token}
	authorization := fixed("Bearer " + c.Token)
	var err error
	if c.AppID != "" {
		g.app, err = openGitHubApp(c, at)
		if err != nil {
			return nil, err
		}
		authorization = g.app.authorization
	}
	g.client, err = gitHubClient(at, authorization)
	return g, err
}

func gitHubPull(p *github.PullRequest) Pull {
	from := p.GetHead().GetRepo() // nil once a fork is deleted
	return Pull{
		Number: p.GetNumber(), URL: p.GetHTMLURL(),
		Base: p.GetBase().GetRef(), Head: p.GetHead().GetSHA(), Ref: fmt.Sprintf("refs/pull/%d/head", p.GetNumber()),
		Fork: from == nil || from.GetID() != p.GetBase().GetRepo().GetID(), Open: p.GetState() == "open",
	}
}

func (g *gitHub) pulls(ctx context.Context, base string, page int) (pulls []Pull, more bool, err error) {
	list, response, err := g.client.PullRequests.List(ctx, g.owner, g.name,
		&github.PullRequestListOptions{State: "open", Base: base, ListOptions: github.ListOptions{Page: page, PerPage: pageSize}})
	for _, p := range list {
		pulls = append(pulls, gitHubPull(p))
	}
	return pulls, err == nil && response.NextPage != 0, err
}

func (g *gitHub) pull(ctx context.Context, number int) (Pull, error) {
	p, _, err := g.client.PullRequests.Get(ctx, g.owner, g.name, number)
	return gitHubPull(p), err
}

func (g *gitHub) setStatus(ctx context.Context, commit string, s Status) error {
	status := github.RepoStatus{State: new(string(s.State)), Context: &s.Context, Description: &s.Description}
	if s.URL != "" {
		status.TargetURL = &s.URL
	}
	_, _, err := g.client.Repositories.CreateStatus(ctx, g.owner, g.name, commit, status)
	return err
}

func (g *gitHub) account(ctx context.Context) (string, error) {
	if g.app != nil {
		app, _, err := g.app.client.Apps.Get(ctx, "")
		return app.GetSlug() + "[bot]", err
	}
	user, _, err := g.client.Users.Get(ctx, "")
	if !refusedWith(err, http.StatusForbidden) {
		return user.GetLogin(), err
	}
	// An installation's token, as in Actions, can get its account's name only from GraphQL, whose URL is not below the REST root.
	request, err := g.client.NewRequest(ctx, http.MethodPost, "graphql", map[string]string{"query": "{viewer{login}}"})
	if err != nil {
		return "", err
	}
	request.URL.Path = strings.Replace(request.URL.Path, "/api/v3/graphql", "/api/graphql", 1)
	var answer struct {
		Data struct{ Viewer struct{ Login string } }
	}
	_, err = g.client.Do(request, &answer)
	if err != nil || answer.Data.Viewer.Login == "" {
		return "", err
	}
	return strings.TrimSuffix(answer.Data.Viewer.Login, "[bot]") + "[bot]", nil
}

func (g *gitHub) comments(ctx context.Context, number, page int) (comments []comment, more bool, err error) {
	list, response, err := g.client.Issues.ListComments(ctx, g.owner, g.name, number,
		&github.IssueListCommentsOptions{ListOptions: github.ListOptions{Page: page, PerPage: pageSize}})
	for _, c := range list {
		comments = append(comments, comment{id: c.GetID(), author: c.GetUser().GetLogin(), body: c.GetBody()})
	}
	return comments, err == nil && response.NextPage != 0, err
}

func (g *gitHub) create(ctx context.Context, number int, body string) error {
	_, _, err := g.client.Issues.CreateComment(ctx, g.owner, g.name, number, github.IssueCommentRequest{Body: body})
	return err
}

func (g *gitHub) edit(ctx context.Context, _ int, c comment, body string) error {
	_, _, err := g.client.Issues.UpdateComment(ctx, g.owner, g.name, c.id, github.IssueCommentRequest{Body: body})
	return err
}

func (g *gitHub) remove(ctx context.Context, _ int, c comment) error {
	_, err := g.client.Issues.DeleteComment(ctx, g.owner, g.name, c.id)
	return err
}

func (g *gitHub) gitLogin(ctx context.Context) (username, token string, err error) {
	token = g.token
	if g.app != nil {
		token, err = g.app.gitToken(ctx)
	}
	return "x-access-token", token, err
}
