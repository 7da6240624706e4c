package cli

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/report/term"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/server/service"
)

// connectionFlags say how a server treats a stack.
type connectionFlags struct {
	service.Connection
	labels, cleared []string
	workspace       string
	tags            []string
	recursive       bool
}

func (f *connectionFlags) add(c *cobra.Command) *cobra.Command {
	flags := c.Flags()
	flags.SortFlags = false
	flags.BoolVar(&f.recursive, "recursive", false, "all the stacks at or below the folder, present and future; NAME is then the repository's")
	flags.StringVar(&f.Repo, "repo", "", "the repository's git `URL`")
	flags.StringVar(&f.Branch, "branch", "", "the `BRANCH` to apply")
	flags.StringVar(&f.Path, "path", "", "the stack's `FOLDER` in the repository")
	flags.BoolVar(&f.CLIDriven, "cli-driven", false, "have no repository: the code comes with each terraform plan or apply")
	flags.StringSliceVar(&f.Only, "only-deployment", nil, "never run any deployment but `NAME`; repeatable")
	flags.StringVar(&f.workspace, "workspace", "", "the `NAME` by which a cloud block knows the deployment that -d names, or the only one")
	flags.StringSliceVar(&f.tags, "tag", nil, "give that workspace a `TAG`, such as network or env=prd; repeatable")
	flags.BoolVar(&f.Paused, "paused", false, "start no run from commits, pull requests or the schedule")
	flags.BoolVar(&f.NoPulls, "no-pull-requests", false, "do not plan pull requests")
	flags.BoolVar(&f.Forks, "forks", false, "plan pull requests from forks too")
	flags.StringVar(&f.StatusPrefix, "status-prefix", "", "name its commit statuses `WORD`/plan and WORD/apply, as Atlantis does")
	flags.BoolVar(&f.ApplyBeforeMerge, "apply-before-merge", false, "let a comment apply an approved pull request")
	flags.BoolVar(&f.Automerge, "automerge", false, "merge a pull request once comments have applied all of it")
	flags.BoolVar(&f.CommentDiff, "comment-diff", false, "put the diff into the pull request's comment")
	flags.StringVar(&f.CommandWord, "command-word", "", "start comment commands with this `WORD` in place of terrace")
	flags.StringVar(&f.DriftEvery, "drift-every", "", "check for drift at this `INTERVAL`, such as 6h")
	flags.StringSliceVar(&f.labels, "label", nil, "use the workers with a label, as `[DEPLOYMENT=]LABEL`; repeatable")
	flags.StringSliceVar(&f.Varsets, "varset", nil, "let it read the variable `SET`; repeatable")
	flags.StringSliceVar(&f.SharedWith, "share-with", nil, "let the runs of a `STACK` read its outputs and state; also REPOSITORY.* or *; repeatable")
	flags.StringSliceVar(&f.RunAfter, "run-after", nil, "run it after each apply of another stack's `WORKSPACE`; repeatable")
	flags.StringSliceVar(&f.Notify, "notify", nil, "mail this `ADDRESS` too; repeatable")
	return c
}

func ifGiven[T any](c *cobra.Command, flag string, value *T) *T {
	if c.Flags().Changed(flag) {
		return value
	}
	return nil
}

func (f *connectionFlags) change(c *cobra.Command) (change service.StackChange, _ error) {
	change.Repo, change.Branch, change.Path = ifGiven(c, "repo", &f.Repo), ifGiven(c, "branch", &f.Branch), ifGiven(c, "path", &f.Path)
	change.Paused, change.NoPulls, change.Forks = ifGiven(c, "paused", &f.Paused), ifGiven(c, "no-pull-requests", &f.NoPulls), ifGiven(c, "forks", &f.Forks)
	change.DriftEvery, change.Varsets, change.Notify = ifGiven(c, "drift-every", &f.DriftEvery), f.Varsets, f.Notify
	change.SharedWith, change.RunAfter = f.SharedWith, f.RunAfter
	change.StatusPrefix = ifGiven(c, "status-prefix", &f.StatusPrefix)
	change.ApplyBeforeMerge, change.Automerge = ifGiven(c, "apply-before-merge", &f.ApplyBeforeMerge), ifGiven(c, "automerge", &f.Automerge)
	change.CommentDiff, change.CommandWord = ifGiven(c, "comment-diff", &f.CommentDiff), ifGiven(c, "command-word", &f.CommandWord)
	change.CLIDriven, change.Only = ifGiven(c, "cli-driven", &f.CLIDriven), f.Only
	if c.Flags().Changed("only-deployment") && len(f.Only) == 0 {
		return change, diag.Errorf("--only-deployment is empty", "Give a name. To run them all, use: terrace stack set NAME --clear only-deployment")
	}
	if c.Flags().Changed("label") && len(f.labels) == 0 {
		return change, diag.Errorf("--label is empty", "Give a label. To remove them all, use: terrace stack set NAME --clear label")
	}
	if f.labels != nil {
		change.Labels = map[string]string{}
	}
	for _, text := range f.labels {
		deployment, label, narrowed := strings.Cut(text, "=")
		if !narrowed {
			deployment, label = "*", text
		}
		if deployment == "" {
			return change, diag.Errorf("--label "+text+" names no deployment", "Write DEPLOYMENT=LABEL, or only the label for all the rest.")
		}
		other, twice := change.Labels[deployment]
		if twice && other != label {
			return change, diag.Errorf("--label "+text+" conflicts with the label "+other, "A deployment has one label. Give one or the other.")
		}
		change.Labels[deployment] = label
	}
	for _, name := range f.cleared {
		switch {
		case c.Flags().Changed(name):
			return change, diag.Errorf("--"+name+" is both set and cleared", "Give one or the other.")
		case name == "drift-every":
			change.DriftEvery = new("")
		case name == "status-prefix":
			change.StatusPrefix = new("")
		case name == "command-word":
			change.CommandWord = new("")
		case name == "import":
			change.Imports = map[string]run.Import{}
		case name == "label":
			change.Labels = map[string]string{}
		case name == "varset":
			change.Varsets = []string{}
		case name == "share-with":
			change.SharedWith = []string{}
		case name == "run-after":
			change.RunAfter = []string{}
		case name == "notify":
			change.Notify = []string{}
		case name == "only-deployment":
			change.Only = []string{}
		case name == "workspace" || name == "tag": // see addWorkspace
		default:
			return change, diag.Errorf("Cannot clear "+name, "--clear takes drift-every, status-prefix, command-word, import, label, only-deployment, workspace, tag, varset, share-with, run-after or notify.")
		}
	}
	return change, nil
}

func stackCommand() *cobra.Command {
	return parent("stack", "Connect a server's stacks to their repositories", stackAddCommand(), stackSetCommand(), stackListCommand(), stackUnlockCommand(), stackRemoveCommand())
}

type stackAddOptions struct{ connectionFlags }

func stackAddCommand() *cobra.Command {
	o := &stackAddOptions{}
	return o.add(&cobra.Command{
		Use: "add [NAME]", Short: "Connect a stack or a whole repository; without --repo, use this folder and its git remote origin",
		Args: func(c *cobra.Command, args []string) error {
			if o.recursive {
				return takes(0, 1)(c, args)
			}
			return takes(1, 1)(c, args)
		},
		RunE: serverHandler(o.run),
	})
}

func (o *stackAddOptions) run(c *cobra.Command, s *serverTarget, args []string) error {
	change, err := o.change(c)
	if err != nil {
		return err
	}
	var here service.Connection
	if change.Repo == nil && !o.CLIDriven {
		_, here.Path = local.RepositoryAround(s.inv.folder.Dir)
		here.Repo = git.Remotes(c.Context(), s.inv.folder.Dir)["origin"]
		if here.Repo == "" {
			return diag.Errorf("Say which repository", "This folder's repository has no remote named origin. Add --repo URL.")
		}
	}
	err = o.addWorkspace(c, &change, s.inv.options.deployments, func() ([]string, error) {
		if o.CLIDriven && len(o.Only) == 0 {
			return []string{"default"}, nil
		}
		return o.Only, nil
	})
	if err != nil {
		return err
	}
	body := api.NewStack{Name: cmp.Or(args...), Connection: change.Onto(here)}
	if body.Repo != "" || !o.CLIDriven {
		if err := gitremote.CheckURL(body.Repo); err != nil { // an origin may hold a password, which must not leave this machine
			return err
		}
	}
	if o.recursive {
		return sendRepository(c.Context(), s, http.MethodPost, "/repositories", api.NewRepository(body))
	}
	k, err := client.Send[api.Stack](c.Context(), s.Client, http.MethodPost, "/stacks", body)
	if err != nil {
		return err
	}
	return s.printStack(k)
}

type stackSetOptions struct{ connectionFlags }

func stackSetCommand() *cobra.Command {
	o := &stackSetOptions{}
	c := o.add(&cobra.Command{
		Use: "set NAME", Short: "Change the settings that you give; a list replaces the previous one", Args: takes(1, 1),
		RunE: serverHandler(o.run),
	})
	c.Flags().StringSliceVar(&o.cleared, "clear", nil, "empty a `SETTING`: drift-every, status-prefix, command-word, import, label, only-deployment, workspace, tag, varset, share-with, run-after or notify")
	return c
}

func (o *stackSetOptions) run(c *cobra.Command, s *serverTarget, args []string) error {
	change, err := o.change(c)
	if err != nil {
		return err
	}
	err = o.addWorkspace(c, &change, s.inv.options.deployments, func() ([]string, error) {
		if len(o.Only) > 0 {
			return o.Only, nil
		}
		k, err := client.Get[api.Stack](c.Context(), s.Client, client.Path("stacks", args[0]))
		return k.Deployments, err
	})
	if err != nil {
		return err
	}
	if o.recursive {
		return sendRepository(c.Context(), s, http.MethodPatch, client.Path("repositories", args[0]), change)
	}
	k, err := client.Send[api.Stack](c.Context(), s.Client, http.MethodPatch, client.Path("stacks", args[0]), change)
	if err != nil {
		return err
	}
	return s.printStack(k)
}

func (s *serverTarget) printStack(k api.Stack) error {
	s.inv.Warn(k.Diagnostics...)
	return console.Answer(s.inv.Console, func(report.Header) api.Stack { return k }, func() { s.inv.Out.Text("", k.Name+": "+k.String()) })
}

func stackUnlockCommand() *cobra.Command {
	return &cobra.Command{
		Use: "unlock NAME DEPLOYMENT", Short: "Free a deployment that a pull request has locked", Args: takes(2, 2),
		RunE: serverHandler(func(c *cobra.Command, s *serverTarget, args []string) error {
			path := client.Path("stacks", args[0], "unlock")
			if _, err := client.Send[report.Header](c.Context(), s.Client, http.MethodPost, path, service.Unlocking{Deployment: args[1]}); err != nil {
				return err
			}
			return s.inv.Done("Unlocked " + args[1] + ". What the pull request has applied stays until a run of the branch is approved.")
		}),
	}
}

type stackRemoveOptions struct{ force, recursive bool }

func stackRemoveCommand() *cobra.Command {
	o := &stackRemoveOptions{}
	c := &cobra.Command{Use: "rm NAME", Short: "Delete a stack that has no resources", Args: takes(1, 1), RunE: serverHandler(o.run)}
	c.Flags().BoolVar(&o.force, "force", false, "even if it has resources, which are left running, unmanaged")
	c.Flags().BoolVar(&o.recursive, "recursive", false, "stop following the folders of the repository NAME; its stacks stay")
	return c
}

func (o *stackRemoveOptions) run(c *cobra.Command, s *serverTarget, args []string) error {
	if o.recursive && o.force {
		return diag.Errorf("--force is for one stack", "Disconnecting a repository keeps its stacks. Leave out --force, and then delete them one by one.")
	}
	if o.recursive {
		if err := s.Delete(c.Context(), client.Path("repositories", args[0])); err != nil {
			return err
		}
		return s.inv.Done("Disconnected " + args[0] + ". Its stacks stay connected one by one.")
	}
	if err := s.Delete(c.Context(), client.Path("stacks", args[0])+"?force="+strconv.FormatBool(o.force)); err != nil {
		return err
	}
	return s.inv.Done("Deleted " + args[0] + ".")
}

type stackListOptions struct{ recursive bool }

func stackListCommand() *cobra.Command {
	o := &stackListOptions{}
	c := &cobra.Command{Use: "list", Short: "List the stacks that you may see", Args: takes(0, 0), RunE: serverHandler(o.run)}
	c.Flags().BoolVar(&o.recursive, "recursive", false, "list the connected repositories instead")
	return c
}

func (o *stackListOptions) run(c *cobra.Command, s *serverTarget, _ []string) error {
	if o.recursive {
		return listRepositories(c.Context(), s)
	}
	stacks, err := s.Stacks(c.Context())
	if err != nil {
		return err
	}
	rows := [][]string{{"NAME", "STATUS", "RUN", "BRANCH", "PATH", "REPOSITORY"}}
	for _, k := range stacks {
		status, id := stackStatus(k, s.inv.Out.Style)
		if k.Paused {
			status += ", paused"
		}
		if len(k.Drift) > 0 {
			status += ", " + s.inv.Out.Yellow("drifted")
		}
		for _, words := range report.LagWords(k.Lag) {
			status += ", " + s.inv.Out.Yellow(words)
		}
		if len(k.Problem) > 0 {
			status += ", " + s.inv.Out.Red(report.Line(k.Problem[0].Summary))
		}
		branch, repo := k.Branch, cmp.Or(k.Repo, "(not connected)")
		if k.CLIDriven {
			branch, repo = "-", "(CLI-driven)"
		}
		rows = append(rows, []string{report.Line(k.Name), status, id, report.Line(branch), report.Line(k.Path), report.Line(repo)})
	}
	doc := api.Stacks{Stacks: report.List(stacks), Total: len(stacks), Counts: map[service.Condition]int{}}
	for _, c := range service.Conditions {
		doc.Counts[c] = 0
	}
	for _, k := range stacks {
		for _, c := range k.Conditions {
			doc.Counts[c]++
		}
	}
	return console.Answer(s.inv.Console, func(h report.Header) api.Stacks { doc.Header = h; return doc }, func() { s.inv.Out.Table("", rows) })
}

// stackStatus returns the status of the deployment that most needs attention, and the run that has it.
func stackStatus(k api.ListedStack, style term.Style) (status, id string) {
	m := service.Status{Standings: k.Standings}.Foremost()
	switch {
	case m != nil && m.Destroyed():
		return style.Dim("· destroyed"), m.Run
	case m != nil && m.Failed() && !slices.Contains(k.Conditions, service.Failed): // a later plan has got through
		return style.Dim("· not applied"), m.Run
	case m != nil && m.Partial && m.Status.Succeeded():
		return style.Yellow("! applied in part"), m.Run
	case m != nil:
		return report.CheckedStatus(m.Status, m.FailedChecks, style), m.Run
	case k.LatestRun != nil: // it has no deployment yet
		return report.Status(k.LatestRun.Status, style), k.LatestRun.ID
	}
	return "-", "-"
}
