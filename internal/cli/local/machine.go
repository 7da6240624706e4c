package local

import (
	"cmp"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/report/ci"
)

// Job returns the CI job that the command runs in. Outside a supported CI, none of its fields is set.
func Job(env console.Env) *ci.Job { return cmp.Or(ci.Detect(env.Get), &ci.Job{}) }

// User returns the name under which the command's actions are recorded.
func User(env console.Env) string {
	name := cmp.Or(env.Get("TERRACE_USER"), Job(env).Actor)
	if name != "" {
		return name
	}
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return cmp.Or(env.Get("USER"), "unknown")
}

// onCI reports whether this is a job of any CI system. Most set CI, and the others have a variable of their own.
func onCI(env console.Env) bool {
	set, err := strconv.ParseBool(cmp.Or(env.Get("CI"), "false"))
	if set || err != nil || ci.Detect(env.Get) != nil {
		return true
	}
	others := []string{"CODEBUILD_BUILD_ID", "TEAMCITY_VERSION", "bamboo_buildKey", "GO_PIPELINE_NAME"}
	inJenkins := env.Get("JENKINS_URL") != "" && env.Get("BUILD_NUMBER") != "" // users of Jenkins' own CLI set JENKINS_URL too
	return inJenkins || slices.ContainsFunc(others, func(name string) bool { return env.Get(name) != "" })
}

// transientFolders returns the folders that a CI empties after each job: the checkout around dir, and the job's own folders.
func transientFolders(env console.Env, dir string) []string {
	if !onCI(env) {
		return nil
	}
	top, _ := RepositoryAround(dir)
	folders := []string{top}
	for _, name := range []string{"GITHUB_WORKSPACE", "RUNNER_TEMP", "CI_PROJECT_DIR", "PIPELINE_WORKSPACE", "AGENT_TEMPDIRECTORY"} {
		folder := env.Get(name)
		if filepath.IsAbs(folder) {
			folders = append(folders, filepath.Clean(folder))
		}
	}
	return folders
}
