package written

import (
	"slices"
	"testing"

	"github.com/terrace/terrace/internal/source"
)

func file(p string, content source.Hash, modified int64) File {
	return File{File: source.File{Path: p, Hash: content, Modified: modified}}
}

func TestAFileIsSetAsideUntilTheUnitWritesOrDeletesIt(t *testing.T) {
	earlier := []File{file("deleted", "old", 1), file("held", "old", 1), file("released", "old", 1), file("written", "old", 1)}
	after := []File{{File: source.File{Path: "deleted"}, Deleted: true}, file("written", "new", 2)}
	held := earlier[1]
	held.Aside = true
	if got := Kept(earlier, nil, after, []string{"released"}, nil); !slices.Equal(got, []File{held, after[1]}) {
		t.Errorf("kept %+v", got)
	}
}

func TestARecordThatCannotCarryAFileLeavesItToItsStore(t *testing.T) {
	own := []File{file("key", "secret", 1), file("rewritten", "secret", 1)}
	elsewhere := Kept([]File{own[0].Withheld(), own[1].Withheld()}, nil, []File{file("rewritten", "new", 2)}, nil, nil)
	record := []File{elsewhere[0], elsewhere[1].Withheld()}
	if got := Fetchable(Imported(record, own), "."); !slices.Equal(got, own[:1]) {
		t.Errorf("the store has %+v", got)
	}
}
