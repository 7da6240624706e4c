package checkout

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/delivery"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/storetest"
)

var prod = addr.Unit{Deployment: "prod", Component: addr.Main}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestUndeliveredWarnsOfEachFileUpToALimit(t *testing.T) {
	outcomes := []delivery.Outcome{{Name: "delivered"}, {Name: "old", Deleted: true, Left: "you have edited it"}}
	for i := range written.MaxWarnings + 1 {
		outcomes = append(outcomes, delivery.Outcome{Name: fmt.Sprint("file", i), Left: "you have edited it"})
	}
	got := Undelivered(prod, outcomes)
	if len(got) != written.MaxWarnings+1 {
		t.Fatalf("got %v", got)
	}
	if got[0].Summary != "old was not deleted from your folder" || got[1].Summary != "file0 was not written to your folder" {
		t.Errorf("got %v", got[:2])
	}
	if last := got[written.MaxWarnings].Detail; !strings.Contains(last, " 2 more files") {
		t.Errorf("got %q", last)
	}
}

func TestClaimsCountRecordsAndTheLastStepOfADestroy(t *testing.T) {
	k := storetest.Stack(t)
	snapshot, err := source.PutJSON(k, source.Snapshot{Dir: "infra"})
	check(t, err)
	file := func(content source.Hash) []written.File {
		return []written.File{{File: source.File{Path: "infra/out.txt", Hash: content}}}
	}
	check(t, k.PutUnit(store.UnitRecord{Unit: prod, Origin: store.Origin{Snapshot: snapshot}, Files: file("a")}))
	dev := addr.Unit{Deployment: "dev", Component: addr.Main}
	due := []run.UnitAt{{Name: dev, Unit: &run.Unit{Plan: &run.Plan{Snapshot: snapshot}, Written: file("b")}}}
	got, err := Claims(k, due)("out.txt")
	check(t, err)
	if len(got) != 2 || got[prod] != file("a")[0].Version() || got[dev] != file("b")[0].Version() {
		t.Errorf("got %v", got)
	}
}

func TestTheSourceIsNotReadIfNothingWasWritten(t *testing.T) {
	folder := New(storetest.Stack(t), Options{Dir: t.TempDir()}, &Cache{})
	_, err := folder.WarnOfUnseenWrites(t.Context(), &run.Run{}, func() (*source.Tree, UnitReads, error) {
		return nil, nil, os.ErrNotExist
	})
	check(t, err)
}
