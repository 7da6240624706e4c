package tfstacks

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/bundle"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
)

const (
	maxNesting = 20
	maxNested  = 2000 // stack blocks in total; a few files that each nest several stacks could otherwise multiply without end
)

var gitShorthand = regexp.MustCompile(`^(?:(?:github\.com|gitlab\.com|bitbucket\.org)/[^/]+/.|[\w.-]+@[\w.-]+:.)`)

// inRegistry reports whether a source is a registry address of the kind that the block takes.
func (b *block) inRegistry(address string) bool {
	if b.isStack() {
		_, err := tfaddr.ParseComponentSource(address)
		return err == nil
	}
	_, err := tfaddr.ParseModuleSource(address)
	return err == nil
}

func isLocal(address string) bool {
	return address == "." || address == ".." || strings.HasPrefix(address, "./") || strings.HasPrefix(address, "../")
}

// source finds a block's folder and reads the module or nested stack in it.
func (l *loader) source(b *block, sourceArg, versionArg *hcl.Attribute) {
	before, at := len(l.diags), diag.PosOf(sourceArg.Range)
	remote := source.Remote{Source: l.text(sourceArg), Version: l.text(versionArg)}
	if len(l.diags) > before {
		return
	}
	if problem := l.sourceProblem(b, remote); problem != "" {
		l.errorf(at, "Invalid source", "%s", problem)
		return
	}
	dir := path.Join(b.owner.dir, remote.Source)
	if !isLocal(remote.Source) {
		var fetched bool
		dir, fetched = l.tree.Remote(remote)
		if !fetched {
			if !slices.Contains(l.unfetched, remote) {
				l.unfetched, l.namedAt[remote] = append(l.unfetched, remote), at
			}
			return
		}
	}
	holdsStack := len(filesIn(l.tree, dir, filenames.StacksComponents)) > 0
	switch {
	case !l.tree.IsDir(dir):
		l.errorf(at, "Source not found", "There is no folder %q in the repository.%s", dir, l.suggestFolder(dir))
	case b.isStack() && !holdsStack:
		l.errorf(at, "Source is not a stack", "%q has no *.tfcomponent.hcl or *.tfstack.hcl files. For a module, use a component block.", dir)
	case b.isStack():
		l.nest(b, dir, at)
	case bundle.Has(l.tree, dir):
		b.module = l.bundle(dir)
	case !module.Has(l.tree, dir) && holdsStack:
		l.errorf(at, "Source is not a module", "%q holds a stack. Use a stack block for it.", dir)
	case !module.Has(l.tree, dir):
		l.errorf(at, "Source is not a module", "%q has no .tf or .tofu files.", dir)
	default:
		b.module = l.module(dir)
		l.warnAboutBackend(b)
	}
}

// sourceProblem says what is wrong with an address. It does not quote a URL, which may hold a password.
func (l *loader) sourceProblem(b *block, r source.Remote) string {
	forms := "a registry address ([HOST/]NAMESPACE/NAME/SYSTEM), "
	if b.isStack() {
		forms = ""
	}
	address, isGit := strings.CutPrefix(r.Source, "git::")
	link, err := url.Parse(address)
	isURL := err == nil && link.Scheme != "" && strings.HasPrefix(address, link.Scheme+"://")
	switch {
	case strings.Contains(address, `\`):
		return "Write the path with forward slashes."
	case isLocal(r.Source), gitShorthand.MatchString(address):
	case isURL && link.User != nil && (link.Scheme != "ssh" || strings.Contains(link.User.String(), ":")):
		return "The address holds credentials. Remove them, and give them to git through a credential helper."
	case isURL && (isGit || link.Scheme == "https"):
	case r.Version == "" && address != "" && !path.IsAbs(address) && l.tree.IsDir(path.Join(b.owner.dir, address)):
		return `A local source starts with "./" or "../". Write "./` + address + `".`
	case !b.inRegistry(r.Source):
		return `A source is a folder that starts with "./" or "../", ` + forms + `a git:: URL or an https URL of an archive.`
	case b.isStack():
		return "A stack in a registry comes from HCP Terraform's component registry, which Terrace does not read. " +
			"Give the git:: URL of its repository, an https URL of an archive, or a local folder."
	case r.Version == "":
		return `A registry source needs a version argument, such as version = "~> 1.0".`
	default:
		if _, err := version.NewConstraint(r.Version); err != nil {
			return `Its version is not a constraint such as "1.2.0" or "~> 1.2".`
		}
		return ""
	}
	if r.Version != "" {
		return "Only a registry source takes a version. Delete that argument; a git source is pinned with ?ref=."
	}
	return ""
}

func (l *loader) suggestFolder(dir string) string {
	var siblings []string
	for _, e := range l.tree.ReadDir(path.Dir(dir)) {
		if e.IsDir {
			siblings = append(siblings, e.Name)
		}
	}
	return diag.Suggest(path.Base(dir), siblings)
}

func (l *loader) nest(b *block, dir string, at diag.Pos) {
	depth := 0
	for c := b.owner; c != nil; c = c.parent() {
		depth++
		if l.tree.Rooted(c.dir) == l.tree.Rooted(dir) {
			l.errorf(at, "Stack contains itself", "%s leads back to the stack in %q. Point it at another folder.", b, dir)
			return
		}
	}
	l.nested++
	if depth > maxNesting || l.nested > maxNested {
		l.errorf(at, "Too many nested stacks", "Stacks nest up to %d deep, with up to %d stack blocks in all. Flatten or split this one.", maxNesting, maxNested)
		return
	}
	b.child = l.configuration(dir, b)
}
