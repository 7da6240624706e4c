package jobs

// Job is one of the kinds below. Jobs are stored unencrypted, so they hold only IDs and names.
// Each may run twice, late, or out of order.
type Job interface{ Kind() string }

// Drive takes one deployment of a run as far as it can go without a person.
type Drive struct {
	Stack      string `json:"stack"`
	Run        string `json:"run"`
	Deployment string `json:"deployment"`
}

// Poll asks one repository what is new for the stacks that use one of its branches.
type Poll struct {
	Stacks []string `json:"stacks"`
	Turn   string   `json:"turn"` // the store turn to end when the job is done
}

// CheckBranch fetches a stack's branch once, and starts runs of all the branch's stacks that a new commit touches.
type CheckBranch struct {
	Stack string `json:"stack"`
	// Others are more stacks that it is queued for. They have the same branch and credentials.
	Others []string `json:"others,omitempty"`
	Turn   string   `json:"turn,omitempty"` // the store turn to end when the job is done
}

// ResumeHeld continues the approved deployments that were only waiting for an earlier deployment to apply.
type ResumeHeld struct {
	Stack string `json:"stack"`
}

// FollowLinks moves on the runs that wait for the runs of other stacks.
type FollowLinks struct{}

// RunReaders starts the stacks that a deployment's apply has left on old outputs.
type RunReaders struct {
	Stack      string `json:"stack"`
	Run        string `json:"run"`
	Deployment string `json:"deployment"`
}

// FindReaders queues a CheckReads for each stack that has read one whose state has been written, or which has succeeded.
// After a success it also queues each RunAfter.
type FindReaders struct {
	Stack string `json:"stack"`
	// Run and Deployment name what has succeeded, if anything.
	Run        string `json:"run,omitempty"`
	Deployment string `json:"deployment,omitempty"`
}

// CheckReads runs a stack if the workspaces that it has read have other outputs now.
type CheckReads struct {
	Stack string `json:"stack"`
}

// RunAfter runs a stack that is set to run after a deployment of another stack's run.
type RunAfter struct {
	Stack      string `json:"stack"`
	Run        string `json:"run"`
	Deployment string `json:"deployment"`
}

// CheckDrift starts a stack's scheduled drift check.
type CheckDrift struct {
	Stack string `json:"stack"`
}

// PlanPull plans a pull request as it is now.
type PlanPull struct {
	Stack  string `json:"stack"`
	Number int    `json:"number"`
	Turn   string `json:"turn,omitempty"` // the store turn to end when the job is done, if polling queued it
}

// ReportPull brings a pull request's status and comment up to date.
type ReportPull struct {
	Stack  string `json:"stack"`
	Number int    `json:"number"`
	// Again means that there is news although the plans' result may have been sent: of an apply, a vote or a lock.
	Again bool `json:"again,omitempty"`
}

// Announce finds out whom to notify of an event, and queues a Send for each.
type Announce struct {
	Stack      string `json:"stack"`
	Run        string `json:"run"`
	Deployment string `json:"deployment"`
	Event      string `json:"event"`
	Digest     string `json:"digest"`
	// Again tells a repeated request for approval from the first one for the same plans. It is when the approval was withdrawn.
	Again string `json:"again,omitempty"`
}

// Send delivers one message, to an address or to a webhook.
type Send struct {
	Announce
	Mail    string `json:"mail,omitempty"`
	Webhook string `json:"webhook,omitempty"`
}

// Prune applies the retention settings.
type Prune struct{}

// The kinds are stored with the jobs, so they stay as they are.
func (Drive) Kind() string       { return "drive" }
func (Poll) Kind() string        { return "poll" }
func (CheckBranch) Kind() string { return "look" }
func (ResumeHeld) Kind() string  { return "follow" }
func (FollowLinks) Kind() string { return "follow_links" }
func (RunReaders) Kind() string  { return "run_readers" }
func (FindReaders) Kind() string { return "find_readers" }
func (CheckReads) Kind() string  { return "check_reads" }
func (RunAfter) Kind() string    { return "run_after" }
func (CheckDrift) Kind() string  { return "check_drift" }
func (PlanPull) Kind() string    { return "plan_pull" }
func (ReportPull) Kind() string  { return "report_pull" }
func (Announce) Kind() string    { return "announce" }
func (Send) Kind() string        { return "send" }
func (Prune) Kind() string       { return "prune" }
