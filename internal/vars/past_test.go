package vars

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/githistory"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/test/rig"
)

// A stack's modules are parsed all at once, and their files come from one git process.
func TestPastFilesAreReadConcurrently(t *testing.T) {
	files := rig.Files{}
	for i := range 200 {
		files[fmt.Sprint(i, ".txt")] = strings.Repeat(fmt.Sprintln(i), i+1)
	}
	repo := rig.NewRepo(t)
	head := repo.Commit("All", files)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // ends git, if a reader is left waiting for it
	defer cancel()
	history, err := githistory.Open(ctx, repo.Dir, head, "")
	if err != nil {
		t.Fatal(err)
	}
	defer history.Close()

	past := NewPast(history, func(tree *source.Tree) (*stack.Stack, diag.List) {
		var readers sync.WaitGroup
		for name, want := range files {
			readers.Go(func() {
				if got, err := tree.ReadFile(name); err != nil || string(got) != want {
					t.Errorf("%s has %d bytes, want %d: %v", name, len(got), len(want), err)
				}
			})
		}
		readers.Wait()
		return nil, nil
	})
	if _, err := past.at(history.Head, identity{dir: "."}); err != nil || len(past.files) != len(files) {
		t.Errorf("%d files are watched, want %d: %v", len(past.files), len(files), err)
	}
}
