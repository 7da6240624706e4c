package forge

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/terrace/terrace/internal/diag"
)

// azureVersion is the newest that every release of Azure DevOps Server 2022 has.
const azureVersion = "?api-version=7.0"

type azure struct {
	client                       *http.Client
	collection, repo, web, token string // the first three are URLs
}

func openAzure(c Config, at location) (api, error) {
	n := len(at.path)
	if n < 3 || at.path[n-2] != "_git" {
		return nil, diag.Errorf("Not the URL of an Azure DevOps repository", "Write it as https://dev.azure.com/ORGANIZATION/PROJECT/_git/NAME.")
	}
	collection := at.site
	for _, part := range at.path[:n-3] {
		collection += "/" + url.PathEscape(part)
	}
	project, name := collection+"/"+url.PathEscape(at.path[n-3]), url.PathEscape(at.path[n-1])
	client := newClient(Azure, fixed("Basic "+base64.StdEncoding.EncodeToString([]byte(":"+c.Token))))
	return &azure{client, collection, project + "/_apis/git/repositories/" + name, project + "/_git/" + name, c.Token}, nil
}

type azureIdentity struct{ ID string }

type azurePull struct {
	PullRequestID                        int
	Status, SourceRefName, TargetRefName string
	LastMergeSourceCommit                struct{ CommitID string }
	ForkSource                           *struct{}
}

func (a *azure) convert(p azurePull) Pull {
	ref, copied := p.SourceRefName, strings.HasPrefix(p.SourceRefName, "refs/pull/")
	if p.ForkSource != nil && !copied { // a branch of that name in this repository would be a different branch
		ref = fmt.Sprintf("refs/pull/%d/merge", p.PullRequestID)
	}
	return Pull{
		Number: p.PullRequestID, URL: fmt.Sprintf("%s/pullrequest/%d", a.web, p.PullRequestID),
		Base: strings.TrimPrefix(p.TargetRefName, "refs/heads/"), Head: p.LastMergeSourceCommit.CommitID, Ref: ref,
		Fork: p.ForkSource != nil || copied, Open: p.Status == "active",
	}
}

func (a *azure) pulls(ctx context.Context, base string, page int) (pulls []Pull, more bool, err error) {
	list := fmt.Sprintf("%s/pullrequests%s&searchCriteria.status=active&$top=%d&$skip=%d", a.repo, azureVersion, pageSize, (page-1)*pageSize)
	if base != "" {
		list += "&searchCriteria.targetRefName=" + url.QueryEscape("refs/heads/"+base)
	}
	var answer struct{ Value []azurePull }
	_, err = call(ctx, a.client, http.MethodGet, list, nil, &answer)
	for _, p := range answer.Value {
		pulls = append(pulls, a.convert(p))
	}
	return pulls, len(pulls) >= pageSize, err
}

func (a *azure) request(number int, rest string) string {
	return fmt.Sprintf("%s/pullrequests/%d%s%s", a.repo, number, rest, azureVersion)
}

func (a *azure) pull(ctx context.Context, number int) (Pull, error) {
	var p azurePull
	_, err := call(ctx, a.client, http.MethodGet, a.request(number, ""), nil, &p)
	return a.convert(p), err
}

func (a *azure) setStatus(ctx context.Context, commit string, s Status) error {
	status := struct {
		State       string            `json:"state"`
		Description string            `json:"description"`
		TargetURL   string            `json:"targetUrl,omitempty"`
		Context     map[string]string `json:"context"`
		IterationID int               `json:"iterationId,omitempty"`
	}{
		State:       map[State]string{Pending: "pending", Success: "succeeded", Failure: "failed", Errored: "error"}[s.State],
		Description: s.Description, TargetURL: s.URL, Context: map[string]string{"name": s.Context},
	}
	// A policy names a status as genre/name, and splits that at the last slash.
	if i := strings.LastIndex(s.Context, "/"); i > 0 && i < len(s.Context)-1 {
		status.Context = map[string]string{"genre": s.Context[:i], "name": s.Context[i+1:]}
	}
	if s.Pull != 0 {
		// The status is tied to its push (an iteration), so that a late status is not shown for a newer commit.
		var iterations struct {
			Value []struct {
				ID              int
				SourceRefCommit struct{ CommitID string }
			}
		}
		if _, err := call(ctx, a.client, http.MethodGet, a.request(s.Pull, "/iterations"), nil, &iterations); err != nil {
			return err
		}
		for _, push := range iterations.Value {
			if push.SourceRefCommit.CommitID == commit {
				status.IterationID = max(status.IterationID, push.ID)
			}
		}
	}
	if status.IterationID != 0 {
		return send(ctx, a.client, http.MethodPost, a.request(s.Pull, "/statuses"), status)
	}
	return send(ctx, a.client, http.MethodPost, a.repo+"/commits/"+commit+"/statuses"+azureVersion, status)
}

func (a *azure) account(ctx context.Context) (string, error) {
	var answer struct{ AuthenticatedUser azureIdentity }
	_, err := call(ctx, a.client, http.MethodGet, a.collection+"/_apis/connectionData"+azureVersion+"-preview", nil, &answer)
	return answer.AuthenticatedUser.ID, err
}

// comments returns all at once: threads have no pages.
func (a *azure) comments(ctx context.Context, number, _ int) (comments []comment, more bool, err error) {
	var threads struct {
		Value []struct {
			ID        int64
			IsDeleted bool
			Comments  []struct {
				ID        int64
				IsDeleted bool
				Content   string
				Author    azureIdentity
			}
		}
	}
	_, err = call(ctx, a.client, http.MethodGet, a.request(number, "/threads"), nil, &threads)
	for _, t := range threads.Value {
		for _, c := range t.Comments {
			if !t.IsDeleted && !c.IsDeleted {
				comments = append(comments, comment{c.ID, t.ID, c.Author.ID, c.Content})
			}
		}
	}
	return comments, false, err
}

func (a *azure) create(ctx context.Context, number int, body string) error {
	// An active thread would hold up a merge where comments must be resolved.
	return send(ctx, a.client, http.MethodPost, a.request(number, "/threads"),
		map[string]any{"status": "closed", "comments": []map[string]any{{"parentCommentId": 0, "commentType": "text", "content": body}}})
}

func (a *azure) commentURL(number int, c comment) string {
	return a.request(number, fmt.Sprintf("/threads/%d/comments/%d", c.thread, c.id))
}

func (a *azure) edit(ctx context.Context, number int, c comment, body string) error {
	return send(ctx, a.client, http.MethodPatch, a.commentURL(number, c), map[string]string{"content": body})
}

func (a *azure) remove(ctx context.Context, number int, c comment) error {
	return send(ctx, a.client, http.MethodDelete, a.commentURL(number, c), nil)
}

func (a *azure) gitLogin(context.Context) (username, token string, err error) {
	return "terrace", a.token, nil
}
