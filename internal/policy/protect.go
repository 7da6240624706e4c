package policy

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// unprovenPattern is a protect pattern that matches no block in the files. Only a plan shows instances and remote modules.
type unprovenPattern struct {
	run.Protection
	pos diag.Pos
	// shared means that it also holds for other deployments or stacks, whose instances may have other keys.
	shared bool
}

// outline returns what one component declares, or with none named, all of them.
func (s *Settings) outline(only addr.Component) module.Outline {
	all := module.Outline{Partial: len(s.Stack.Unfetched) > 0}
	for _, c := range s.Stack.Components {
		if only != "" && c.Addr != only {
			continue
		}
		own, _ := s.outlines.Get(c.Dir, func() (module.Outline, error) { return module.ReadOutline(s.Tree, c.Dir), nil })
		all.Addresses, all.Partial = append(all.Addresses, own.Addresses...), all.Partial || own.Partial || c.Dir == ""
	}
	return all
}

func withoutKeys(p addr.Pattern) addr.Pattern { return addr.Pattern(addr.WithoutKeys(string(p))) }

// exposes reports whether removing a pattern may leave a resource that none of the kept ones protects.
func (s *Settings) exposes(p run.Protection, kept []addr.Pattern) bool {
	outline := s.outline(p.Component)
	return outline.Partial || slices.ContainsFunc(outline.Addresses, func(address string) bool {
		return withoutKeys(p.Pattern).Matches(address) && !slices.ContainsFunc(kept, func(k addr.Pattern) bool { return k.Matches(address) })
	})
}

func (s *Settings) unprovenPatterns(dep *stack.Deployment) []unprovenPattern {
	var all []unprovenPattern
	for _, p := range dep.Approval.Protect {
		shared := len(s.Stack.Deployments) > 1 && slices.Contains(s.Stack.Approval.Protect, p)
		all = append(all, unprovenPattern{run.Protection{Pattern: p}, cmp.Or(dep.Approval.ProtectAt[p], dep.Approval.Pos), shared})
	}
	for _, c := range s.Stack.Components {
		for _, p := range c.Guards.Protect {
			all = append(all, unprovenPattern{run.Protection{Component: c.Addr, Pattern: p}, c.Guards.ProtectPos, true})
		}
	}
	return slices.DeleteFunc(all, func(d unprovenPattern) bool {
		inherited := d.Component == "" && strings.HasPrefix(d.pos.File, "../")
		return slices.ContainsFunc(s.outline(d.Component).Addresses, d.Pattern.Matches) ||
			inherited && s.meantForAnother(d.Pattern, path.Dir(d.pos.File))
	})
}

var (
	declaration  = regexp.MustCompile(`(?m)^\s*(?:resource\s+"?([\w-]+)"?|module)\s+"?([\w-]+)`)
	remoteSource = regexp.MustCompile(`(?m)^\s*(?:module|component)\s[^{]*\{[^}]*?\bsource\s*=\s*"[^.]`)
)

// meantForAnother reports whether an inherited pattern may match in another stack below the folder of its file.
// It only skims their files. If they may hide a match, the pattern gets the benefit of the doubt, unless it looks misspelt.
func (s *Settings) meantForAnother(p addr.Pattern, dir string) bool {
	around, _ := s.neighbours.Get(dir, func() (found module.Outline, _ error) {
		for _, name := range s.Tree.Walk(dir) {
			if !source.MakesStack(name) {
				continue
			}
			text, err := s.Tree.ReadText(name)
			found.Partial = found.Partial || err != nil || path.Ext(name) == ".json" || remoteSource.Match(text)
			for _, m := range declaration.FindAllSubmatch(text, -1) {
				found.Addresses = append(found.Addresses, cmp.Or(string(m[1]), "module")+"."+string(m[2]))
			}
		}
		found.Addresses = slices.Compact(slices.Sorted(slices.Values(found.Addresses)))
		return found, nil
	})
	for _, part := range blocksOf(string(withoutKeys(p))) {
		if !slices.ContainsFunc(around.Addresses, addr.Pattern(part).Matches) {
			return around.Partial && diag.Nearest(part, around.Addresses) == ""
		}
	}
	return true
}

// blocksOf splits module.a.aws_vpc.b into module.a and aws_vpc.b.
func blocksOf(address string) (blocks []string) {
	for pair := range slices.Chunk(addr.Steps(address), 2) {
		var names []string
		for _, step := range pair {
			names = append(names, step.Name+step.Key)
		}
		blocks = append(blocks, strings.Join(names, "."))
	}
	return blocks
}

// unmatchedInFiles reports whether the files alone show that a pattern matches nothing, and what it may have meant.
func (s *Settings) unmatchedInFiles(d unprovenPattern) (near string, unmatched bool) {
	outline, p := s.outline(d.Component), withoutKeys(d.Pattern)
	if slices.ContainsFunc(outline.Addresses, p.Matches) {
		return "", false
	}
	if !outline.Partial {
		return nearest(p, outline.Addresses), true
	}
	// A remote module may hold anything, but a slip in the name of a call is plain.
	call := blocksOf(string(p))
	if len(call) == 0 || !strings.HasPrefix(call[0], "module.") || slices.ContainsFunc(outline.Addresses, addr.Pattern(call[0]).Matches) {
		return "", false
	}
	near = diag.Nearest(call[0], outline.Addresses)
	return near, near != ""
}

// unmatchedIn reports whether a pattern matches none of a plan's addresses, and what it may have meant.
func (d unprovenPattern) unmatchedIn(addresses []string) (near string, unmatched bool) {
	if slices.ContainsFunc(addresses, d.Pattern.Matches) {
		return "", false
	}
	ofBlock := slices.DeleteFunc(slices.Clone(addresses), func(address string) bool { return !withoutKeys(d.Pattern).Matches(address) })
	if len(ofBlock) == 0 {
		return nearest(d.Pattern, addresses), true
	}
	// Only the key is amiss. That is no fault if the block has no instances here, or if other deployments may have the key.
	slices.Sort(ofBlock)
	ofBlock = slices.Compact(ofBlock)
	instances := slices.DeleteFunc(ofBlock, func(address string) bool { return addr.WithoutKeys(address) == address })
	return nearest(d.Pattern, instances), len(instances) > 0 && !d.shared
}

// nearest returns the address that a pattern most likely meant, or "": one spelt alike, or else one of its type.
func nearest(p addr.Pattern, addresses []string) string {
	var forms []string
	for _, address := range addresses {
		blocks := blocksOf(address)
		for i := range blocks {
			forms = append(forms, strings.Join(blocks[i:], "."))
		}
	}
	blocks := blocksOf(string(p))
	if len(blocks) == 0 {
		return ""
	}
	last := blocks[len(blocks)-1]
	kind, name, _ := strings.Cut(last, ".")
	slices.Sort(forms)
	i := slices.IndexFunc(forms, func(form string) bool {
		other, _, _ := strings.Cut(form, ".")
		return other == kind || name == "*" && diag.Nearest(kind, []string{other}) != ""
	})
	near := cmp.Or(diag.Nearest(string(p), forms), diag.Nearest(last, forms))
	if near == "" && i >= 0 {
		return forms[i]
	}
	return near
}

func (d unprovenPattern) finding(near string) change.Finding {
	f := change.Finding{Source: change.Terrace, ID: "protect-unmatched", Level: change.Note, Pos: d.pos}
	f.Message = fmt.Sprintf("the protect pattern %s matches no resource, so it protects nothing", d.Protection)
	if near != "" {
		f.Message += fmt.Sprintf("; did you mean %q?", near)
	}
	return f
}

// UnmatchedPatterns reports the protect patterns of some deployments that the files alone show to match nothing.
func (s *Settings) UnmatchedPatterns(names []string) []change.Finding {
	var found []change.Finding
	for _, name := range names {
		for _, d := range s.unprovenPatterns(s.Stack.Deployment(name)) {
			if near, unmatched := s.unmatchedInFiles(d); unmatched {
				found = append(found, d.finding(near))
			}
		}
	}
	return run.Distinct(found)
}

// unmatchedPatterns reports the protect patterns that match nothing in a deployment's files or plans.
// One needs a person if the plans destroy what it may have meant.
func (ck *Checker) unmatchedPatterns(r *run.Run, d *run.Deployment) ([]change.Finding, error) {
	src, dep, err := ck.defined(d)
	if err != nil || r.Request.Kind.FromLastApply() {
		return nil, err
	}
	var found []change.Finding
	for _, doubt := range src.unprovenPatterns(dep) {
		addresses, whole, err := ck.plannedAddresses(d, doubt.Component)
		if err != nil {
			return nil, err
		}
		near, unmatched := doubt.unmatchedIn(addresses)
		if unmatched && (!whole || len(r.Request.Targets) > 0 || d.Mode == stack.Destroy && len(r.Request.Components) > 0) {
			_, unmatched = src.unmatchedInFiles(doubt)
		}
		if single := doubt.destroyedWithoutKey(d, addresses); single != "" {
			near, unmatched = single, true
		}
		if !unmatched {
			continue
		}
		f := doubt.finding(near)
		if near != "" && destroysAny(d, addr.Pattern(near)) {
			f.Level = change.Warn
		}
		found = append(found, f)
	}
	return found, nil
}

// destroyedWithoutKey returns a resource that the plans destroy, and that a pattern misses only because it has no instance keys.
func (d unprovenPattern) destroyedWithoutKey(dep *run.Deployment, addresses []string) string {
	if slices.ContainsFunc(addresses, d.Pattern.Matches) {
		return ""
	}
	for _, u := range dep.Units {
		if d.Component != "" && u.Addr.Block() != d.Component {
			continue
		}
		for _, res := range u.Summary().Resources {
			if res.Action.Destroys() && addr.WithoutKeys(res.Address) == res.Address && withoutKeys(d.Pattern).Matches(res.Address) {
				return res.Address
			}
		}
	}
	return ""
}

func destroysAny(d *run.Deployment, p addr.Pattern) bool {
	return slices.ContainsFunc(d.Units, func(u *run.Unit) bool {
		return slices.ContainsFunc(u.Summary().Resources, func(res change.Resource) bool { return res.Action.Destroys() && p.Matches(res.Address) })
	})
}

// plannedAddresses lists what the plans of one component, or of all, know of. It is whole if each has a plan.
func (ck *Checker) plannedAddresses(d *run.Deployment, only addr.Component) (addresses []string, whole bool, err error) {
	whole = d.Mode != stack.RefreshOnly && !slices.ContainsFunc(d.Blocks, func(b *run.Block) bool {
		return !slices.ContainsFunc(d.Units, func(u *run.Unit) bool { return u.Addr.Block() == b.Addr })
	})
	for _, u := range d.Units {
		if only != "" && u.Addr.Block() != only {
			continue
		}
		if u.Plan == nil {
			whole = false
			continue
		}
		planJSON, err := ck.store.Blob(u.Plan.JSON)
		if err != nil {
			return nil, false, err
		}
		own, err := change.Addresses(planJSON)
		if err != nil {
			return nil, false, err
		}
		addresses, whole = append(addresses, own...), whole && len(own) > 0
	}
	return addresses, whole, nil
}
