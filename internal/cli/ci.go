package cli

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/report/ci"
	"github.com/terrace/terrace/internal/run"
)

// deciding are the commands that later jobs go by. They set the CI's variables however they end.
var deciding = []string{"plan", "apply", "destroy", "approve", "drift"}

// ciSession gathers what a command tells its CI when it ends. It is nil outside a CI.
type ciSession struct {
	*ci.Job
	streams *ci.Streams
	stacks  []ci.Stack
	dirs    []string // the folder on disk of each of stacks
	comment *commenting
}

// joinCI must come before anything keeps hold of the standard streams.
func joinCI() (*ciSession, error) {
	job := ci.Detect(os.Getenv)
	if job == nil {
		return nil, nil //nolint:nilnil // no CI is not a fault
	}
	if job.Unexpanded(os.Getenv("TERRACE_KEY")) { // anyone could guess that key
		_ = os.Unsetenv("TERRACE_KEY")
	}
	streams, err := ci.Intercept()
	return &ciSession{Job: job, streams: streams}, err
}

// ciJob returns the CI's job, with no fields set outside a CI.
func ciJob() *ci.Job { return cmp.Or(ci.Detect(os.Getenv), &ci.Job{}) }

// tellCI keeps a run, a scan or diagnostics for the CI. Any of them may be nil.
func (a *app) tellCI(r *run.Run, scan *scanned, diags diag.List) {
	c := a.ci
	if c == nil {
		return
	}
	dir := cmp.Or(a.dir, a.chdir)
	i := slices.Index(c.dirs, dir)
	if i < 0 {
		_, inside := repositoryAround(dir)
		i, c.dirs, c.stacks = len(c.dirs), append(c.dirs, dir), append(c.stacks, ci.Stack{Dir: inside})
	}
	s := &c.stacks[i]
	s.Diagnostics = slices.Concat(s.Diagnostics, a.warnings, diags)
	if r != nil {
		s.Run, s.Dir = r, r.Dir
	} else if scan != nil {
		s.Scan, s.Dir = slices.Clone(scan.suites), scan.dir
	}
}

// leaveCI ends the command's output with the CI's own commands, and returns its exit code.
func (a *app) leaveCI(root *cobra.Command, args []string, code int) int {
	if a.ci == nil {
		return code
	}
	stdout, log, unwritten := a.ci.streams.Release()
	problems := report.Printer{W: ci.NewDefuser(log)}
	if unwritten != nil && code == 0 && isFile(os.Stdout) { // as on a full disk
		problems.Diagnostics(diag.From(unwritten))
		code = int(exitError)
	}
	c, _, _ := root.Find(args)
	result := ci.Result{
		Version: version(), Stacks: a.ci.stacks, Code: code, Failed: exit(code) == exitError || exit(code) == exitBlocked,
		Decides: c != nil && c.Parent() == root && slices.Contains(deciding, c.Name()) && !c.Flags().Changed("help"),
	}
	if result.Decides && !a.json {
		log = stdout // what other commands print there may be data for a program
	}
	if err := a.ci.Publish(log, result); err != nil {
		problems.Diagnostics(diag.From(err))
		return int(exitError)
	}
	return code
}

func isFile(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode().IsRegular()
}

// repositoryAround returns the top of the git working tree around a folder, and the folder's path from there.
// A folder outside git is its own top.
func repositoryAround(dir string) (top, inside string) {
	dir, _ = filepath.Abs(dir)
	for top = dir; ; top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			inside, _ = filepath.Rel(top, dir)
			return top, filepath.ToSlash(inside)
		}
		if top == filepath.Dir(top) {
			return dir, "."
		}
	}
}

// forPullRequest reports whether this is a CI job for changes that nobody has merged.
func forPullRequest() bool {
	_, number, _ := forge.FromCI(os.Getenv) // its errors are about commenting
	return number > 0
}

// onCI reports whether this is a job of any CI. Most set CI, and the others have a variable of their own.
func (a *app) onCI() bool {
	if set, err := strconv.ParseBool(cmp.Or(os.Getenv("CI"), "false")); set || err != nil || a.ci != nil {
		return true
	}
	others := []string{"CODEBUILD_BUILD_ID", "TEAMCITY_VERSION", "bamboo_buildKey", "GO_PIPELINE_NAME"}
	inJenkins := os.Getenv("JENKINS_URL") != "" && os.Getenv("BUILD_NUMBER") != "" // its command-line client reads the first too
	return inJenkins || slices.ContainsFunc(others, func(name string) bool { return os.Getenv(name) != "" })
}

// transientFolders are those that a CI empties after each job: the checkout, and the job's own folders.
func (a *app) transientFolders() (folders []string) {
	if !a.onCI() {
		return nil
	}
	top, _ := repositoryAround(a.dir)
	folders = append(folders, top)
	for _, name := range []string{"GITHUB_WORKSPACE", "RUNNER_TEMP", "CI_PROJECT_DIR", "PIPELINE_WORKSPACE", "AGENT_TEMPDIRECTORY"} {
		if dir := os.Getenv(name); filepath.IsAbs(dir) {
			folders = append(folders, filepath.Clean(dir))
		}
	}
	return folders
}

func (a *app) ciCommand() *cobra.Command {
	return parent("ci", "Helpers for the steps of a CI pipeline", a.finishCommand(), &cobra.Command{
		Use: "reviewer ENVIRONMENT", Short: "Print who approved this GitHub workflow run; fail if nobody did", Args: takes(1, 1),
		RunE: func(c *cobra.Command, args []string) error {
			if ciJob().System != ci.GitHub {
				return usage(c, errors.New("this works only in GitHub Actions"))
			}
			name, err := ciJob().Reviewer(c.Context(), args[0])
			if err != nil {
				return err
			}
			type document struct {
				report.Header
				Reviewer string `json:"reviewer"`
			}
			return answer(a, func(h report.Header) document { return document{h, name} }, func() { a.out.Text("", name) })
		},
	})
}
