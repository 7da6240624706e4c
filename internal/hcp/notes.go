package hcp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tfe "github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/internal/hcp/origin"
)

// kind is one kind of thing that an import does not carry over, or not exactly. Its name is in the JSON.
type kind struct{ name, title, remedy string }

var (
	kindHidden       = kind{"unreadable", "Not readable", "The token may not read these, or the organization does not have the feature. Use an owner's token."}
	kindExposed      = kind{"exposed_value", "Values that look like secrets, but were not marked sensitive", "They are in the files. Before you commit, move each real one to terrace secret set."}
	kindVariable     = kind{"variable", "Variables", "The server's operator can pass environment variables with --pass-env."}
	kindInjected     = kind{"injected_variable", "Variables that the service set for each run", "A module that declares one now gets its default. The other TFC_ variables are in terrace.hcl, as TF_VAR_ only."}
	kindPriority     = kind{"priority_set", "Values of priority sets", "They are no longer enforced: -var, or a commit, now overrides them."}
	kindArguments    = kind{"cli_arguments", "Arguments for the engine", "Put their values into variable files."}
	kindDynamic      = kind{"dynamic_credentials", "Dynamic credentials", "Add an identity_token block to terrace.hcl, and make the cloud trust the server."}
	kindAutoApply    = kind{"auto_apply", "Auto-apply", "This is approval.auto in terrace.hcl. A destroy or a replacement waits for a person, unless you set it to all."}
	kindVersion      = kind{"engine_version", "Terraform versions", "A folder has one version, which must be 1.4 or later. It is in terrace.hcl."}
	kindLocal        = kind{"local_execution", "Local execution", "These stacks are CLI-driven, and plan on the server. Give them the values and credentials that your machine had."}
	kindAgent        = kind{"agent_pool", "Agent pools", "Start workers with a label in that network, and set it with terrace stack set --label."}
	kindTags         = kind{"tag_trigger", "Runs from git tags", "The stack runs each commit of its branch instead."}
	kindPaths        = kind{"trigger_paths", "Trigger paths", "A commit starts a run if it changes what the stack reads. To add more, set watch in terrace.hcl."}
	kindTrigger      = kind{"run_trigger", "Run triggers", "Start these runs yourself."}
	kindSharing      = kind{"state_sharing", "Remote state sharing", "A stack shares all its deployments or none. To share them all, use terrace stack set."}
	kindHistory      = kind{"state_history", "State history", "The current state is not affected."}
	kindPolicy       = kind{"policy_set", "Policy sets", "Write or fix them in Rego, and add them on the server."}
	kindPolicyScope  = kind{"policy_scope", "Policy sets that check more than before", "A set checks all the deployments of a stack."}
	kindTask         = kind{"run_task", "Run tasks", "A hook can call the same service."}
	kindTeam         = kind{"team", "Teams and their access", "Give roles to users or to single sign-on groups on the server."}
	kindNotification = kind{"notification", "Notifications", "Add webhooks on the server, and mail addresses with terrace stack set --notify."}
	kindModule       = kind{"module", "Private modules", "Tag their versions in a repository that the server can read, and publish them there."}
	kindOther        = kind{"other", "Other settings", "Terrace has no counterpart that an import can set."}
)

// kinds are in the order to show them.
var kinds = []kind{
	kindHidden, kindExposed, kindVariable, kindInjected, kindPriority, kindArguments,
	kindDynamic, kindAutoApply, kindVersion, kindLocal, kindAgent, kindTags, kindPaths, kindTrigger,
	kindSharing, kindHistory, kindPolicy, kindPolicyScope, kindTask, kindTeam, kindNotification, kindModule, kindOther,
}

func (im *importer) add(k kind, subject, detail string) {
	im.mu.Lock()
	defer im.mu.Unlock()
	im.result.NotCarried = append(im.result.NotCarried, Note{k.name, subject, detail, k.remedy})
}

// note adds a note on a workspace, if this import is asked for that one.
func (im *importer) note(w *workspace, k kind, format string, args ...any) {
	if w.selected {
		im.add(k, w.Name, fmt.Sprintf(format, args...))
	}
}

// sortNotes orders notes by kind and subject, and drops repeats.
func sortNotes(notes []Note) []Note {
	order := func(n Note) int { return slices.IndexFunc(kinds, func(k kind) bool { return k.name == n.Kind }) }
	slices.SortFunc(notes, func(a, b Note) int {
		return cmp.Or(cmp.Compare(order(a), order(b)), strings.Compare(a.Subject, b.Subject), strings.Compare(a.Detail, b.Detail))
	})
	return slices.Compact(notes)
}

func (im *importer) noteOrganization() {
	o, name := im.organization, im.from.Organization
	for _, part := range o.Hidden {
		im.add(kindHidden, name, string(part))
	}
	im.add(kindInjected, name, "TFC_RUN_ID, TFC_CONFIGURATION_VERSION_GIT_COMMIT_SHA, TFC_CONFIGURATION_VERSION_GIT_TAG")
	for _, team := range o.Teams {
		im.add(kindTeam, name, "the team "+team.Name)
	}
	for _, k := range o.Stacks {
		im.add(kindOther, name, "the Stack "+k.Name+"; connect its repository, and push its states")
	}
	for _, p := range o.Providers {
		if p.RegistryName == tfe.PrivateRegistry {
			im.add(kindOther, name, "the private provider "+p.Name)
		}
	}
}

func (im *importer) noteWorkspace(w *workspace) {
	d := w.details
	for _, part := range d.Hidden {
		im.note(w, kindHidden, "%s", part)
	}
	w.unchecked = slices.Contains(d.Hidden, origin.RunTasks)
	for _, task := range d.Tasks {
		im.note(w, kindTask, "%s (%s)", cmp.Or(task.RunTask, &tfe.RunTask{ID: task.ID}).ID, task.EnforcementLevel)
		w.unchecked = w.unchecked || task.EnforcementLevel != tfe.Advisory
	}
	for _, access := range d.Access {
		im.note(w, kindTeam, "%s has %s access", im.teamName(access.Team), access.Access)
	}
	for _, n := range d.Notifications { // its URL may be a secret
		im.note(w, kindNotification, "%s (%s)", n.Name, n.DestinationType)
	}
	for _, tag := range d.Tags {
		if strings.Contains(tag.Key+tag.Value, ",") {
			im.note(w, kindOther, "the tag %s, which has a comma", tag.Key)
		}
	}
	im.noteSettings(w)
}

func (im *importer) noteSettings(w *workspace) {
	if w.runsLocally() {
		im.note(w, kindLocal, "its variables had no effect, and were left out")
	}
	if w.ExecutionMode == "agent" {
		im.note(w, kindAgent, "%s", cmp.Or(w.AgentPool, &tfe.AgentPool{ID: "the default pool"}).ID)
		w.lostIdentity = true
	}
	if w.stack.repo != "" && w.VCSRepo != nil && w.VCSRepo.TagsRegex != "" {
		im.note(w, kindTags, "%s", w.VCSRepo.TagsRegex)
	}
	if paths := slices.Concat(w.TriggerPrefixes, w.TriggerPatterns); w.stack.repo != "" && w.FileTriggersEnabled && len(paths) > 0 {
		im.note(w, kindPaths, "%s", strings.Join(paths, ", "))
	}
	if w.SSHKey != nil {
		im.note(w, kindOther, "its SSH key for modules; add one with terrace credential add")
	}
	_, noTime := w.AutoDestroyAt.Get()
	_, noDuration := w.AutoDestroyActivityDuration.Get()
	if noTime == nil || noDuration == nil {
		im.note(w, kindOther, "its automatic destroy; turn that off at the source, where it could still destroy the resources")
	}
	if !w.AllowDestroyPlan {
		im.note(w, kindOther, "its ban on destroy plans; approval.protect can block destroys")
	}
}

func (im *importer) teamName(team *tfe.Team) string {
	if team == nil {
		return "a team"
	}
	i := slices.IndexFunc(im.organization.Teams, func(known *tfe.Team) bool { return known.ID == team.ID })
	if i < 0 {
		return team.ID
	}
	return im.organization.Teams[i].Name
}
