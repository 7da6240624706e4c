// Package browser drives the pages of a real server in Chromium, and takes the manual's screenshots.
package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/terrace/terrace/test/rig"
)

const width, height = 1360, 900

// browser is one tab. The test fails if any of its pages logs an error, as a breach of the content policy does.
type browser struct {
	t    testing.TB
	ctx  context.Context
	base string

	mu         sync.Mutex
	complaints []string
}

func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s; run make tools", what)
	}
	t.Skipf("%s; run make tools", what)
}

func newBrowser(t testing.TB, s *rig.Server) *browser {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("TERRACE_TEST_CHROMIUM"), "chromium"))
	if err != nil {
		missing(t, "chromium is not on PATH or in TERRACE_TEST_CHROMIUM")
	}
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-lcd-text", true), chromedp.Flag("font-render-hinting", "none"),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
	allocator, free := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	b := &browser{t: t, ctx: ctx, base: s.URL}
	var listening sync.WaitGroup
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText`))
			t.Logf("the browser shows %s", text)
		}
		closeTab()
		free()
		listening.Wait()
		for _, complaint := range b.complaints {
			t.Errorf("the browser's console says: %s", complaint)
		}
	})
	b.do(chromedp.EmulateViewport(width, height))
	b.theme("light")
	console := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range console {
			if err != nil {
				return
			}
			b.mu.Lock()
			b.complaints = append(b.complaints, message.Text)
			b.mu.Unlock()
		}
	})
	return b
}

// expectRefusal forgives the console's note of a page that was answered with a status.
func (b *browser) expectRefusal(status int) {
	b.t.Helper()
	rig.Await(b.t, fmt.Sprint("an answer of ", status), func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		before := len(b.complaints)
		b.complaints = slices.DeleteFunc(b.complaints, func(c string) bool { return strings.Contains(c, fmt.Sprint("status of ", status)) })
		return len(b.complaints) < before
	})
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	rig.Must(b.t, chromedp.Do(b.ctx, steps...))
}

func eval[T any](b *browser, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	rig.Must(b.t, err)
	return value
}

// find is the script for the element that a selector matches.
func find(selector string) string {
	quoted, _ := json.Marshal(selector)
	return fmt.Sprintf("document.querySelector(%s)", quoted)
}

// until waits for a script to be true. It may fail meanwhile, as between pages.
func (b *browser) until(script string) {
	b.t.Helper()
	rig.Await(b.t, script, func() bool {
		done, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+script+")"))
		return err == nil && done
	})
}

func has(selector, text string) string {
	return fmt.Sprintf(`%s?.innerText.replace(/\s+/g, " ").includes(%q)`, find(selector), text)
}

// await waits, without loading the page again, for an element to show a text.
func (b *browser) await(selector, text string) {
	b.t.Helper()
	b.until(has(selector, text))
}

// want ends the test unless an element shows some texts now.
func (b *browser) want(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.holds(has(selector, text))
	}
}

func (b *browser) holds(script string) {
	b.t.Helper()
	if !eval[bool](b, "Boolean("+script+")") {
		b.t.Fatalf("not so: %s", script)
	}
}

func (b *browser) open(path string) {
	b.t.Helper()
	b.follow(func() { b.do(chromedp.Navigate(b.base + strings.TrimPrefix(path, b.base))) })
}

func (b *browser) follow(leave func()) {
	b.t.Helper()
	eval[bool](b, "window.left = true")
	leave()
	b.until(`!window.left && document.readyState == "complete"`)
	b.holds(`!document.title.startsWith("The server failed")`)
}

// click uses the mouse, so the element must be there, in view and uncovered.
func (b *browser) click(selector string) {
	b.t.Helper()
	b.holds(find(selector))
	at := eval[[2]float64](b, `(e => {
		e.scrollIntoView({block: "nearest"});
		const box = e.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(`+find(selector)+")")
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// press clicks something that leads to another page.
func (b *browser) press(selector string) {
	b.t.Helper()
	b.follow(func() { b.click(selector) })
}

func (b *browser) fill(selector, text string) {
	b.t.Helper()
	eval[bool](b, find(selector)+".focus(), true")
	b.do(chromedp.KeyEvent(text))
}

func (b *browser) signIn() {
	b.t.Helper()
	b.open("/login")
	b.fill("[name=token]", rig.AdminToken)
	b.press(".door button")
}

func (b *browser) theme(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
		{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"},
	}})
	rig.Must(b.t, err)
}

var axe = sync.OnceValues(func() ([]byte, error) {
	return os.ReadFile(filepath.Join(rig.Root(), ".tools", "axe", "node_modules", "axe-core", "axe.min.js"))
})

// inspect checks the page with axe-core in both themes, and that it fits a phone.
func (b *browser) inspect(name string) {
	b.t.Helper()
	script, err := axe()
	if err != nil {
		missing(b.t, "axe-core is not installed")
	}
	eval[bool](b, "if (!window.axe) {"+string(script)+"\n}; scrollTo(0, 0); true")
	check := func(view, options string) {
		faults := eval[[]string](b, `axe.run({preload: false, resultTypes: ["violations"], `+options+`}).then(found => found.violations
			.filter(v => ["serious", "critical"].includes(v.impact))
			.map(v => v.id + ": " + v.nodes[0].html + " " + v.nodes[0].failureSummary))`)
		for _, fault := range faults {
			b.t.Errorf("%s: %s", view, fault)
		}
		b.shoot(view)
	}
	check(name, "")
	b.theme("dark")
	check(name+"-dark", `runOnly: ["color-contrast", "link-in-text-block"]`) // the rules that look at colour
	b.theme("light")
	b.do(chromedp.EmulateViewport(390, 844))
	if wide := eval[int](b, "document.documentElement.scrollWidth"); wide > 390 {
		b.t.Errorf("%s is %d pixels wide on a phone", name, wide)
	}
	// Only a graph and a grid are worth scrolling sideways.
	const sideways = `[...document.querySelectorAll("nav, .scroll:not(.canvas, #grid)")].filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.ariaLabel)`
	if hidden := eval[[]string](b, sideways); len(hidden) > 0 {
		b.t.Errorf("on a phone, %s must be scrolled sideways in %q", name, hidden)
	}
	b.shoot(name + "-phone")
	b.do(chromedp.EmulateViewport(width, height))
}

var manual = []string{"run", "run-phone", "stack", "changes-dark", "graph", "rollout"}

// shoot writes the manual's pictures if TERRACE_SCREENSHOTS is 1, or all of them if it names a folder.
func (b *browser) shoot(name string) {
	b.t.Helper()
	dir := os.Getenv("TERRACE_SCREENSHOTS")
	if dir == "" || dir == "1" && !slices.Contains(manual, name) {
		return
	} else if dir == "1" {
		dir = filepath.Join(rig.Root(), "docs", "images")
	}
	eval[bool](b, `location.hash && document.querySelector(location.hash).scrollIntoView(), true`)
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	rig.Must(b.t, err)
	rig.Must(b.t, os.MkdirAll(dir, 0o755))
	rig.Must(b.t, os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o644))
}
