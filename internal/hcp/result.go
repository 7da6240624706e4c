package hcp

import (
	"slices"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
)

// Result is what an import did, or with DryRun, what it would do. Its JSON is for users' scripts.
type Result struct {
	Hostname     string            `json:"hostname"`
	Organization string            `json:"organization"`
	DryRun       bool              `json:"dry_run"`
	Outcome      Outcome           `json:"outcome"`
	Stacks       []StackResult     `json:"stacks"`
	Workspaces   []WorkspaceResult `json:"workspaces"`
	Files        []File            `json:"files"`
	// Secrets must be entered again.
	Secrets    []Secret `json:"secrets"`
	Modules    []string `json:"modules"`
	PolicySets []string `json:"policy_sets"`
	NotCarried []Note   `json:"not_carried_over"`
	// Errors are all that went wrong, those of the workspaces included.
	Errors diag.List `json:"-"`

	dir, command string
	noPlan       bool
}

// Outcome is the worst that can be said of any workspace.
type Outcome string

// The outcomes, from the worst.
const (
	Failed Outcome = "failed"
	// Differs means that a plan has changes.
	Differs Outcome = "changes"
	// Unchecked means that a workspace was not planned, or not from the branch that will run.
	Unchecked Outcome = "unchecked"
	// Previewed is that of a dry run that found nothing wrong.
	Previewed Outcome = "dry_run"
	Verified  Outcome = "no_changes"
)

// StackResult describes one stack.
type StackResult struct {
	Name      string `json:"name"`
	Repo      string `json:"repo,omitempty"`
	Branch    string `json:"branch,omitempty"`
	Path      string `json:"path"`
	CLIDriven bool   `json:"cli_driven"`
	New       bool   `json:"new"`
	Paused    bool   `json:"paused"`

	ready bool // all its workspaces are locked, and plan no change
}

// WorkspaceResult describes what became of one workspace.
type WorkspaceResult struct {
	Name       string `json:"name"`
	Stack      string `json:"stack"`
	Deployment string `json:"deployment"`
	// StateVersions counts those that this import has copied.
	StateVersions int `json:"state_versions"`
	// Locked means that an import holds its lock at the source. It is set only with Options.Lock.
	Locked bool      `json:"locked"`
	Plan   Plan      `json:"plan"`
	Errors diag.List `json:"errors,omitempty"`
}

// Plan is the result of the plan that checks a workspace.
type Plan struct {
	Status PlanStatus `json:"status"`
	From   PlanSource `json:"from,omitempty"`
	// Reason says why it failed or was not made.
	Reason string `json:"reason,omitempty"`
	// BranchRefused says why the stack's branch could not be planned instead.
	BranchRefused string        `json:"branch_refused,omitempty"`
	Changes       change.Counts `json:"changes,omitzero"`
	Run           string        `json:"run,omitempty"`
	URL           string        `json:"url,omitempty"`
}

// PlanStatus says how a plan ended.
type PlanStatus string

// The statuses.
const (
	NoChanges  PlanStatus = "no_changes"
	HasChanges PlanStatus = "changes"
	PlanFailed PlanStatus = "failed"
	NotPlanned PlanStatus = "not_planned"
)

// PlanSource says which code was planned.
type PlanSource string

// The sources.
const (
	FromBranch PlanSource = "branch"
	// FromConfiguration is the workspace's last configuration version, with the import's files added.
	FromConfiguration PlanSource = "configuration_version"
)

// File is a file to commit.
type File struct {
	Path       string     `json:"path"`
	Stack      string     `json:"stack"`
	InCheckout bool       `json:"in_checkout"`
	Status     FileStatus `json:"status"`
}

// FileStatus says what became of a file.
type FileStatus string

// The statuses.
const (
	FileWritten   FileStatus = "written"
	FileUnchanged FileStatus = "unchanged"
	// FileKept means that another file was there, and still is.
	FileKept FileStatus = "kept"
)

// Secret is a sensitive variable, whose value cannot be read from the source.
type Secret struct {
	Name string `json:"name"`
	Env  bool   `json:"env"`
	// HCL means that its value is an expression, such as a list.
	HCL bool `json:"hcl"`
	// FromSet names the variable set that holds it at the source, if one does.
	FromSet    string   `json:"from_set,omitempty"`
	Workspaces []string `json:"workspaces"`
	// Either Varset, or Stack and Deployment, say where it belongs.
	Varset     string `json:"varset,omitempty"`
	Stack      string `json:"stack,omitempty"`
	Deployment string `json:"deployment,omitempty"`
	// Command stores it, and reads the value from standard input.
	Command string `json:"command"`
}

// Note is something that was not carried over, or not exactly.
type Note struct {
	Kind    string `json:"kind"`
	Subject string `json:"subject"`
	Detail  string `json:"detail"`
	Remedy  string `json:"remedy"`
}

// conclude gathers the result.
func (im *importer) conclude() *Result {
	r := im.result
	for _, k := range im.stacks {
		if k.stored != nil || im.DryRun && k.err == nil {
			ready := !slices.ContainsFunc(k.members, func(w *workspace) bool { return w.failed() || !w.result.Locked || !w.result.Plan.verified() })
			r.Stacks = append(r.Stacks, StackResult{k.name, k.repo, k.branch, k.path, k.repo == "", k.isNew, k.stored == nil || k.stored.Paused, ready})
		}
		for _, w := range k.members {
			if w.selected {
				r.Workspaces = append(r.Workspaces, im.resultOf(w))
			}
		}
	}
	for _, w := range r.Workspaces {
		r.Errors = append(r.Errors, w.Errors...)
	}
	r.Errors, r.Secrets, r.NotCarried = r.Errors.Unique(), im.missingSecrets(), report.List(sortNotes(r.NotCarried))
	r.Stacks, r.Files, r.Modules, r.PolicySets = report.List(r.Stacks), report.List(r.Files), report.List(r.Modules), report.List(r.PolicySets)
	r.Outcome, r.dir, r.command, r.noPlan = r.outcome(), im.Dir, im.Command, im.NoPlan
	return r
}

func (im *importer) resultOf(w *workspace) WorkspaceResult {
	r := w.result
	r.Name, r.Stack, r.Deployment = w.Name, w.stack.name, w.deployment
	r.Errors = append(r.Errors, diag.From(w.stack.err)...).Unique()
	switch {
	case len(r.Errors) > 0:
		r.Plan = Plan{Status: NotPlanned, Reason: "the import failed: " + r.Errors[0].Summary}
	case im.DryRun:
		r.Plan = Plan{Status: NotPlanned, Reason: "--dry-run"}
	case im.NoPlan:
		r.Plan = Plan{Status: NotPlanned, Reason: "--no-plan"}
	}
	return r
}

func (r *Result) outcome() Outcome {
	some := func(is func(Plan) bool) bool {
		return slices.ContainsFunc(r.Workspaces, func(w WorkspaceResult) bool { return is(w.Plan) })
	}
	switch {
	case len(r.Errors) > 0 || some(func(p Plan) bool { return p.Status == PlanFailed }):
		return Failed
	case r.DryRun:
		return Previewed
	case some(func(p Plan) bool { return p.Status == HasChanges }):
		return Differs
	case some(func(p Plan) bool { return !p.verified() }):
		return Unchecked
	}
	return Verified
}

// verified reports whether the code that will run was planned, and has no changes.
func (p Plan) verified() bool { return p.Status == NoChanges && p.BranchRefused == "" }
