package cli

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/cli/selection"
	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/source"
)

// rolloutCommands are the commands that take --recursive against a server.
var rolloutCommands = []string{"plan", "apply", "destroy", "approve", "reject", "show"}

// stacksHere returns the server's stacks at or below the folder. If several branches are connected, it takes the one that is checked out.
// gone are the stacks of that branch which have vanished, and still have resources.
func (s *serverTarget) stacksHere(ctx context.Context) (present, gone []api.ListedStack, _ error) {
	if s.inv.options.stack != "" {
		return nil, nil, diag.Errorf("--stack names one stack", "Leave out --recursive.")
	}
	stacks, err := s.Stacks(ctx)
	if err != nil {
		return nil, nil, err
	}
	top, inside := local.RepositoryAround(s.inv.folder.Dir)
	repos := slices.AppendSeq([]string{top}, maps.Values(git.Remotes(ctx, s.inv.folder.Dir)))
	byBranch, vanished := map[string][]api.ListedStack{}, map[string][]api.ListedStack{}
	for _, k := range stacks {
		below := inside == "." || k.Path == inside || strings.HasPrefix(k.Path, inside+"/")
		switch {
		case k.Local || !below || !slices.ContainsFunc(repos, func(repo string) bool { return forge.SameRepo(repo, k.Repo) }):
		case k.Vanished == nil:
			byBranch[k.Branch] = append(byBranch[k.Branch], k)
		case !k.Gone:
			vanished[k.Branch] = append(vanished[k.Branch], k)
		}
	}
	branches := slices.Sorted(maps.Keys(byBranch))
	switch here := byBranch[git.BranchAt(ctx, s.inv.folder.Dir)]; {
	case len(here) > 0:
		return here, vanished[here[0].Branch], nil
	case len(branches) == 1:
		return byBranch[branches[0]], vanished[branches[0]], nil
	case len(branches) > 1:
		return nil, nil, diag.Errorf("Say which branch", "The server runs this folder from %s. Check one of them out.", diag.Names(branches))
	}
	return nil, nil, diag.Errorf(s.URL+" has no stack at or below this folder that you may see",
		"Run this in a clone of the connected repository, or connect it with: terrace stack add --recursive")
}

// startRollout queues a rollout of the stacks at or below the folder. It runs the server's own copy of their branch.
func (s *serverTarget) startRollout(ctx context.Context, f runOptions) (*serverRollout, error) {
	q, err := f.toRequest()
	if err != nil {
		return nil, err
	}
	if len(s.inv.options.variables) > 0 {
		return nil, diag.Errorf("A rollout on a server runs a commit as it is", "For --var or --var-file, run one stack, with --stack NAME.")
	}
	if err := s.inv.Check(s.inv.folder.CheckEnvForServer(selection.ApplyCommandOf(q))); err != nil {
		return nil, err
	}
	stacks, gone, err := s.stacksHere(ctx)
	if err != nil {
		return nil, err
	}
	for _, k := range gone {
		s.inv.Progress.Notice(goneWarning(k.Path, "").Summary + ".") // the warnings are printed only once the plans are decided
		s.inv.Warn(goneWarning(k.Path, "run: terrace destroy --stack "+diag.ShellWord(k.Name)))
	}
	o := service.RolloutOptions{
		Deployments: s.inv.options.deployments, All: f.all, PlanOnly: !q.Kind.Applies(), Destroy: f.destroy, RefreshOnly: f.refreshOnly,
		NoRefresh: q.NoRefresh, Changed: q.Changed, IgnoreAfter: q.IgnoreAfter, FromFiles: q.FromFiles, AutoApprove: f.autoApprove, Comment: f.comment,
		MinimalRefresh: q.MinimalRefresh,
	}
	o.Commit = s.commitForServer(ctx, q.Commit)
	for _, k := range stacks {
		o.Stacks = append(o.Stacks, k.Name)
	}
	doc, err := client.Send[api.Rollout](ctx, s.Client, http.MethodPost, "/rollouts", o)
	if ctx.Err() != nil && err != nil {
		return nil, diag.Errorf("Stopped before the server answered", "It may have started the rollout. Look with: %s show --recursive", s.inv.prefix())
	} else if err != nil {
		return nil, err
	}
	if o.Commit == "" && (!f.destroy || q.FromFiles) {
		s.warnIfFilesDiffer(ctx, stacks[0].Branch, doc)
	}
	all := s.newRollout(doc)
	return all, all.watch(ctx)
}

func (s *serverTarget) warnIfFilesDiffer(ctx context.Context, branch string, doc api.Rollout) {
	own := doc.Runs[max(0, slices.IndexFunc(doc.Runs, func(part api.RolloutRun) bool { return part.Run.Rollout == doc.ID }))]
	s.inv.Err.Linef("%s", report.Line("The server runs the head of branch "+branch+", not the files on this machine."))
	changed, err := git.List(ctx, s.inv.folder.Dir, "status", "--porcelain", "-z")
	if err != nil || len(changed) > 0 || source.HeadOf(ctx, s.inv.folder.Dir).ID != own.Run.Commit {
		s.inv.Warn(diag.Warnf("The files here differ from those that the server runs", "To run these, commit them and push to %s.", branch))
	}
}

// openRollout reads the rollout with an ID. With none, it takes the newest that applies at or below the folder.
func (s *serverTarget) openRollout(ctx context.Context, id string) (*serverRollout, error) {
	if id == "" {
		stacks, _, err := s.stacksHere(ctx)
		if err != nil {
			return nil, err
		}
		stacks = slices.DeleteFunc(stacks, func(k api.ListedStack) bool { return k.LatestRun == nil })
		if len(stacks) == 0 {
			return nil, diag.Errorf("No rollouts yet", "Start one with: %s apply --recursive", s.inv.prefix())
		}
		id = slices.MaxFunc(stacks, func(a, b api.ListedStack) int { return a.LatestRun.CreatedAt.Compare(b.LatestRun.CreatedAt) }).LatestRun.ID
	}
	doc, err := client.Get[api.Rollout](ctx, s.Client, client.Path("rollouts", id))
	if err != nil {
		return nil, err
	}
	o := s.newRollout(doc)
	return o, o.read(ctx)
}

// openToDecide is openRollout once all its plans are made. Without an ID, it leaves out the stacks outside the folder.
func (s *serverTarget) openToDecide(ctx context.Context, id string) (*serverRollout, error) {
	o, err := s.openRollout(ctx, id)
	if err != nil {
		return nil, err
	}
	o.onlyBelow = id == ""
	if o.doc.Planning {
		err = o.watch(ctx)
	}
	return o, err
}

func (s *serverTarget) planAll(c *cobra.Command, f *planOptions) error {
	o, err := s.startRollout(c.Context(), f.runOptions)
	if err != nil {
		return err
	}
	if err := o.showPlans(); err != nil {
		return err
	}
	err = o.report(c.Name(), true)
	if err == nil && f.detailedExitCode && o.doc.Status == run.Planned {
		return exitChanges
	}
	return err
}

func (s *serverTarget) applyAll(c *cobra.Command, f runOptions, args []string) (err error) {
	var o *serverRollout
	if len(args) == 0 {
		o, err = s.startRollout(c.Context(), f)
	} else {
		o, err = s.resumeRollout(c.Context(), f, args[0])
	}
	if err != nil {
		return err
	}
	if err := o.finish(c.Context(), f.comment); err != nil {
		return err
	}
	return o.report(c.Name(), true)
}

// resumeRollout takes an earlier rollout's plans to the gate, or watches one that is already there.
func (s *serverTarget) resumeRollout(ctx context.Context, f runOptions, id string) (*serverRollout, error) {
	if err := f.checkResumable(); err != nil {
		return nil, err
	}
	if f.request.IgnoreAfter || f.autoApprove != "" {
		return nil, diag.Errorf("A server takes --auto-approve and --ignore-after only for a new rollout", "Leave them out, or start one with: %s apply --recursive", s.inv.prefix())
	}
	o, err := s.openToDecide(ctx, id)
	if err != nil {
		return nil, err
	}
	for _, h := range slices.Backward(o.parts) { // readers first, so that what their gates say can hold back an upstream
		var planned []string
		for _, d := range h.view.Run.Deployments {
			if d.Unapplied() {
				planned = append(planned, d.Name)
			}
		}
		if len(planned) == 0 {
			continue
		}
		if _, err := client.Send[report.Header](ctx, s.Client, http.MethodPost, client.Path("runs", h.view.Run.ID, "apply"), api.Continuation{Deployments: planned}); err != nil {
			return nil, err
		}
	}
	return o, o.watch(ctx)
}

// approveAll approves the plans with a digest, or else shows them to the person at the terminal and asks.
func (s *serverTarget) approveAll(c *cobra.Command, f *approveOptions, id string) error {
	if f.ignoreAfter {
		return errIgnoreAfterTooLate()
	}
	ctx := c.Context()
	o, err := s.openToDecide(ctx, id)
	if err != nil {
		return err
	}
	show := s.inv.prefix() + " show --recursive " + o.doc.ID
	switch plans, _ := o.open(run.OpApprove); {
	case len(plans) == 0:
		err = o.nothingToDecide(run.OpApprove)
	case f.digest == "" && s.inv.Interactive():
		err = o.finish(ctx, f.comment)
	case f.digest == "":
		err = diag.Errorf("Say which plans you approve", "Read them with: %s\nThen run the command that it prints, which has their digest.", show)
	case f.digest != report.RolloutDigest(o.stackResults()):
		err = diag.Errorf("That digest is not the one waiting", "Review the rollout with: %s", show)
	default:
		err = o.decide(ctx, run.OpApprove, f.comment)
	}
	if err != nil {
		return err
	}
	return o.report(c.Name(), true)
}

func (s *serverTarget) rejectAll(c *cobra.Command, comment, id string) error {
	o, err := s.openToDecide(c.Context(), id)
	if err != nil {
		return err
	}
	if err := o.decide(c.Context(), run.OpReject, comment); err != nil {
		return err
	}
	return o.report(c.Name(), false)
}

func (s *serverTarget) showAll(c *cobra.Command, id string) error {
	o, err := s.openRollout(c.Context(), id)
	if err != nil {
		return err
	}
	if err := o.showPlans(); err != nil {
		return err
	}
	return o.report(c.Name(), false)
}
