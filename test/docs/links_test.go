package docs

import (
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestLinks(t *testing.T) {
	known := map[string]*page{}
	for _, p := range pages(t) {
		known[p.name] = p
	}
	enforce(t, func(p *page) (problems []string, seen int) {
		for _, link := range p.links {
			u, err := url.Parse(link.text)
			if err == nil && u.Scheme != "" {
				continue
			}
			seen++
			if err == nil {
				err = resolve(p, u, known)
			}
			if err != nil {
				problems = append(problems, fmt.Sprintf("%s: %s: %v", p.at(link.line), link.text, err))
			}
		}
		return problems, seen
	}, 200, "[a](nowhere.md)", "[a](guides/state.md#nowhere)", "[a](#nowhere)", "![a](images/nowhere.png)",
		`<img src="nowhere.png">`, `a <img src="nowhere.png">`, "| a |\n|---|\n| [a](nowhere.md) |")
}

func resolve(from *page, link *url.URL, known map[string]*page) error {
	target := from
	if link.Path != "" {
		name := path.Join(path.Dir(from.name), link.Path)
		if _, err := os.Stat(inRoot(name)); err != nil {
			return err
		}
		target = known[name]
	}
	if link.Fragment != "" && (target == nil || !target.anchors[link.Fragment]) {
		return fmt.Errorf("no heading is named %s", link.Fragment)
	}
	return nil
}

// index is the page that lists all the others.
const index = "docs/README.md"

func TestReadmeLeadsToEveryPage(t *testing.T) {
	if !readPage(t, "README.md").linksTo(index) {
		t.Errorf("README.md does not link to %s", index)
	}
	list := readPage(t, index)
	for _, p := range pages(t) {
		if strings.HasPrefix(p.name, "docs/") && p.name != index && !list.linksTo(p.name) {
			t.Errorf("%s does not link to %s", index, p.name)
		}
	}
}

func (p *page) linksTo(name string) bool {
	return slices.ContainsFunc(p.links, func(link snippet) bool {
		file, _, _ := strings.Cut(link.text, "#")
		return path.Join(path.Dir(p.name), file) == name
	})
}
