package records

import (
	"testing"

	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

func TestARecordWithNoKeyHoldsNoCommittedState(t *testing.T) {
	tree := source.FromMap("app", map[string]string{"app/main.tf": "", "net/terraform.tfstate": "{}"})
	tree.Snapshot.ListsIgnored = true
	src := &load.Source{Tree: tree, Stack: &stack.Stack{}}
	loader := load.New(nil, load.Options{}, nil, nil, &load.Cache{})
	loader.SetCurrent(src)
	public := New(nil, Options{}, nil, loader, nil, &Session{}).withheld(tree.Snapshot, src)
	if len(public.Files) != 1 || len(public.Withheld) != 1 || public.Withheld[0].Path != "net/terraform.tfstate" {
		t.Errorf("holds %v, and withholds %v", public.Files, public.Withheld)
	}
}
