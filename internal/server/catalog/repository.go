package catalog

import (
	"cmp"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/store"
)

// Repository is a folder of a branch whose stacks the server follows as they come and go.
// Its members are the connected stacks at or below that folder, whoever connected them.
type Repository struct {
	Name string
	// Stack is an unlisted stack named NAME.*, which never has state. It has the repository's connection, and so is polled
	// and given credentials like any other. It holds the records of pull requests, and their plans of new folders.
	*Stack
}

// repositoryIDs has the ID of each repository's own stack, by the repository's name. It belongs to the server as a whole.
const repositoryIDs store.Collection[string] = "repository"

// Discoveries has, for a repository's own stack, what the newest commit had.
const Discoveries store.Collection[Discovery] = "discovery"

// Discovery is what is known of a commit's folders, besides the stacks. Its JSON is stored.
type Discovery struct {
	// LeftOut is from the last commit whose stacks could be found.
	LeftOut []format.LeftOut `json:"left_out,omitempty"`
	// Problem says why the stacks of the newest commit could not be found, or why a folder has not become a stack.
	Problem diag.List `json:"problem,omitempty"`
}

// IsRepository reports whether this is a repository's own stack, and not one that users deploy.
func (k *Stack) IsRepository() bool {
	_, ok := addr.PatternPrefix(k.Name)
	return ok
}

// AsRepository returns the repository whose own stack this is.
func (k *Stack) AsRepository() *Repository {
	name, _ := addr.PatternPrefix(k.Name)
	return &Repository{name, k}
}

// AddRepository stores a new repository. The name must be free.
func AddRepository(tx *store.Store, name string, c Connection) (*Repository, error) {
	own, err := tx.AddUnlisted(addr.AllUnder(name))
	if err != nil {
		return nil, err
	}
	r := &Repository{name, &Stack{Name: own.Name, Connection: c, Store: own}}
	return r, cmp.Or(repositoryIDs.Put(tx.Server(), name, own.ID), Connections.Put(own, "", c))
}

// Remove deletes the repository's records and frees its name. Its members stay connected.
func (r *Repository) Remove() error {
	return cmp.Or(repositoryIDs.Delete(r.Store.Server(), r.Name), r.Store.Retire())
}

// RepositoryNamed returns a repository, or nil.
func RepositoryNamed(s *store.Store, name string) (*Repository, error) {
	id, found, err := repositoryIDs.Get(s.Server(), name)
	if !found {
		return nil, err
	}
	return readRepository(s, id)
}

func readRepository(s *store.Store, id string) (*Repository, error) {
	own, err := Find(s, id)
	if own == nil {
		return nil, err
	}
	return own.AsRepository(), nil
}

// Repositories returns all repositories, by name.
func Repositories(s *store.Store) ([]*Repository, error) {
	ids, err := repositoryIDs.List(s.Server())
	var all []*Repository
	for _, id := range ids {
		r, err := readRepository(s, id)
		if err != nil {
			return nil, err
		}
		if r != nil {
			all = append(all, r)
		}
	}
	return all, err
}

// RepositoryAround returns the repository that a connection's folder is in, or nil. Repositories do not overlap.
func RepositoryAround(s *store.Store, c Connection) (*Repository, error) {
	all, err := Repositories(s)
	for _, r := range all {
		if r.Contains(c) {
			return r, nil
		}
	}
	return nil, err
}

// SameBranch reports whether two connections are to the same branch of one git repository, however its address is spelled.
// A CLI-driven stack is on no branch, so it shares none, not even with itself.
func (c Connection) SameBranch(other Connection) bool {
	if c.CLIDriven || other.CLIDriven {
		return false
	}
	plain := func(address string) string { // it may also be a folder on the server
		return path.Clean(strings.TrimSuffix(path.Clean(strings.TrimPrefix(address, "file://")), ".git"))
	}
	return c.Branch == other.Branch && (plain(c.Repo) == plain(other.Repo) || forge.SameRepo(c.Repo, other.Repo))
}

// Contains reports whether another connection's folder is at or below this one's, on the same branch.
func (c Connection) Contains(other Connection) bool {
	return c.SameBranch(other) && (c.Path == "." || c.Path == other.Path || strings.HasPrefix(other.Path, c.Path+"/"))
}

// Members returns the repository's stacks, vanished ones included, by folder.
func (r *Repository) Members() ([]Member, error) {
	s := r.Store.Store
	connections, err := Connections.ByStack(s, "")
	if err != nil {
		return nil, err
	}
	folders, err := Folders.ByStack(s, "")
	if err != nil {
		return nil, err
	}
	var members []Member
	for _, id := range slices.Sorted(maps.Keys(connections)) {
		if id == r.Store.ID || !r.Contains(connections[id]) {
			continue
		}
		found, err := s.FindStack(id)
		if err != nil {
			return nil, err
		}
		k := &Stack{Name: StackName(id, found.Name), Connection: connections[id], Repository: r.Name, Vanished: folders[id].Vanished, Store: found}
		members = append(members, Member{k, folders[id]})
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Name, b.Name)) })
	return members, nil
}

// NameFor returns the name of the stack that is made for a folder, which is given from the top of the git repository.
//
// Roles, credentials and clouds trust a stack by its name. So the name comes from the path alone and starts with the
// repository's, and no commit can claim one that is meant for another stack.
func (r *Repository) NameFor(folder string) string {
	if folder == r.Path {
		return r.Name + ".root"
	}
	return config.PathName(r.Name+".", strings.TrimPrefix(folder, r.Path+"/"))
}

// RepositoryPath returns the path of a repository's page.
func RepositoryPath(name string) string { return "/repositories/" + url.PathEscape(name) }
