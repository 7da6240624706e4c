// Package releases finds the versions of a published module among its repository's tags, and fixes each version's files
// when it is first served. It authorises nobody.
package releases

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/launch"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

const (
	// Patience is how long an answer to an engine may wait for a git host. The engines give up after ten seconds.
	Patience = 6 * time.Second
	// freshFor is how long a list of tags serves before the git host is asked again.
	freshFor = 5 * time.Second
)

// Shelf serves the versions of all modules in one process. It is safe for concurrent use.
type Shelf struct {
	store   *store.Store
	catalog *catalog.Catalog
	cache   string
	log     *slog.Logger
	now     func() time.Time

	mu       sync.Mutex
	listings map[string]*listing // by ModuleKey
	pinning  singleflight.Group
	previews catalog.Cache[preview, Interfaces]
}

// New returns a shelf that keeps its clones below a cache folder.
func New(s *store.Store, records *catalog.Catalog, cache string, log *slog.Logger) *Shelf {
	return &Shelf{
		store: s, catalog: records, cache: cache, log: log, now: time.Now,
		listings: map[string]*listing{}, previews: catalog.NewCache[preview, Interfaces](),
	}
}

// repo returns a module's repository. It shares no clone with the stacks: a stack's is locked while its modules are
// downloaded, and they may come from the same repository.
func (s *Shelf) repo(ctx context.Context, m catalog.Module) (gitremote.Repo, error) {
	credentials, err := s.catalog.ModuleCredentials(ctx, m)
	dir := filepath.Join(s.cache, "registry", string(source.HashOf([]byte(m.Repo)))[:24])
	return gitremote.Repo{URL: m.Repo, Dir: dir, Credentials: credentials}, err
}

// Tags asks a module's repository for the tags that name its versions. It stores nothing.
func (s *Shelf) Tags(ctx context.Context, m catalog.Module) (map[string]string, error) {
	repo, err := s.repo(ctx, m)
	if err != nil {
		return nil, err
	}
	tags, err := repo.Tags(ctx)
	maps.DeleteFunc(tags, func(tag, _ string) bool { return versionOf(tag, m.TagPrefix) == "" })
	return tags, err
}

// listing is one question to a git host, which all the requests of the next moments share.
type listing struct {
	began time.Time
	done  chan struct{}
	ended time.Time // guarded by Shelf.mu; zero until then
}

// Versions returns a module and its versions, with tags that are fresh. If the git host fails or is slow, the tags that it
// last listed count: without them, a constraint would silently choose an older version.
func (s *Shelf) Versions(ctx context.Context, address string) (catalog.Module, []Version, error) {
	m, err := catalog.PublishedModule(s.store, address)
	if err != nil {
		return m, nil, err
	}
	l := s.list(ctx, m)
	select {
	case <-l.done:
	case <-time.After(Patience - s.now().Sub(l.began)):
	case <-ctx.Done():
		return m, nil, ctx.Err()
	}
	m, err = catalog.PublishedModule(s.store, address)
	if err != nil {
		return m, nil, err
	}
	pins, err := m.Pins(s.store)
	return m, Of(m, pins), err
}

// list returns the module's listing that is under way or fresh, or else starts one.
func (s *Shelf) list(ctx context.Context, m catalog.Module) *listing {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.listings[m.Key()]; l != nil && (l.ended.IsZero() || s.now().Sub(l.ended) < freshFor) {
		return l
	}
	l := &listing{began: s.now(), done: make(chan struct{})}
	s.listings[m.Key()] = l
	go func() {
		defer close(l.done)
		if err := s.refresh(context.WithoutCancel(ctx), m); err != nil {
			s.log.Error("cannot list a module's tags", "module", m.Address, "error", err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		l.ended = s.now()
	}()
	return l
}

// refresh stores a module's tags, or why they cannot be read.
func (s *Shelf) refresh(ctx context.Context, m catalog.Module) error {
	tags, err := s.Tags(ctx, m)
	var problem diag.List
	switch {
	case err == nil:
	case launch.ForUser(err):
		tags, problem = m.Tags, diag.From(err)
	default:
		s.log.Error("cannot read a module's repository", "module", m.Address, "error", err)
		tags, problem = m.Tags, diag.List{diag.Errorf("Cannot read the repository", "The server's log has the cause.")}
	}
	if maps.Equal(tags, m.Tags) && fmt.Sprint(problem) == fmt.Sprint(m.Problem) {
		return nil
	}
	return s.store.Server().Update(func(tx *store.Stack) error {
		current, found, err := catalog.Modules.Get(tx, m.Key())
		if !found || !current.At.Equal(m.At) { // it was removed or published again meanwhile
			return err
		}
		current.Problem = problem
		if problem == nil {
			current.Tags = tags
		}
		return catalog.Modules.Put(tx, m.Key(), current)
	})
}
