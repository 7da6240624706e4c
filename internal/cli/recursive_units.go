package cli

import (
	"context"
	"errors"
	"sync"

	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// anyCommand finds stacks that will run, but excludes none.
const anyCommand stack.Command = "any"

// unitReaders returns, by folder, a function that reads each of the Terragrunt stacks once. A tree has thousands, so they are
// read from disk and not from snapshots. If the stacks will run, it fetches and runs what decides their dependencies.
func unitReaders(ctx context.Context, inv *invocation, stacks []format.Found, files *source.Tree, willRun bool) map[string]func() (*load.Source, error) {
	readers := map[string]func() (*load.Source, error){}
	for _, s := range stacks {
		if !format.IsTerragrunt(files.From(s.Dir)) {
			continue
		}
		readers[s.Dir] = sync.OnceValues(func() (*load.Source, error) {
			src, err := load.Read(files.From(s.Dir))
			if inv.folder.Commit == nil && isFinal(src, err, willRun) {
				return src, err
			}
			folder := inv.forStack(foundStack{Found: s}, &stackResult{}).folder
			defer folder.Close()
			src, err = folder.ReadSource(ctx)
			if err != nil || !willRun || !src.Stack.Incomplete {
				return src, err
			}
			return folder.ReadWhole(ctx)
		})
	}
	return readers
}

// isFinal reports whether a snapshot, which is slow to take, would give what the project's files on disk have given.
func isFinal(src *load.Source, err error, willRun bool) bool {
	if failed, is := errors.AsType[load.ReadError](err); is {
		return !failed.Partial.LooksOutside
	}
	return err == nil && !src.Stack.LooksOutside && (!willRun || !src.Stack.Incomplete)
}

func withoutExcluded(stacks []format.Found, command stack.Command, units map[string]func() (*load.Source, error)) ([]format.Found, []format.LeftOut) {
	return format.WithoutExcluded(stacks, command, func(dir string) *stack.Stack {
		if units[dir] == nil {
			return nil
		}
		src, err := units[dir]()
		if err != nil {
			return nil
		}
		return src.Stack
	})
}
