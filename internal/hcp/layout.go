package hcp

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/format/envvars"
	"github.com/terrace/terrace/internal/memo"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/server/service"
)

// place is where a stack's code is. With no repository, it is that of a CLI-driven stack.
type place struct{ repo, branch, path string }

// target is a stack on the server, or one to make.
type target struct {
	name string
	place
	// all are the workspaces that belong to it, and members are those of them that it has or is about to get.
	all, members []*workspace
	// stored is its connection on the server, or nil while it has none.
	stored *service.Connection
	units  memo.Map[struct{}, api.States]
	// frozen means that it is in use, or has deployments that the import knows nothing of. Its settings then stay as they are.
	frozen bool
	// isNew means that it did not exist when the import began.
	isNew bool

	varsets, sharedWith, runAfter []string
	// files are those that its folder needs, by their paths in the repository.
	files map[string][]byte
	// err says why none of its workspaces is imported.
	err error
}

// folder is the same for the stacks of one folder's branches, which get the same files.
func (k *target) folder() string {
	if k.repo == "" {
		return k.name
	}
	return repoKey(k.repo) + "\x00" + k.path
}

func repoKey(url string) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(url, "/"), ".git"))
}

// runsLocally reports whether the service only keeps the workspace's state. Its repository and variables then have no effect.
func (w *workspace) runsLocally() bool { return w.ExecutionMode == "local" }

func (w *workspace) projectName() string {
	if w.Project == nil {
		return ""
	}
	return w.Project.Name
}

func placeOf(w *workspace) place {
	p := place{path: path.Clean(strings.Trim(w.WorkingDirectory, "/ "))}
	if w.VCSRepo == nil || w.runsLocally() {
		return p
	}
	p.repo, p.branch = w.VCSRepo.RepositoryHTTPURL, w.VCSRepo.Branch
	if cv := w.CurrentConfigurationVersion; cv != nil && cv.IngressAttributes != nil {
		p.repo = cmp.Or(p.repo, cv.IngressAttributes.CloneURL)
	}
	p.repo = cmp.Or(p.repo, w.VCSRepo.Identifier) // which is refused as a URL, rather than taken for no repository
	return p
}

// lastDefaultBranch returns the name that the default branch had at the workspace's last commit, or else what git has said.
func (w *workspace) lastDefaultBranch() string {
	cv := w.CurrentConfigurationVersion
	if cv == nil || cv.IngressAttributes == nil || !cv.IngressAttributes.OnDefaultBranch {
		return w.defaultBranch
	}
	return cv.IngressAttributes.Branch
}

// selectWorkspaces marks the workspaces that the filters choose. A pattern that matches nothing is an error, since it may be a typo.
func selectWorkspaces(all []*workspace, projects, names []string) error {
	if len(all) == 0 {
		return diag.Errorf("The organization has no workspace that the token may read", "Use the token of an owner.")
	}
	for _, w := range all {
		w.selected = true
	}
	filter := func(flag string, patterns []string, nameOf func(*workspace) string) error {
		var known []string
		for _, w := range all {
			known = append(known, nameOf(w))
			matched := slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, nameOf(w)) })
			w.selected = w.selected && (matched || len(patterns) == 0)
		}
		for _, pattern := range patterns {
			if !slices.ContainsFunc(known, func(name string) bool { return matches(pattern, name) }) {
				return diag.Errorf("No workspace matches "+flag+" "+pattern, "Give a name, or a pattern such as 'shop-*'.%s", diag.Suggest(pattern, known))
			}
		}
		return nil
	}
	err := cmp.Or(filter("--project", projects, (*workspace).projectName), filter("--workspace", names, func(w *workspace) string { return w.Name }))
	if err == nil && !slices.ContainsFunc(all, func(w *workspace) bool { return w.selected }) {
		err = diag.Errorf("No workspace matches both --project and --workspace", "Leave out one of them.")
	}
	return err
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // a bad pattern matches nothing
	return matched || pattern == name
}

// layOut gives every workspace a stack and a deployment. It takes the whole organization, so that no name depends on a filter.
// Foreign names the existing stacks that hold none of the workspaces.
func layOut(all []*workspace, existing []api.ListedStack, organization, prefix string) (stacks []*target, foreign []string) {
	stacks, others := recognise(all, existing)
	taken := map[string]bool{}
	for _, k := range stacks {
		taken[strings.ToLower(k.name)] = true
	}
	fresh := group(all, stacks)
	// A workspace that is alone keeps its name, so those choose first.
	slices.SortStableFunc(fresh, func(a, b *target) int { return cmp.Compare(min(len(a.all), 2), min(len(b.all), 2)) })
	for _, k := range fresh {
		k.name = freeName(prefix+k.naturalName(), k.branch, taken)
		k.err = cmp.Or(k.err, k.clash(others))
	}
	stacks = append(stacks, fresh...)
	slices.SortFunc(stacks, func(a, b *target) int { return strings.Compare(a.name, b.name) })
	for _, k := range stacks {
		for _, w := range k.all {
			w.stack, w.deployment = k, cmp.Or(w.deployment, deploymentName(w.Name, organization))
			if w.selected || w.imported {
				k.members = append(k.members, w)
			}
		}
	}
	for _, k := range others {
		foreign = append(foreign, k.Name)
	}
	return stacks, foreign
}

// recognise finds the stacks that earlier imports have made. A workspace stays in its stack, whatever has changed at the source.
func recognise(all []*workspace, existing []api.ListedStack) (own []*target, others []api.ListedStack) {
	for _, found := range existing {
		k := &target{name: found.Name, place: place{found.Repo, found.Branch, found.Path}, stored: &found.Connection}
		deployments := map[string]string{} // by identity
		for name, imported := range found.Imports {
			deployments[imported.From] = name
		}
		for _, w := range all {
			if name, has := deployments[w.identity]; has && !w.imported {
				w.deployment, w.imported, k.all = name, true, append(k.all, w)
			}
		}
		if len(k.all) == 0 {
			others = append(others, found)
			continue
		}
		k.frozen = !found.Paused || len(found.Only) != len(k.all)
		own = append(own, k)
	}
	return own, others
}

// group adds each workspace that has no stack yet to the one of its place, and returns the stacks that are new.
func group(all []*workspace, own []*target) (fresh []*target) {
	key := func(p place) place { return place{repoKey(p.repo), p.branch, p.path} }
	named := map[place]bool{}
	for _, w := range all {
		named[key(placeOf(w))] = true
	}
	// One workspace may name the default branch while another leaves it out.
	resolved := func(w *workspace) place {
		p := placeOf(w)
		if onDefault := (place{p.repo, w.lastDefaultBranch(), p.path}); p.branch == "" && named[key(onDefault)] {
			return onDefault
		}
		return p
	}
	open := map[place]*target{}
	for _, k := range own {
		p := resolved(k.all[0])
		if !k.frozen && repoKey(p.repo) == repoKey(k.repo) && p.path == k.path && cmp.Or(p.branch, k.branch) == k.branch {
			open[key(p)], open[key(k.place)] = k, k
		}
	}
	owners := map[string]*workspace{} // by name in lower case
	for _, w := range all {
		if name := strings.ToLower(w.Name); owners[name] == nil || w.imported {
			owners[name] = w
		}
	}
	for _, w := range all {
		if w.imported {
			continue
		}
		p := resolved(w)
		if owner := owners[strings.ToLower(w.Name)]; owner != w { // it fails alone, in a stack that is never made
			err := diag.Errorf("The names "+owner.Name+" and "+w.Name+" differ only in case", "The server cannot tell them apart. Rename %s at the source.", w.Name)
			fresh = append(fresh, &target{place: p, isNew: true, all: []*workspace{w}, err: err})
			continue
		}
		k := open[key(p)]
		if k == nil || p.repo == "" {
			k = &target{place: p, isNew: true}
			fresh, open[key(p)] = append(fresh, k), k
		}
		k.all = append(k.all, w)
	}
	return fresh
}

var (
	notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	separator = regexp.MustCompile(`[-_]`)
)

func slug(text string) string { return strings.Trim(notInName.ReplaceAllString(text, "-"), "-") }

// deploymentName is the workspace's own name, which no other branch of the folder has. But every module has a
// deployment named default, even before its files are committed.
func deploymentName(workspace, organization string) string {
	if workspace == envvars.Default || strings.HasPrefix(workspace, "-") {
		return slug(organization) + "-" + workspace
	}
	return workspace
}

// naturalName is what the names of the stack's workspaces start or end with, as shop is for shop-dev and shop-prd.
// Failing that, it is the name of its folder or its repository.
func (k *target) naturalName() string {
	if len(k.all) == 1 {
		return cmp.Or(strings.TrimLeft(k.all[0].Name, "-"), "workspace")
	}
	start := separator.Split(k.all[0].Name, -1)
	end := start
	for _, w := range k.all[1:] {
		words := separator.Split(w.Name, -1)
		for len(start) > len(words) || !slices.Equal(start, words[:len(start)]) {
			start = start[:len(start)-1]
		}
		for len(end) > len(words) || !slices.Equal(end, words[len(words)-len(end):]) {
			end = end[1:]
		}
	}
	repository := path.Base(repoKey(k.repo))
	return cmp.Or(slug(strings.Join(start, "-")), slug(strings.Join(end, "-")), slug(path.Base(k.path)), slug(repository), "stack")
}

func freeName(name, branch string, taken map[string]bool) string {
	if taken[strings.ToLower(name)] && slug(branch) != "" {
		name += "-" + slug(branch)
	}
	free := name
	for n := 2; taken[strings.ToLower(free)]; n++ {
		free = fmt.Sprintf("%s-%d", name, n)
	}
	taken[strings.ToLower(free)] = true
	return free
}

// clash refuses a new stack that would take another's name, or whose deployments another would run as well.
func (k *target) clash(others []api.ListedStack) error {
	for _, other := range others {
		taken := slices.IndexFunc(k.all, func(w *workspace) bool {
			return w.selected && slices.ContainsFunc(slices.Collect(maps.Values(other.Workspaces)), func(theirs run.Workspace) bool { return strings.EqualFold(theirs.Name, w.Name) })
		})
		switch {
		case other.Name == k.name:
			return diag.Errorf("The server already has a stack named "+k.name,
				"This import did not make it, so it stays as it is. If it is something else, give the new stacks other names with --prefix.")
		case k.repo != "" && forge.SameRepo(k.repo, other.Repo) && other.Path == k.path && len(other.Only) == 0:
			return diag.Errorf("The stack "+other.Name+" already runs this folder",
				"Once the files are committed, it would run the imported deployments too. Delete it, or limit it with: terrace stack set %s --only-deployment NAME", other.Name)
		case taken >= 0:
			return diag.Errorf("The workspace name "+k.all[taken].Name+" is taken", "The stack %s has it. Rename one of the two workspaces.", other.Name)
		}
	}
	return (&service.Connection{Repo: k.repo, Branch: k.branch, Path: k.path, CLIDriven: k.repo == ""}).Check()
}

// needed returns the stacks that have a selected workspace, and those of the same folders, since the files are for all of them.
func needed(layout []*target) []*target {
	folders := map[string]bool{}
	for _, k := range layout {
		if slices.ContainsFunc(k.members, func(w *workspace) bool { return w.selected }) {
			folders[k.folder()] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(layout), func(k *target) bool { return len(k.members) == 0 || !folders[k.folder()] })
}

// failFolders stops every stack of a folder in which a workspace could not be read, since its files would lack that one.
func failFolders(stacks []*target) {
	unread := map[string]*workspace{}
	for _, k := range stacks {
		for _, w := range k.members {
			if len(w.result.Errors) > 0 {
				unread[k.folder()] = w
			}
		}
	}
	for _, k := range stacks {
		if w := unread[k.folder()]; w != nil && k.err == nil {
			k.err = slices.Concat(w.result.Errors, diag.List{diag.Errorf("No workspace of the same folder as "+w.Name+" was imported", "They share their files.")})
		}
	}
}
