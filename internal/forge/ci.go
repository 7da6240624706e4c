package forge

import (
	"cmp"
	"encoding/json"
	"os"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/diag"
)

// FromCI returns the pull request that a CI job runs for, and its host. The number is 0 if the job is for none.
func FromCI(environment func(string) string) (h Host, number int, err error) {
	getenv := func(name string) string {
		if value := environment(name); !strings.HasPrefix(value, "$(") { // what Azure Pipelines leaves of an undefined variable
			return value
		}
		return ""
	}
	on := func(name string) bool { return strings.EqualFold(getenv(name), "true") }
	var (
		c                  Config
		repo, pull, remedy string
	)
	provider := getenv("BUILD_REPOSITORY_PROVIDER")
	switch {
	case on("TF_BUILD") && strings.HasPrefix(provider, "GitHub"):
		c, repo, pull = Config{Kind: GitHub, Token: getenv("GITHUB_TOKEN")}, getenv("BUILD_REPOSITORY_URI"), getenv("SYSTEM_PULLREQUEST_PULLREQUESTNUMBER")
		remedy = "Add GITHUB_TOKEN to the step's env: " + needs(GitHub) + "."
	case on("TF_BUILD"):
		c, repo, pull = Config{Kind: Azure, Token: getenv("SYSTEM_ACCESSTOKEN")}, getenv("BUILD_REPOSITORY_URI"), getenv("SYSTEM_PULLREQUEST_PULLREQUESTID")
		remedy = "Add SYSTEM_ACCESSTOKEN: $(System.AccessToken) to the step's env, and let the build service contribute to pull requests."
		if pull != "" && provider != "" && provider != "TfsGit" {
			return nil, 0, diag.Errorf("Cannot comment on "+provider, "From Azure Pipelines, Terrace comments on Azure Repos and GitHub. Leave out --comment.")
		}
	case on("GITHUB_ACTIONS"), on("GITEA_ACTIONS"):
		c, pull = Config{Kind: GitHub, URL: getenv("GITHUB_SERVER_URL"), Token: getenv("GITHUB_TOKEN")}, actionsPull(getenv)
		repo = strings.TrimRight(c.URL, "/") + "/" + getenv("GITHUB_REPOSITORY")
		if on("GITEA_ACTIONS") {
			c.Kind, c.Token = Gitea, cmp.Or(getenv("GITEA_TOKEN"), c.Token)
		}
		remedy = "Add GITHUB_TOKEN: ${{ github.token }} to the step's env, and give the job the permission pull-requests: write."
	case on("GITLAB_CI"):
		c = Config{Kind: GitLab, URL: getenv("CI_SERVER_URL"), Token: getenv("GITLAB_TOKEN")}
		repo, pull = cmp.Or(getenv("CI_MERGE_REQUEST_PROJECT_URL"), getenv("CI_PROJECT_URL")), getenv("CI_MERGE_REQUEST_IID")
		remedy = "A job's own token cannot comment. Add the masked variable GITLAB_TOKEN: an access token with the scope api."
	default:
		return nil, 0, diag.Errorf("This is not a CI job", "--comment works in GitHub Actions, Gitea Actions, GitLab CI and Azure Pipelines. Elsewhere, write a summary with --markdown FILE.")
	}
	number, _ = strconv.Atoi(pull)
	if number <= 0 {
		return nil, 0, nil
	}
	c.Token = cmp.Or(getenv("TERRACE_COMMENT_TOKEN"), c.Token)
	if c.Token == "" {
		return nil, number, diag.Errorf("The job has no token to comment with", "%s", remedy)
	}
	h, err = Open(c, repo)
	return h, number, err
}

// actionsPull also reads the event, since pull_request_target runs on the base's ref.
func actionsPull(getenv func(string) string) string {
	if rest, ok := strings.CutPrefix(getenv("GITHUB_REF"), "refs/pull/"); ok {
		number, _, _ := strings.Cut(rest, "/")
		return number
	}
	var event struct {
		Pull struct{ Number json.Number } `json:"pull_request"`
	}
	raw, _ := os.ReadFile(getenv("GITHUB_EVENT_PATH"))
	_ = json.Unmarshal(raw, &event) // no event, no pull request
	return event.Pull.Number.String()
}
