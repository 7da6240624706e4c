// Package policy decides which settings apply to a run, and checks its source and plans against them.
// The gate itself, which turns the findings into a decision, is in package run.
package policy

import (
	"os"
	"sync/atomic"

	"github.com/terrace/terrace/internal/check/checkov"
	"github.com/terrace/terrace/internal/check/rego"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/memo"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Options are what a command or a server adds to a stack's own settings.
type Options struct {
	// Given are the values from flags and TF_VAR_ variables.
	Given []stack.Given
	// Oversight is what a server's administrators ask of every run.
	Oversight run.Oversight
	// Connection is the repository that a server follows for the stack, if any.
	Connection Connection
	// Env is the environment of the command, or the one that a server gives its engines.
	Env []string
	// Parallelism is how many scans may run at once.
	Parallelism int
	// Checkov says how Checkov is started.
	Checkov checkov.Options
}

// Cache holds compiled policies and the running Checkov for one process. The zero value is ready for use.
type Cache struct {
	settings memo.Map[*load.Source, *Settings]
	server   memo.Map[struct{}, *rego.Policies]
	sets     memo.Map[string, *rego.Policies] // the server's, by name
	scanner  memo.Map[struct{}, *checkov.Scanner]
	started  atomic.Pointer[checkov.Scanner]
}

// Close stops Checkov, if it was started.
func (c *Cache) Close() error {
	if scanner := c.started.Load(); scanner != nil {
		return scanner.Close()
	}
	return nil
}

// Checker checks the runs of one stack.
type Checker struct {
	opts   Options
	store  *store.Stack
	loader *load.Loader
	cache  *Cache
}

// New returns a checker.
func New(k *store.Stack, o Options, ld *load.Loader, cache *Cache) *Checker {
	return &Checker{opts: o, store: k, loader: ld, cache: cache}
}

// Settings are the policies, Checkov configuration and protect patterns of one source. Each is read when first needed.
type Settings struct {
	*load.Source
	policies   memo.Map[struct{}, *rego.Policies]
	scans      memo.Map[string, scanConfig]
	outlines   memo.Map[string, module.Outline] // by module folder
	neighbours memo.Map[string, module.Outline] // the blocks of all stacks below a folder, by that folder
	surveyed   bool                             // set by Survey
}

// Read returns a source's settings, for a command with no store.
func Read(src *load.Source) *Settings { return &Settings{Source: src} }

// SettingsOf returns the settings that runs of a source use.
func (ck *Checker) SettingsOf(src *load.Source) *Settings {
	settings, _ := ck.cache.settings.Get(src, func() (*Settings, error) { return Read(src), nil })
	return settings
}

// stored returns the settings of a stored snapshot.
func (ck *Checker) stored(manifest source.Hash) (*Settings, error) {
	src, err := ck.loader.Stored(manifest)
	if err != nil {
		return nil, err
	}
	return ck.SettingsOf(src), nil
}

// defined returns the settings and the deployment that a run's deployment was planned from.
func (ck *Checker) defined(d *run.Deployment) (*Settings, *stack.Deployment, error) {
	src, dep, err := ck.loader.Defined(d)
	if err != nil {
		return nil, nil, err
	}
	return ck.SettingsOf(src), dep, nil
}

// scanner finds Checkov, once.
func (ck *Checker) scanner() (*checkov.Scanner, error) {
	return ck.cache.scanner.Get(struct{}{}, func() (*checkov.Scanner, error) {
		if err := os.MkdirAll(ck.opts.Checkov.Temp, 0o700); err != nil {
			return nil, err
		}
		scanner, err := checkov.Find(ck.opts.Checkov)
		if err == nil {
			ck.cache.started.Store(scanner)
		}
		return scanner, err
	})
}
