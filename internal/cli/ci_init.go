package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/report/ci"
	"github.com/terrace/terrace/internal/report/ci/starter"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// setUpNotes tell the user what to set up in each CI system, after init has written the pipeline.
var setUpNotes = map[ci.System]string{
	ci.Azure:  "In Azure DevOps, create a pipeline from each file, and give both the secret variable TERRACE_KEY.",
	ci.GitHub: "On GitHub, add the secret TERRACE_KEY, and an environment terrace-approval with required reviewers.",
	ci.GitLab: "On GitLab, add the masked variable TERRACE_KEY, and protect the environment terrace-approval.",
}

// initialized is what init has done. Paths are relative to the stack's folder.
type initialized struct {
	Written []string `json:"written"`
	Kept    []string `json:"kept"`
	Notes   []string `json:"notes"`
}

// writePipelines writes a CI's files where that CI looks for them.
func writePipelines(ctx context.Context, folder *local.Folder, system ci.System, done *initialized) error {
	src, err := folder.ReadSource(ctx)
	if err != nil {
		return err
	}
	top, inside := local.RepositoryAround(folder.Dir)
	needs := src.Needs(src.Stack.DeploymentNames(), nil)
	s := starter.Stack{Dir: inside, Branch: defaultBranch(ctx, top), Version: installableVersion(), Audiences: needs.Audiences}
	for _, d := range src.Stack.Deployments {
		s.Approvals = append(s.Approvals, d.Approval)
		s.Scan = s.Scan || d.Checkov.Enable
	}
	drafts, err := starter.Draft(system, s)
	if err != nil {
		return err
	}
	before := len(done.Written)
	for _, draft := range drafts {
		if err := writePipelineFile(folder, top, draft, done); err != nil {
			return err
		}
	}
	if len(done.Written) > before {
		done.Notes = append(done.Notes, pipelineNotes(system, s)...)
	}
	done.Notes = append(done.Notes, engineNotes(ctx, folder, src)...)
	if needs.StoreState {
		done.Notes = append(done.Notes, "Before the first run, add a backend block to terrace.hcl. Until then the pipeline refuses to apply, since the state would be lost with the CI machine.")
	}
	return nil
}

// writePipelineFile writes a draft under the first of its possible names that is free. It writes nothing if it finds that pipeline already there.
func writePipelineFile(folder *local.Folder, top string, draft starter.File, done *initialized) error {
	var file, shown string
	for i, name := range draft.Names {
		file = filepath.Join(top, filepath.FromSlash(name))
		shown, _ = filepath.Rel(folder.Dir, file)
		shown = filepath.ToSlash(shown)
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return diag.Errorf("Cannot write "+shown, "%v.", err)
		}
		err := createFile(file, draft.Content)
		switch {
		case err == nil:
			done.Written = append(done.Written, shown)
			if i > 0 && draft.Names[0] == ".gitlab-ci.yml" {
				done.Notes = append(done.Notes, "Add this to .gitlab-ci.yml: include: [{local: "+name+"}]",
					"To destroy from there, give .gitlab-ci.yml an input of its own, and pass it on to that file's input destroy.")
			}
			return nil
		case !errors.Is(err, fs.ErrExist):
			return diag.Errorf("Cannot write "+shown, "%v.", err)
		}
		done.Kept = append(done.Kept, shown)
		raw, _ := os.ReadFile(file)
		if text, err := source.DecodeText(raw); err == nil && draft.Is(string(text)) {
			break
		}
	}
	return nil
}

func pipelineNotes(system ci.System, s starter.Stack) []string {
	notes := []string{setUpNotes[system], "Make the key with: openssl rand -base64 32"}
	if system != ci.GitLab {
		notes = append(notes, "Only the branch "+s.Branch+" is applied.")
	}
	if system == ci.Azure {
		notes = append(notes, "If the code is in Azure Repos, add the pipeline to that branch as a Build validation policy, or no pull request is planned.")
	}
	if slices.ContainsFunc(s.Approvals, func(a stack.Approval) bool { return a.ExcludeAuthor || a.Required > 1 }) {
		notes = append(notes, "A deployment with allow_author = false or required above 1 is applied only by a server, so the pipeline will refuse it.")
	}
	if !slices.ContainsFunc(s.Approvals, func(a stack.Approval) bool { return a.Auto != stack.AutoNone }) {
		notes = append(notes, `To apply safe changes without a person, set auto = "no-destroy" in the approval block.`)
	}
	if s.Version == "latest" {
		notes = append(notes, "This build of Terrace has no version. Set TERRACE_VERSION in the pipeline to a tag or commit.")
	}
	return notes
}

func installableVersion() string {
	if version() == "0.0.0-dev" {
		return "latest"
	}
	return "v" + strings.TrimSuffix(version(), "+dirty")
}

// defaultBranch returns the default branch of origin, or else main or master. The branch that is checked out is not used, since it may be a feature branch.
func defaultBranch(ctx context.Context, top string) string {
	git := func(args ...string) string {
		out, _ := exec.CommandContext(ctx, "git", append([]string{"-C", top}, args...)...).Output()
		return strings.TrimSpace(string(out))
	}
	name, ok := strings.CutPrefix(git("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"), "refs/remotes/origin/")
	if ok {
		return name
	}
	if git("for-each-ref", "--format=%(refname)", "refs/heads/main", "refs/heads/master") == "refs/heads/master" {
		return "master"
	}
	return "main"
}

// engineNotes warns if a CI machine, which has only the repository, would start with the other engine.
func engineNotes(ctx context.Context, folder *local.Folder, src *load.Source) []string {
	names := src.Stack.DeploymentNames()
	here, _ := folder.EngineChooser(ctx).Choose(ctx, src, names) // a conflict is reported when a run starts
	there, _ := load.EngineChooser{Install: install.Options{Env: []string{}, Cache: os.DevNull}}.Choose(ctx, src, names)
	if here.Engine == there.Engine {
		return nil
	}
	return []string{fmt.Sprintf("The engine here is %s, but the repository does not say so. For the pipeline, add to terrace.hcl: engine { name = %q }",
		here.Engine.Title(), here.Engine)}
}
