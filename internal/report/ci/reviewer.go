package ci

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/diag"
)

// Reviewer returns who approved this GitHub workflow run for an environment. GitHub starts a job at once if its
// environment has no required reviewers, so having started proves nothing.
func (j *Job) Reviewer(ctx context.Context, environment string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	unknown := func(cause string) error {
		return diag.Errorf("Cannot ask GitHub who approved", "%s. The step needs GITHUB_TOKEN, with the permission actions: read.", cause)
	}
	url := j.getenv("GITHUB_API_URL") + "/repos/" + j.getenv("GITHUB_REPOSITORY") + "/actions/runs/" + j.getenv("GITHUB_RUN_ID") + "/approvals"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", unknown(err.Error())
	}
	request.Header.Set("Accept", "application/vnd.github+json")
	request.Header.Set("Authorization", "Bearer "+j.getenv("GITHUB_TOKEN"))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", unknown(err.Error())
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", unknown("It answered " + response.Status)
	}
	var reviews []struct {
		State        string
		User         struct{ Login string }
		Environments []struct{ Name string }
	}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&reviews) != nil {
		return "", unknown("Its answer is not a list of reviews")
	}
	var logins []string
	for _, review := range reviews {
		here := slices.ContainsFunc(review.Environments, func(e struct{ Name string }) bool { return strings.EqualFold(e.Name, environment) })
		if here && review.State == "approved" && review.User.Login != "" {
			logins = append(logins, review.User.Login)
		}
	}
	if len(logins) == 0 {
		return "", diag.Errorf("Nobody approved this run",
			"In the repository's settings, give the environment %s required reviewers. Then run the workflow again.", environment)
	}
	// The reviews do not say which attempt of the run they were for.
	slices.Sort(logins)
	return strings.Join(slices.Compact(logins), ", "), nil
}
