package links

import (
	"bytes"
	"context"
	"errors"
	"path"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/parallel"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Options say how Find reads a stack. The functions are optional, and are called for several stacks at once.
type Options struct {
	// Read reads the stack in a folder. By default it is read from the tree.
	Read func(dir string) (*load.Source, error)
	// Select returns the deployments whose reads count, and their values from outside the stack's files.
	// By default those are all deployments, and no values. After an error, the stack counts as unread.
	Select func(dir string, s *stack.Stack) (deployments []string, given []stack.Given, _ error)
	// Applied adds the reads of a stack's last apply, for a destroy.
	Applied AppliedFunc
	// Workspace returns the location by which a server serves a unit of the stack in a folder, or "" if it does not.
	// Several says whether the deployment has more than one component.
	Workspace func(dir string, u addr.Unit, several bool) string
}

// AppliedFunc returns what AppliedReads finds for the stack in a folder. tree is that stack's.
type AppliedFunc func(dir string, tree *source.Tree) ([]Read, error)

// Find links the stacks that format.Discover has found. The tree must have all their files, as one from source.Browse or
// a snapshot does, and their folders are named from its folder. It needs no engine and no store.
func Find(ctx context.Context, tree *source.Tree, found []format.Found, o Options) (*Graph, error) {
	if o.Read == nil {
		o.Read = func(dir string) (*load.Source, error) { return load.Read(tree.From(dir)) }
	}
	if o.Select == nil {
		o.Select = func(_ string, s *stack.Stack) ([]string, []stack.Given, error) { return s.DeploymentNames(), nil, nil }
	}
	readsStates := o.Applied != nil || mayReadStates(tree)
	stacks := parallel.Map(found, func(f format.Found) Stack {
		s := Stack{Found: f, workspace: o.Workspace}
		if (readsStates || format.IsTerragrunt(tree.From(f.Dir))) && ctx.Err() == nil {
			s.Unread = s.read(tree, o, readsStates) != nil
		}
		return s
	})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if o.Applied != nil {
		for i, s := range stacks {
			reads, err := o.Applied(s.Dir, tree.From(s.Dir))
			if err != nil {
				return nil, err
			}
			stacks[i].Reads = append(stacks[i].Reads, reads...)
		}
	}
	return resolve(stacks)
}

// read fills in the stack's dependencies, and the states that it owns and reads. Running the stack reports the error.
func (s *Stack) read(tree *source.Tree, o Options, withStates bool) error {
	src, err := o.Read(s.Dir)
	if failed, is := errors.AsType[load.ReadError](err); is {
		s.Dependencies = failed.Partial.Dependencies
	}
	if err != nil {
		return err
	}
	s.Dependencies = src.Stack.Dependencies
	if !withStates {
		return nil
	}
	deployments, given, err := o.Select(s.Dir, src.Stack)
	s.ReadStates(src, deployments, given)
	s.presume(src, deployments, given)
	s.nameFilesIn(tree, src.Tree)
	return err
}

// mayReadStates reports whether any file mentions terraform_remote_state or tfe_outputs. If none does, no stack need be read.
func mayReadStates(tree *source.Tree) bool {
	return slices.ContainsFunc(tree.Snapshot.Files, func(f source.File) bool {
		if !source.IsConfig(f.Path) && path.Ext(f.Path) != ".hcl" {
			return false
		}
		text, _ := tree.ReadText(tree.Name(f.Path)) // the engine cannot read such a file either
		return bytes.Contains(text, []byte(RemoteState)) || bytes.Contains(text, []byte("tfe_outputs"))
	})
}
