// Package ci talks to the CI system that Terrace runs in, through output variables, annotations and reports. It escapes all
// other output, so that the CI cannot mistake it for a command.
package ci

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// System is a CI system, spelled as for terrace init --ci.
type System string

// The systems.
const (
	Azure  System = "azure"
	GitHub System = "github"
	GitLab System = "gitlab"
)

// Job is the CI job that this process runs in.
type Job struct {
	System System
	Actor  string // who started it; "" if the CI does not say
	Link   string // its page; "" if the CI does not say
	// Reports is the folder for report files. It is outside the checkout, except on GitLab, which uploads nothing else.
	Reports string

	getenv func(string) string
}

// Detect returns the job that an environment belongs to, or nil.
func Detect(getenv func(string) string) *Job {
	on := func(name string) bool { return strings.EqualFold(getenv(name), "true") }
	temp := func(name string) string { return filepath.Join(cmp.Or(getenv(name), os.TempDir()), "terrace") }
	j := &Job{getenv: getenv}
	switch {
	case on("TF_BUILD"):
		j.System, j.Reports = Azure, temp("AGENT_TEMPDIRECTORY")
		j.Actor = cmp.Or(getenv("BUILD_REQUESTEDFOREMAIL"), getenv("BUILD_REQUESTEDFOR"))
		if site, build := getenv("SYSTEM_COLLECTIONURI"), getenv("BUILD_BUILDID"); site != "" && build != "" {
			j.Link = strings.TrimSuffix(site, "/") + "/" + url.PathEscape(getenv("SYSTEM_TEAMPROJECT")) + "/_build/results?buildId=" + url.QueryEscape(build)
		}
	case on("GITHUB_ACTIONS"):
		j.System, j.Reports = GitHub, temp("RUNNER_TEMP")
		j.Actor = cmp.Or(getenv("GITHUB_TRIGGERING_ACTOR"), getenv("GITHUB_ACTOR"))
		if site, id := getenv("GITHUB_SERVER_URL"), getenv("GITHUB_RUN_ID"); site != "" && id != "" {
			j.Link = site + "/" + getenv("GITHUB_REPOSITORY") + "/actions/runs/" + id
			if attempt := getenv("GITHUB_RUN_ATTEMPT"); attempt != "" && attempt != "1" {
				j.Link += "/attempts/" + attempt
			}
		}
	case on("GITLAB_CI"):
		checkout, _ := filepath.Abs(getenv("CI_PROJECT_DIR"))
		j.System, j.Reports = GitLab, filepath.Join(checkout, ".terrace-ci")
		j.Actor, j.Link = getenv("GITLAB_USER_LOGIN"), getenv("CI_JOB_URL")
	default:
		return nil
	}
	return j
}

// Unexpanded reports whether a value is what Azure Pipelines passes on for a variable that nobody has defined.
func (j *Job) Unexpanded(value string) bool {
	return j.System == Azure && strings.HasPrefix(value, "$(") && strings.HasSuffix(value, ")")
}
