package web

import (
	"embed"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/report/term"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/source"
)

//go:embed templates static
var files embed.FS

// page describes the layout around a view: its template, title and navigation.
type page struct {
	File    string // in templates
	Title   string
	Section string // of the navigation
	Tab     string
	Live    string // the event stream that says when to load it again
	Stack   *stackHead
	About   subject // what its messages are about
}

// screen is what a template gets.
type screen[V any] struct {
	page
	V V

	Who           *auth.Principal
	Awaiting      int
	Posted        bool
	Notice        string
	Problems      diag.List
	OneTimeSecret *oneTimeSecret

	visit *visit
}

func show[V any](v *visit, p page, view V) error {
	s := screen[V]{page: p, V: view, Who: v.who, Notice: notice(v.query.Get("done")), Problems: v.problems, OneTimeSecret: v.takeOneTimeSecret(), visit: v}
	s.About.who, s.Posted = v.who, v.posted()
	if v.posted() {
		s.Live = "" // the answer to a POST cannot be reloaded
	}
	if v.who != nil {
		awaiting, _ := v.s.Awaiting(v.ctx()) // the page is still useful without the count
		s.Awaiting = service.CountAwaiting(awaiting)
	}
	t, err := templateOf(p.File)
	if err != nil {
		return err
	}
	var html strings.Builder
	if err := t.ExecuteTemplate(&html, "layout", s); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(v.status)
	// HTML escaping keeps the Unicode characters that reorder or hide text. They could make one resource address look like another.
	_, _ = io.WriteString(v.w, term.Clean(html.String()))
	return nil
}

// notice returns the message for the "done" parameter of a redirect. The messages are fixed, so that a link cannot put its own text on a page.
func notice(done string) string {
	return map[string]string{
		"saved": "Saved.", "unlocked": "The lock was freed.", "removed": "Removed.", "deleted": "The stack was deleted.", "queued": "The message will be sent again in a moment.",
		"sent":    "The webhook accepted the test message.",
		"revoked": "The token was revoked.", "signed-out": "You have signed out.", "disconnected": "The repository was disconnected.",
		"groups-unknown": auth.GroupsUnknown,
	}[done]
}

// done redirects to a page, which shows the notice with that key.
func (v *visit) done(at, what string) error { return v.redirect(link(at, "done", what)) }

var templates sync.Map // file -> func() (*template.Template, error)

// templateOf parses a page when it is first shown, not at startup: the same binary also starts for every step of a run.
func templateOf(file string) (*template.Template, error) {
	once, _ := templates.LoadOrStore(file, sync.OnceValues(func() (*template.Template, error) {
		return template.New(file).Funcs(functions()).ParseFS(files, "templates/parts/*.html", "templates/"+file+".html")
	}))
	return once.(func() (*template.Template, error))()
}

func functions() template.FuncMap {
	return template.FuncMap{
		"link": link, "stackPath": stackPath, "repositoryPath": catalog.RepositoryPath, "runPath": runPath, "policyPath": policyPath, "rolloutPath": rolloutPath, "userPath": userPath, "asset": asset,
		"count": report.Count, "place": report.Place, "display": report.Value, "describe": auth.Describe, "join": strings.Join,
		"runBadge": runBadge, "briefBadge": briefBadge, "markBadge": markBadge, "standingBadge": standingBadge, "stackBadge": stackBadge,
		"markTitle": titleOfMark, "capital": capital, "troubles": troublesOf,
		"tally": tallyOf, "title": titleOf, "origin": originOf, "short": short, "took": took, "words": words,
		"repoName": repoName, "initial": initial, "tab": newTab, "parseTime": parseTime, "version": service.Version[any],
		"hint": withHint, "value": withValue, "kind": withKind, "example": withExample, "required": required,
		"checked": withChecked, "suggest": withSuggestions, "option": withOption,
	}
}

// tab is one link of a navigation.
type tab struct {
	Label, Link string
	Current     bool
	Count       int
}

func newTab(label, to, name, current string) tab {
	return tab{Label: label, Link: to, Current: name == current}
}

var assetVersion = sync.OnceValue(func() string {
	var all []byte
	names, _ := fs.Glob(files, "static/*")
	for _, name := range names {
		content, _ := files.ReadFile(name)
		all = append(all, content...)
	}
	return string(source.HashOf(all))[:12]
})

func asset(name string) string { return "/static/" + url.PathEscape(name) + "?v=" + assetVersion() }

func staticFile(v *visit) error {
	name := v.r.PathValue("file")
	content, err := files.ReadFile("static/" + name)
	if err != nil {
		return auth.ErrNotFound
	}
	// The system's table of MIME types is wrong on some machines.
	kinds := map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}
	v.w.Header().Set("Content-Type", kinds[path.Ext(name)])
	if v.query.Get("v") == assetVersion() {
		v.w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	v.w.WriteHeader(http.StatusOK)
	_, _ = v.w.Write(content)
	return nil
}
