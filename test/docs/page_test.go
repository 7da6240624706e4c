package docs

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/terrace/terrace/test/rig"
)

// snippet is a piece of a page, and the line that it starts on.
type snippet struct {
	text string
	line int
}

type block struct {
	snippet
	language string
}

var fileComment = regexp.MustCompile(`^# (\S+\.\w+)\n`)

// file is the name that the block's first line gives it, or "".
func (b block) file() string {
	if m := fileComment.FindStringSubmatch(b.text); m != nil {
		return m[1]
	}
	return ""
}

type page struct {
	name         string // from the top of the checkout
	blocks       []block
	spans, links []snippet
	anchors      map[string]bool
}

func (p *page) at(line int) string { return p.name + ":" + strconv.Itoa(line) }

func inRoot(name string) string { return filepath.Join(rig.Root(), filepath.FromSlash(name)) }

// pages reads all of the manual.
func pages(t *testing.T) []*page {
	t.Helper()
	all := []*page{readPage(t, "README.md"), readPage(t, "CONTRIBUTING.md")}
	for _, dir := range []string{"docs", "examples"} {
		rig.Must(t, fs.WalkDir(os.DirFS(rig.Root()), dir, func(name string, e fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case e.IsDir() && strings.HasPrefix(e.Name(), "."):
				return fs.SkipDir
			case strings.HasSuffix(name, ".md"):
				all = append(all, readPage(t, name))
			}
			return nil
		}))
	}
	return all
}

func readPage(t *testing.T, name string) *page {
	t.Helper()
	content, err := os.ReadFile(inRoot(name))
	rig.Must(t, err)
	return parsePage(name, content)
}

var htmlLink = regexp.MustCompile(`(?:src|href)="([^"]*)"`)

func parsePage(name string, content []byte) *page {
	p := &page{name: name, anchors: map[string]bool{}}
	line := func(offset int) int { return 1 + strings.Count(string(content[:offset]), "\n") }
	words := func(n ast.Node) (s snippet) {
		_ = ast.Walk(n, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
			if t, ok := n.(*ast.Text); ok && entering {
				s.text, s.line = s.text+string(t.Value(content)), line(t.Segment.Start)
			}
			return ast.WalkContinue, nil
		})
		return s
	}
	addHTML := func(parts *text.Segments) {
		for _, m := range htmlLink.FindAllSubmatch(parts.Value(content), -1) {
			p.links = append(p.links, snippet{string(m[1]), line(parts.At(0).Start)})
		}
	}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(content))
	_ = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.Heading:
			p.addAnchor(words(n).text)
		case *ast.CodeSpan:
			p.spans = append(p.spans, words(n))
		case *ast.Link:
			p.links = append(p.links, snippet{string(n.Destination), words(n).line})
		case *ast.Image:
			p.links = append(p.links, snippet{string(n.Destination), words(n).line})
		case *ast.RawHTML:
			addHTML(n.Segments)
		case *ast.HTMLBlock:
			addHTML(n.Lines())
		case *ast.FencedCodeBlock, *ast.CodeBlock:
			if lines := n.Lines(); lines.Len() > 0 {
				b := block{snippet: snippet{string(lines.Value(content)), line(lines.At(0).Start)}}
				if fenced, ok := n.(*ast.FencedCodeBlock); ok {
					b.language = string(fenced.Language(content))
				}
				p.blocks = append(p.blocks, b)
			}
		}
		return ast.WalkContinue, nil
	})
	return p
}

// addAnchor names a heading as GitHub does.
func (p *page) addAnchor(heading string) {
	base := strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
	name := base
	for n := 1; p.anchors[name]; n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	p.anchors[name] = true
}

// check returns what is wrong in a page, and how many things it looked at.
type check func(*page) (problems []string, seen int)

// enforce runs a check on the manual. So that it cannot go blind, it must see at least a number of things there,
// and find the problem in each of some bad pages.
func enforce(t *testing.T, c check, least int, bad ...string) {
	t.Helper()
	total := 0
	for _, p := range pages(t) {
		problems, seen := c(p)
		total += seen
		for _, problem := range problems {
			t.Error(problem)
		}
	}
	t.Logf("checked %d", total)
	if total < least {
		t.Errorf("only %d were checked, and the manual has at least %d", total, least)
	}
	for _, content := range bad {
		if problems, _ := c(parsePage("docs/bad.md", []byte(content))); len(problems) == 0 {
			t.Errorf("no problem was found in %q", content)
		}
	}
}
