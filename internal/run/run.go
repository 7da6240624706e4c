// Package run is the state machine of a run, and its gate. It does no I/O:
// Ready says which steps may start, and each step's result comes back through a method.
package run

import (
	"slices"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Run is one snapshot of the source taken through the pipeline. Its JSON is a stored format: only add to it.
type Run struct {
	ID      string    `json:"id"`
	Seq     int64     `json:"-"` // its place among the store's runs
	By      string    `json:"by"`
	Created time.Time `json:"created"`
	Request Request   `json:"request"`
	Trigger Trigger   `json:"trigger,omitzero"`
	// Rollout is the ID that the runs of several stacks share, if they were started together for one snapshot.
	Rollout string `json:"rollout,omitempty"`
	// Unstarted are the stacks of that rollout that have no run. Only the command line sets it.
	Unstarted []Unstarted `json:"unstarted,omitempty"`
	// Salt keeps digests, which are public, from confirming a guess at a secret.
	Salt string `json:"salt"`

	Snapshot source.Hash   `json:"snapshot"` // the stored manifest
	Source   source.Hash   `json:"source"`   // the snapshot's ID
	Commit   source.Commit `json:"commit"`
	Branch   string        `json:"branch,omitempty"` // the checked-out branch; known only for a run that can be written to a file
	Dir      string        `json:"dir"`              // the stack's folder in its repository
	Engine   Engine        `json:"engine"`
	// Selectors are the environment variables that selected a cloud account or region for the plans.
	Selectors map[string]string `json:"selectors,omitempty"`
	// Unbounded says why even untracked and ignored files count for Source, if they do.
	Unbounded string `json:"unbounded,omitempty"`
	// Differing names the files that differ from a deployment's last apply. It has only the deployments that others come
	// after.
	Differing map[string]string `json:"differing,omitempty"`
	// Promotion is set if any stack of the repository comes after another.
	Promotion Promotion `json:"promotion,omitzero"`
	// Granted are the hosts for which a server had given the stack a credential when it fetched the source.
	Granted []string `json:"granted,omitempty"`
	// Proposal is set if it plans a pull request that may be applied before the merge.
	Proposal *Proposal `json:"proposal,omitempty"`

	Lease       string        `json:"lease,omitempty"`        // of the process that is driving it
	StopBy      string        `json:"stop_by,omitempty"`      // who asked that process to stop
	StopComment string        `json:"stop_comment,omitempty"` // the reason that they gave
	Diagnostics diag.List     `json:"diagnostics,omitempty"`
	Deployments []*Deployment `json:"deployments"`

	events []Event
}

// Promotion identifies a run's source in the same way for every stack of a repository, so that one can come after another.
type Promotion struct {
	Tracked source.Hash `json:"tracked,omitempty"` // the files that git tracks, as they are in the snapshot
	// Modules has the content of each local module, by its folder in the repository. Untracked files count here.
	Modules map[string]source.Hash `json:"modules,omitempty"`
}

// Engine is the program that made a run's plans, and so the only one that can apply them.
type Engine struct {
	Name    stack.EngineName `json:"name"`
	Version string           `json:"version"`
}

// Request is what was asked for.
type Request struct {
	// Expected, if set, refuses the run unless its deployments have these values and settings.
	Expected *Expected `json:"-"`

	Kind        Kind          `json:"-"` // see requestJSON
	Mode        stack.Mode    `json:"mode"`
	Targets     []string      `json:"targets,omitempty"`
	Replace     []string      `json:"replace,omitempty"`
	NoRefresh   bool          `json:"no_refresh,omitempty"`
	IgnoreAfter bool          `json:"ignore_after,omitempty"`
	EngineArgs  []string      `json:"engine_args,omitempty"` // tuning only
	Given       []stack.Given `json:"given,omitempty"`       // never for an ephemeral variable
	// Ephemeral names the variables that were given but not stored, and so must be given again to apply.
	Ephemeral []string `json:"ephemeral,omitempty"`
	// Components narrows a destroy, a target or a replace to these blocks or instances.
	Components []addr.Component `json:"components,omitempty"`
	// MinimalRefresh reads only the resources that would change. The stack's settings can ask for that too.
	MinimalRefresh bool `json:"minimal_refresh,omitempty"`
	// Changed skips the units that have not changed since their last apply.
	Changed bool `json:"changed,omitempty"`
	// FromFiles makes a destroy read the run's own snapshot, not those of the last apply.
	FromFiles bool `json:"from_files,omitempty"`
	// Base is the stored snapshot whose settings, policies and identity a run of unmerged code uses.
	Base source.Hash `json:"base,omitempty"`
	// Commit is the revision that was named in place of the working tree or the branch's head.
	Commit string `json:"commit,omitempty"`
	// Head is set if that commit does not include the head.
	Head *Head `json:"head,omitempty"`
}

// Selects reports whether the request includes a component instance.
func (q Request) Selects(c addr.Component) bool {
	return len(q.Components) == 0 || slices.Contains(q.Components, c) || slices.Contains(q.Components, c.Block())
}

// Deployment is one deployment's part of a run.
type Deployment struct {
	Name     string         `json:"name"`
	Status   Status         `json:"status"`
	Mode     stack.Mode     `json:"mode"`
	After    []string       `json:"after,omitempty"`
	Approval stack.Approval `json:"approval"`
	Settings string         `json:"settings"` // a fingerprint of the gate's settings and policies
	// Safeguards has those settings in full.
	Safeguards *Safeguards `json:"safeguards,omitempty"`
	// Recalled is the settings of the last apply, reconstructed because the deployment's record does not have them.
	Recalled *Accepted `json:"recalled,omitempty"`
	// Lifted are the protect patterns that this run removes. They still apply to this run.
	Lifted []Protection `json:"lifted,omitempty"`
	// ProtectPos is where the approval settings are written.
	ProtectPos diag.Pos `json:"protect_pos,omitzero"`
	// Snapshot defines the deployment. It is the run's, or an earlier one if the deployment was removed from the
	// configuration.
	Snapshot source.Hash `json:"snapshot"`
	Defined  string      `json:"defined"` // its name there, which differs after a rename
	// GateSnapshot is the snapshot whose settings and policies the gate uses, if that is not Snapshot.
	GateSnapshot source.Hash `json:"judge,omitempty"`
	// EditsGate means that a speculative run's own settings or policies are not those of its base.
	EditsGate bool `json:"edits_gate,omitempty"`
	// Added means that a speculative run's base lacks this deployment or one of its components, and so could not undo its apply.
	Added bool `json:"added,omitempty"`
	// AddedProject is its project's name, if the base lacks the deployment.
	AddedProject string `json:"added_project,omitempty"`
	// Holds are reasons, found before the gate, why no rule may approve its changes. A person still can.
	Holds []string `json:"holds,omitempty"`
	// Links are the deployments of other stacks that it waits for.
	Links []Link `json:"links,omitempty"`
	// Upstreams are all the deployments of other stacks that it rests on, whether or not they run with it.
	// The list is nil if the command did not look for links.
	Upstreams []UpstreamRef `json:"upstreams,omitzero"`
	// Reads are the server's workspaces that its engines have read.
	Reads []Read `json:"reads,omitempty"`
	// Refused has, by component, the last step whose engine was refused a workspace.
	Refused map[addr.Component]string `json:"refused,omitempty"`
	// HasReaders means that other stacks of its rollout read it, and have not been previewed on its plans yet.
	HasReaders bool `json:"has_readers,omitempty"`
	// ReadersLeftOut name the deployments of other stacks that read it, and that -d leaves out of its rollout.
	ReadersLeftOut []string `json:"readers_left_out,omitempty"`
	// WouldPublish has the published outputs that depend on it, as planned. It is set only in a rollout.
	WouldPublish source.Hash `json:"would_publish,omitempty"`
	// Paused means that a rule would approve its plans, and that the gate first waits for those previews.
	Paused bool `json:"paused,omitempty"`
	// Sent means that a comment has taken this deployment of a pull request's run to the gate.
	Sent bool `json:"sent,omitempty"`
	// LockedBy is the pull request whose lock it waits for, if any.
	LockedBy int `json:"locked_by,omitempty"`
	// Workspace is set if a server's administrator has described the deployment as a workspace.
	Workspace *Workspace `json:"workspace,omitempty"`
	// Uploaded means that its files came to a CLI-driven stack, now or for its last apply. Nobody need have reviewed them:
	// anyone who may plan can make theirs the last apply's, if they change nothing yet.
	Uploaded bool `json:"uploaded,omitempty"`
	// From is set in a drift run.
	From *LastApply `json:"from,omitempty"`

	Variables Variables `json:"variables,omitzero"`

	// Asked is Approval as the configuration sets it, before a server tightens it.
	Asked *stack.Approval `json:"asked,omitempty"`
	// Authors are the email addresses on the commits that it has not applied yet. Only a server knows them.
	Authors []string `json:"authors,omitempty"`
	// Losses counts the workers that died while they were planning it.
	Losses int `json:"losses,omitempty"`
	// Selectors replace the run's on a server, where each deployment has its own worker.
	Selectors map[string]string `json:"selectors,omitempty"`

	Scan   Scan     `json:"scan"`
	Blocks []*Block `json:"blocks,omitempty"`
	Units  []*Unit  `json:"units,omitempty"`
	// Earlier holds the units that were applied before a rule asked to plan again, and the rounds of a unit before its latest.
	Earlier []*Unit `json:"earlier,omitempty"`
	Replans int     `json:"replans,omitempty"`

	Gate Gate `json:"gate"`
	// Base is the deployment's count of applies when it was planned. Once this run begins to apply, it includes this run.
	Base int `json:"base,omitempty"`
	// Predecessors are the earlier runs that were waiting, or were in a run file, according to its record when it was planned.
	Predecessors []string `json:"follows,omitempty"`
	// Past is set on a server for a deployment that the store does not know yet.
	Past *Past `json:"past,omitempty"`
	// Begun means that the latest approval has passed the checks for staleness and promotion.
	Begun bool     `json:"begun,omitempty"`
	Step  StepKind `json:"step,omitempty"` // the whole-deployment step under way
	// Reason says why it ended, or why it waits although it is approved.
	Reason      string    `json:"reason,omitempty"`
	Diagnostics diag.List `json:"diagnostics,omitempty"`
	Ended       time.Time `json:"ended,omitzero"`
}

// Scan is the check of a deployment's source.
type Scan struct {
	Status Status                   `json:"status"`           // Queued, Running, Skipped, or Planned once done
	First  bool                     `json:"first,omitempty"`  // findings halt, so nothing is planned before it
	Checks map[string]change.Checks `json:"checks,omitempty"` // by module folder
	// Missing means that it is skipped only because Checkov is not installed.
	Missing bool `json:"missing,omitempty"`
}

// Block is a component block, whose instances are found by evaluating it.
type Block struct {
	Addr   addr.Component   `json:"addr"`
	Needs  []addr.Component `json:"needs,omitempty"`
	Status Status           `json:"status"` // Planned once its instances are listed
	// Provisional means that it was evaluated while something upstream had changes pending.
	Provisional bool   `json:"provisional,omitempty"`
	Reason      string `json:"reason,omitempty"`
	// ShownDeferred means that a person approved the run while its instances were unknown.
	ShownDeferred bool `json:"shown_deferred,omitempty"`
}

// Status returns the status of the whole run.
func (r *Run) Status() Status {
	if len(r.Deployments) == 0 && r.Diagnostics.HasErrors() {
		return Failed // a server records the commits that it cannot read
	}
	return Overall(r.Deployments)
}

// Deployment returns the named deployment, or nil.
func (r *Run) Deployment(name string) *Deployment {
	return find(r.Deployments, func(d *Deployment) bool { return d.Name == name })
}

// With returns the deployments that have one of the statuses.
func (r *Run) With(statuses ...Status) []*Deployment {
	return slices.DeleteFunc(slices.Clone(r.Deployments), func(d *Deployment) bool { return !slices.Contains(statuses, d.Status) })
}

// AllDiagnostics returns the run's own diagnostics and those of its parts.
func (r *Run) AllDiagnostics() diag.List {
	all := slices.Clone(r.Diagnostics)
	for _, d := range r.Deployments {
		all = append(all, d.AllDiagnostics()...)
	}
	return all.Unique()
}

// AllDiagnostics returns the deployment's own diagnostics and those of its units.
func (d *Deployment) AllDiagnostics() diag.List {
	all := slices.Clone(d.Diagnostics)
	for _, u := range d.Units {
		for _, round := range d.RoundsBefore(u) {
			all = append(all, round.Diagnostics...)
		}
		all = append(all, u.Diagnostics...)
	}
	return all.Unique()
}

// Unit returns the deployment's unit at an address, or nil.
func (d *Deployment) Unit(c addr.Component) *Unit {
	return find(d.Units, func(u *Unit) bool { return u.Addr == c })
}

// Block returns the deployment's block at an address, or nil.
func (d *Deployment) Block(c addr.Component) *Block {
	return find(d.Blocks, func(b *Block) bool { return b.Addr == c })
}

// AllUnits returns the units of every pass, earliest first.
func (d *Deployment) AllUnits() []*Unit { return slices.Concat(d.Earlier, d.Units) }

// Counts tallies all the changes that the deployment has made or plans to make in this run.
func (d *Deployment) Counts() change.Counts {
	var c change.Counts
	for _, u := range d.AllUnits() {
		c = c.Plus(u.Summary().Counts())
	}
	return c
}

// Upstream returns every block that a block needs, directly or not.
func (d *Deployment) Upstream(c addr.Component) []addr.Component { return Upstream(d.Blocks, c) }

// Upstream returns every block that c needs, directly or not. Each of blocks must come after those that it needs.
func Upstream(blocks []*Block, c addr.Component) []addr.Component {
	needed := map[addr.Component]bool{c: true}
	var all []addr.Component
	for _, b := range slices.Backward(blocks) {
		if !needed[b.Addr] {
			continue
		}
		for _, n := range b.Needs {
			if !needed[n] {
				needed[n] = true
				all = append(all, n)
			}
		}
	}
	return all
}

func find[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}
