// Package hcp brings an organization of HCP Terraform or Terraform Enterprise to a server, through the server's API.
// It keeps no record of its own: the stacks on the server say what has arrived, so an import can stop anywhere and be run again.
package hcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	tfe "github.com/hashicorp/go-tfe"
	"golang.org/x/sync/errgroup"

	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/hcp/origin"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/api"
)

// Options say what to import, and how.
type Options struct {
	// Projects and Workspaces are names or patterns. A workspace must match each list that is not empty.
	Projects, Workspaces []string
	// Prefix starts the name of each new stack.
	Prefix string
	// Dir gets the files to commit. So do the git checkouts at or below the folders in Checkouts.
	Dir       string
	Checkouts []string
	// Skip names the variables to do without.
	Skip []string
	// History, unless 0, is how many of a workspace's newest state versions to bring.
	History              int
	DryRun, Lock, NoPlan bool
	// Command starts each command that the result suggests, as in "terrace --server URL".
	Command string
	// Progress hears what is being done, one line at a time.
	Progress func(text string)
}

// workspace is one workspace of the organization, and what becomes of it.
type workspace struct {
	*tfe.Workspace
	// identity is the same in every import, and is kept in the stack's connection.
	identity   string
	stack      *target
	deployment string
	// selected means that this import is asked for it, and imported that an earlier one has made its deployment.
	selected, imported bool

	// defaultBranch is that of its repository, if git was asked for it.
	defaultBranch string

	details *origin.Details
	values  []value
	// varFiles are the files that its TF_CLI_ARGS name.
	varFiles []string
	// unchecked means that a check on its runs has not been carried over.
	unchecked bool
	// lostIdentity means that its runs had credentials which no variable holds. The server's own may be those of another account.
	lostIdentity bool
	// current is its current state version, or nil if it has none. versions are those that the server lacks, which follow last.
	current  *tfe.StateVersion
	versions []*tfe.StateVersion
	last     string
	upToDate bool    // last is the current one
	missing  []value // its secrets that have not been entered
	// stale names the secrets that an import has stored and may not remove, though the source no longer shows them.
	stale []string
	// expected is what its deployment must have for a plan to count; nil if the source does not know its values.
	expected *run.Expected

	result WorkspaceResult
}

// fail records why the workspace was not imported whole.
func (w *workspace) fail(err error) { w.result.Errors = append(w.result.Errors, diag.From(err)...) }

func (w *workspace) failed() bool { return len(w.result.Errors) > 0 || w.stack.err != nil }

// importer is one import.
type importer struct {
	Options
	from   *origin.Client
	server *client.Client

	organization *origin.Organization
	workspaces   map[string]*workspace // all of the organization, by ID
	// foreign names the server's stacks that no import of this organization has made.
	foreign []string
	// layout has a stack for every workspace, and stacks are those of them that this import works on.
	layout, stacks []*target

	mu     sync.Mutex // guards result.NotCarried and Progress
	result *Result
}

// How many requests are under way at once.
const (
	readers = 8 // small ones to the source, whose rate limit is the real bound
	writers = 4 // those that hold a whole state or archive in memory
)

// Import runs an import. What goes wrong with one stack is in the result, and does not stop the others.
func Import(ctx context.Context, from *origin.Client, server *client.Client, o Options) (*Result, error) {
	im := &importer{Options: o, from: from, server: server, result: &Result{Hostname: from.Host, Organization: from.Organization, DryRun: o.DryRun}}
	checkouts, err := findCheckouts(ctx, o.Checkouts)
	if err != nil {
		return nil, err
	}
	// Only an administrator may read the settings, so anyone else is refused before the source is read.
	settings, err := client.Get[api.Settings](ctx, server, "/settings")
	if err != nil {
		return nil, err
	}
	if err := im.read(ctx); err != nil {
		return nil, im.stopped(ctx, err)
	}
	im.decide()
	if err := im.checkSkip(); err != nil {
		return nil, err
	}

	// No workspace is locked unless its stack exists. A stack learns of a newer state before that is sent, so it runs from no other.
	im.say("Connecting %s.", report.Count(len(im.working()), "stack"))
	each(ctx, im.working(), writers, im.connect)
	each(ctx, im.selected(), readers, im.listStates)
	each(ctx, im.working(), writers, im.connect)
	im.say("Copying %s.", report.Count(im.versionsToCopy(), "state version"))
	each(ctx, im.selected(), writers, im.copyStates)
	each(ctx, im.working(), writers, im.storeSecrets)

	im.importModules(ctx)
	im.importPolicySets(ctx, settings)
	if ctx.Err() == nil {
		im.writeFiles(checkouts)
	}
	if !o.DryRun && !o.NoPlan {
		im.say("Planning %s.", report.Count(len(im.selected()), "workspace"))
		each(ctx, im.selected(), writers, im.check)
	}
	return im.conclude(), im.stopped(ctx, nil)
}

// read lists both sides, lays out the stacks, and reads the details of the workspaces that those depend on.
func (im *importer) read(ctx context.Context) (err error) {
	im.say("Reading %s on %s.", im.from.Organization, im.from.Host)
	im.organization, err = im.from.ReadOrganization(ctx)
	if err != nil {
		return err
	}
	existing, err := im.server.Stacks(ctx)
	if err != nil {
		return err
	}
	var all []*workspace
	im.workspaces = map[string]*workspace{}
	for _, read := range im.organization.Workspaces {
		w := &workspace{Workspace: read, identity: im.from.Identity(read.ID), current: read.CurrentStateVersion}
		all, im.workspaces[w.ID] = append(all, w), w
	}
	if err := selectWorkspaces(all, im.Projects, im.Workspaces); err != nil {
		return err
	}
	findDefaultBranches(ctx, all)
	im.layout, im.foreign = layOut(all, existing, im.from.Organization, im.Prefix)
	im.stacks = needed(im.layout)
	var members []*workspace
	for _, k := range im.working() {
		members = append(members, k.members...)
	}
	im.say("Reading the settings of %s.", report.Count(len(members), "workspace"))
	each(ctx, members, readers, func(ctx context.Context, w *workspace) {
		details, err := im.from.ReadDetails(ctx, w.Workspace)
		w.details = details
		w.fail(err)
	})
	failFolders(im.stacks)
	return ctx.Err()
}

// decide works out each stack's values and settings. It sends no request.
func (im *importer) decide() {
	names := varsetNames(im.from.Organization, im.organization.VariableSets)
	for _, k := range im.working() {
		for _, w := range k.members {
			im.takeValues(w)
			im.noteWorkspace(w)
		}
		k.varsets = placeSecrets(k, names)
		k.sharedWith, k.runAfter = im.sharing(k), im.triggers(k)
	}
	im.noteOrganization()
}

// working returns the stacks that have not failed.
func (im *importer) working() []*target {
	return slices.DeleteFunc(slices.Clone(im.stacks), func(k *target) bool { return k.err != nil })
}

// selected returns the workspaces that this import is asked for, and that have not failed.
func (im *importer) selected() (all []*workspace) {
	for _, k := range im.stacks {
		for _, w := range k.members {
			if w.selected && !w.failed() {
				all = append(all, w)
			}
		}
	}
	return all
}

func (im *importer) say(format string, args ...any) {
	im.mu.Lock()
	defer im.mu.Unlock()
	im.Progress(fmt.Sprintf(format, args...))
}

// stopped returns err, or says how to go on if the import was interrupted.
func (im *importer) stopped(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return diag.Errorf("The import was interrupted", "Run the same command again. It goes on where it stopped.")
	}
	return err
}

// each calls do for every item, some at once, until ctx ends.
func each[T any](ctx context.Context, items []T, atOnce int, do func(context.Context, T)) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, item := range items {
		group.Go(func() error {
			if ctx.Err() == nil {
				do(ctx, item)
			}
			return nil
		})
	}
	_ = group.Wait() // none returns an error
}
