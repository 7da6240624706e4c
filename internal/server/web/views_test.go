package web

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

func TestEveryPageParses(t *testing.T) {
	names, err := fs.Glob(files, "templates/*.html")
	if err != nil || len(names) == 0 {
		t.Fatalf("the templates: %v, %v", names, err)
	}
	for _, name := range names {
		tmpl, err := templateOf(strings.TrimSuffix(path.Base(name), ".html"))
		if err != nil || tmpl.Lookup("content") == nil {
			t.Errorf("%s has no content: %v", name, err)
		}
	}
}

func TestOnlyASuccessLooksLikeOne(t *testing.T) {
	for _, status := range []run.Status{
		run.Queued, run.Running, run.Planned, run.Waiting, run.Blocked, run.Failed, run.Rejected,
		run.Expired, run.Cancelled, run.Stale, run.Interrupted, run.Deferred, run.Skipped, "new",
	} {
		if b := badgeOf(status); b.Tone == "good" || b.Icon == "done" {
			t.Errorf("%s is shown as %+v", status, b)
		}
	}
	for want, got := range map[badge]badge{
		{"applied", "done", "good"}:                  checkedBadge(run.Applied, 0),
		{"applied, 1 check failed", "alert", "warn"}: checkedBadge(run.Applied, 1),
		{"destroyed", "trash", "idle"}:               badgeIn(&run.Deployment{Mode: stack.Destroy}, run.Applied),
	} {
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestABlockShowsItsWorstInstance(t *testing.T) {
	creates := &run.Plan{Summary: change.Summary{Resources: []change.Resource{{Address: "a.b", Action: change.Create}}}}
	d := &run.Deployment{
		Blocks: []*run.Block{{Addr: "web", Status: run.Planned}, {Addr: "empty", Status: run.Planned}, {Addr: "later", Status: run.Deferred}},
		Units: []*run.Unit{
			{Addr: `web["a"]`, Status: run.Applied, Plan: creates},
			{Addr: `web["b"]`, Status: run.Failed, Plan: creates},
			{Addr: `web["c"]`, Status: run.NoChanges},
			{Addr: "removed", Status: run.Planned},
		},
	}
	var got []string
	for _, b := range blocksOf(d) {
		got = append(got, fmt.Sprintf("%s %s +%d", b.name, b.status, b.changes.Create))
	}
	if want := []string{"web failed +2", "empty no_changes +0", "later deferred +0", "removed planned +0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASummaryCountsEachDeploymentsDeferredBlocks(t *testing.T) {
	dev := deployment("dev", run.Waiting)
	prd := &run.Deployment{Blocks: []*run.Block{{Addr: dev.Units[0].Addr, Status: run.Deferred}}}
	if got := changesIn(dev, prd); !strings.HasSuffix(got, "; 1 component deferred") {
		t.Errorf("got %q", got)
	}
}

func TestTheTimelineSplitsWorkAtAnApproval(t *testing.T) {
	d := deployment("prd", run.Applied)
	d.Units[0].Logs = []run.Log{{Started: now, Took: time.Minute}, {Started: now.Add(10 * time.Minute), Took: 2 * time.Minute}}
	d.Gate.Decision, d.Gate.Approvals = run.GateApproved, []run.Approval{{By: "bob", At: now.Add(6 * time.Minute)}}
	var got []string
	for _, s := range laneOf(runOf(run.KindApply, d), d).Steps {
		got = append(got, fmt.Sprint(s.Badge.Word, " ", s.Took))
	}
	if want := []string{"Plan 1m0s", "Approved 5m0s", "Apply 2m0s", "Applied 0s"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAGraphPutsANodeAfterWhatItNeeds(t *testing.T) {
	app, db, net := &node{Name: "app", Needs: []string{"db", "net", "absent"}}, &node{Name: "db", Needs: []string{"net"}}, &node{Name: "net"}
	p := draw("", []*node{app, db, net})
	if net.X+net.Width >= db.X || db.X+db.Width >= app.X || app.X+app.Width > p.Width {
		t.Errorf("net, db and app are at %d, %d and %d of %d", net.X, db.X, app.X, p.Width)
	}
	if len(p.Edges) != 4 { // the one from net to app has two pieces
		t.Errorf("the edges are %q", p.Edges)
	}
	cycle := draw("", []*node{{Name: "a", Needs: []string{"b"}}, {Name: "b", Needs: []string{"a"}}})
	if len(cycle.Edges) != 1 {
		t.Errorf("the edges of a cycle are %q", cycle.Edges)
	}
}

func TestPaging(t *testing.T) {
	for _, c := range []struct {
		items, page, shown int
		span, back, next   string
	}{
		{items: 120, page: 0, shown: 50, span: "1–50 of 120", next: "2"},
		{items: 120, page: 2, shown: 50, span: "51–100 of 120", back: "1", next: "3"},
		{items: 120, page: 9, shown: 20, span: "101–120 of 120", back: "2"},
		{items: 50, page: 2, shown: 50, span: "1–50 of 50"},
	} {
		shown, p := paged(make([]int, c.items), c.page, func(page string) string { return page })
		if len(shown) != c.shown || p.Range != c.span || p.Back != c.back || p.Next != c.next {
			t.Errorf("page %d of %d items: %d shown, %+v", c.page, c.items, len(shown), p)
		}
	}
}

func TestFormatting(t *testing.T) {
	for _, c := range [][2]string{
		{joinNames(nil), ""},
		{joinNames([]string{"a"}), "a"},
		{joinNames(strings.Fields("a b c d")), "a, b, c and d"},
		{joinNames(strings.Fields("a b c d e")), "a, b, c and 2 more"},
		{took(-time.Second), "0.0s"},
		{took(59 * time.Second), "59s"},
		{took(61 * time.Second), "1m 1s"},
		{took(90 * time.Minute), "1h 30m"},
		{capital("été"), "Été"},
		{link("/runs", "q", "a&b", "page", ""), "/runs?q=a%26b"},
		{repoName("git@example.com:acme/infra.git"), "acme/infra"},
		{repoName("https://example.com/org/acme/_git/infra"), "acme/infra"},
		{repoPage("https://user:token@example.com/acme/infra.git/"), "https://example.com/acme/infra"},
		{repoPage("ssh://example.com/acme/infra.git"), ""},
		{notice("<b>anything</b>"), ""},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
