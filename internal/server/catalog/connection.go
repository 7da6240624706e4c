package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/mail"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/jobs"
)

// Connection says where a stack's code is, and how the server treats it. Its JSON is stored, and is part of the API.
type Connection struct {
	Repo   string `json:"repo" required:"false"`
	Branch string `json:"branch,omitempty"`
	Path   string `json:"path,omitempty"`
	// CLIDriven means that it has no repository: its code comes with each terraform plan or apply.
	CLIDriven bool `json:"cli_driven,omitempty"`
	// Only, if any, are the only deployments that it runs. Another stack may run the others of its folder.
	Only []string `json:"only_deployments,omitempty"`
	// Workspaces give deployments other names and tags than the usual ones, by the deployment's name.
	Workspaces map[string]run.Workspace `json:"workspaces,omitempty"`
	// SharedWith are the stacks whose runs may read its outputs and state. Each is a name, or a pattern such as infra.* or *.
	SharedWith []string `json:"shared_with,omitempty"`
	// RunAfter are the workspaces of other stacks. Each apply of one starts a run of this stack.
	RunAfter []string `json:"run_after,omitempty"`
	// Imports describe the deployments that terrace hcp import has made, by name.
	Imports map[string]run.Import `json:"imports,omitempty"`
	// Paused stops commits, pull requests and the schedule from starting runs.
	Paused bool `json:"paused,omitempty"`
	// NoPulls turns off plans of pull requests. Forks turns them on for pull requests from forks too.
	NoPulls bool `json:"no_pull_requests,omitempty"`
	Forks   bool `json:"forks,omitempty"`
	// StatusPrefix is the first word of its commit statuses' names, such as atlantis. Stack.Statuses has the rule.
	StatusPrefix string `json:"status_prefix,omitempty"`
	// CommentSettings say what comments on pull requests can do, and what Terrace's own holds.
	CommentSettings
	// DriftEvery is a duration such as 6h; "" checks only on request.
	DriftEvery string `json:"drift_every,omitempty"`
	// Labels say which workers run each deployment. The key is a deployment's name, or * for all the others.
	Labels map[string]string `json:"labels,omitempty"`
	// Varsets are the variable sets that it may read.
	Varsets []string `json:"varsets,omitempty"`
	// Notify has addresses to mail, in addition to those in approval.notify.
	Notify []string `json:"notify,omitempty"`
}

// Ref returns the git ref of the branch.
func (c Connection) Ref() string { return "refs/heads/" + c.Branch }

// Runs reports whether the stack may run a deployment.
func (c Connection) Runs(deployment string) bool {
	return len(c.Only) == 0 || slices.Contains(c.Only, deployment)
}

// Label returns the label of the workers that may run a deployment.
func (c Connection) Label(deployment string) string {
	return cmp.Or(c.Labels[deployment], c.Labels["*"], jobs.DefaultLabel)
}

// Awaited names the workers that a run's queued deployments need, such as "a worker with the label prod". It is "" if they all use the default workers.
// If one waits for a pull request's lock, it names that instead.
func (c Connection) Awaited(r *run.Run) string {
	var labels []string
	for _, d := range r.With(run.Queued) {
		if d.LockedBy != 0 {
			return fmt.Sprintf("pull request %d, which has locked %s", d.LockedBy, d.Name)
		}
		if label := c.Label(d.Name); label != jobs.DefaultLabel && !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
	}
	switch len(labels) {
	case 0:
		return ""
	case 1:
		return "a worker with the label " + labels[0]
	}
	return "workers with the labels " + strings.Join(labels, ", ")
}

func (c Connection) String() string {
	words := fmt.Sprintf("%s, branch %s, path %s", c.Repo, c.Branch, c.Path)
	if c.CLIDriven {
		words = "CLI-driven, path " + c.Path
	}
	var labels []string
	for _, deployment := range slices.Sorted(maps.Keys(c.Labels)) {
		labels = append(labels, strings.TrimPrefix(deployment+"="+c.Labels[deployment], "*="))
	}
	for _, part := range []struct {
		set  bool
		text string
	}{
		{len(c.Only) > 0, "only deployments " + strings.Join(c.Only, " ")}, {len(c.Workspaces) > 0, c.workspaceWords()},
		{len(c.SharedWith) > 0, "shared with " + strings.Join(c.SharedWith, " ")}, {len(c.RunAfter) > 0, "runs after " + strings.Join(c.RunAfter, " ")},
		{len(c.SharedWith) > 0, "shared with " + strings.Join(c.SharedWith, " ")}, {len(c.RunAfter) > 0, "runs after " + strings.Join(c.RunAfter, " ")},
		{c.Paused, "paused"}, {c.NoPulls, "no pull requests"}, {c.Forks, "forks"}, {c.DriftEvery != "", "drift every " + c.DriftEvery},
		{len(c.Labels) > 0, "labels " + strings.Join(labels, " ")}, {len(c.Varsets) > 0, "variable sets " + strings.Join(c.Varsets, " ")},
		{len(c.Notify) > 0, "notify " + strings.Join(c.Notify, " ")}, {c.StatusPrefix != "", "status prefix " + c.StatusPrefix},
		{c.ApplyBeforeMerge, "apply before merge"}, {c.Automerge, "automerge"}, {c.CommentDiff, "comment diff"}, {c.CommandWord != "", "command word " + c.CommandWord},
	} {
		if part.set {
			words += ", " + part.text
		}
	}
	return words
}

// Check tidies the fields, and reports all that are invalid.
func (c *Connection) Check() error {
	c.Repo, c.Branch = strings.TrimSpace(c.Repo), strings.TrimSpace(c.Branch)
	c.Path = path.Clean(strings.Trim(strings.ReplaceAll(c.Path, `\`, "/"), "/ "))
	err := errors.Join(c.checkSource(), c.checkOnly(), c.checkWorkspaces(), checkStatusPrefix(c.StatusPrefix), checkCommandWord(c.CommandWord), c.checkSharing())
	if c.Branch != "" {
		err = errors.Join(err, gitremote.CheckBranch(c.Branch))
	}
	if !filepath.IsLocal(c.Path) {
		err = errors.Join(err, diag.Errorf("The path leaves the repository", "Give the stack's folder relative to the repository's root, such as infra/web."))
	}
	if every, bad := config.ParseDuration(c.DriftEvery); c.DriftEvery != "" && (bad != nil || every < time.Second) {
		err = errors.Join(err, diag.Errorf("Invalid drift schedule", "%q is not an interval of one second or more. Write one such as 30m, 6h or 7d.", c.DriftEvery))
	}
	for deployment, label := range c.Labels {
		if deployment != "*" && !addr.ValidName(deployment) {
			err = errors.Join(err, diag.Errorf("Invalid worker label", "%q is not the name of a deployment. Write production=secure, or *=secure for all deployments that have no label of their own.", deployment))
		}
		err = errors.Join(err, jobs.CheckLabel(label))
	}
	for _, address := range c.Notify {
		if _, bad := mail.ParseAddress(address); bad != nil {
			err = errors.Join(err, diag.Errorf("Invalid mail address", "%q is not a mail address. Write one such as ops@example.com.", address))
		}
	}
	return err
}

// checkSource checks where the code comes from.
func (c *Connection) checkSource() error {
	switch {
	case !c.CLIDriven:
		return gitremote.CheckURL(c.Repo)
	case c.Repo != "" || c.Branch != "":
		return diag.Errorf("A CLI-driven stack has no repository", "Its code comes with each terraform plan or apply. Leave out the repository and the branch.")
	case len(c.Only) == 0:
		c.Only = []string{"default"}
	}
	return nil
}

func (c *Connection) checkOnly() error {
	for i, name := range c.Only {
		if !addr.ValidName(name) {
			return diag.Errorf("Invalid deployment name", "%q cannot be among the deployments to run. %s", name, config.NameRule)
		}
		if slices.Contains(c.Only[:i], name) {
			return diag.Errorf("The deployment "+name+" is listed twice", "Remove one.")
		}
	}
	return nil
}

// StrayLabels returns the names, sorted, that have a label but are not among the deployments given.
//
// A stray label may be a typo or an earlier name, so it may be meant for any deployment that has no label of its own.
// Such a deployment must not silently run on the workers for *, or on the default ones.
func (c Connection) StrayLabels(deployments []string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Labels)), func(name string) bool {
		return name == "*" || slices.Contains(deployments, name)
	})
}

// HasNamedLabels reports whether any label is for one deployment, not for *.
func (c Connection) HasNamedLabels() bool { return len(c.StrayLabels(nil)) > 0 }
