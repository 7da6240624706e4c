package tfstacks

import (
	"slices"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/module"
)

const lockFile = ".terraform.lock.hcl"

// pin is an entry of the lock file. A provider has one for each registry that the file knows it from.
type pin struct {
	version *version.Version
	source  string
	extent  hcl.Range
}

// checkLock compares the stack's lock file, if it has one, with every required provider. Working stacks
// often have pins that their constraints rule out, which the engine would refuse: if there are any,
// it returns the file without them.
func (l *loader) checkLock(root *configuration) []byte {
	pins, text := l.pins()
	if text == nil {
		return nil
	}
	stale := map[pin]bool{}
	for c := range root.all() {
		for _, r := range sorted(c.required) {
			locked := sameProvider(r.Source, builtInSource)
			constraint, err := version.NewConstraint(r.Version)
			for _, p := range pins {
				if !sameProvider(p.source, r.Source) {
					continue
				}
				locked = true
				if err == nil && !constraint.Check(p.version) {
					stale[p] = true
					l.warnf(r.Pos, "Provider is locked outside its constraint",
						`%s pins %s to %s, which %q does not allow, so the pin is ignored. Run "terrace providers lock --upgrade".`, lockFile, r.Source, p.version, r.Version)
				}
			}
			if !locked {
				l.warnf(r.Pos, "Provider is not locked", `%s has no entry for %s, so its version can change between runs. Run "terrace providers lock".`, lockFile, r.Source)
			}
		}
	}
	if len(stale) == 0 {
		return nil
	}
	text = slices.Clone(text)
	for _, p := range slices.Backward(pins) {
		if stale[p] {
			text = slices.Delete(text, p.extent.Start.Byte, p.extent.End.Byte)
		}
	}
	return text
}

// pins returns no text if there is no lock file that can be read.
func (l *loader) pins() (pins []pin, text []byte) {
	if _, ok := l.tree.File(lockFile); !ok {
		return nil, nil
	}
	file, diags := module.ParseFile(l.tree, lockFile)
	l.add(diags)
	if file == nil {
		return nil, nil
	}
	body, _ := file.Body.(*hclsyntax.Body)
	for _, b := range body.Blocks {
		if b.Type != "provider" || len(b.Labels) != 1 {
			continue
		}
		args, _, _ := b.Body.PartialContent(schema("version"))
		v, err := version.NewVersion(l.text(args.Attributes["version"]))
		if err != nil {
			l.errorf(posOf(b.AsHCLBlock()), "Invalid lock file", `%s has no valid version. Delete the file and run "terrace providers lock".`, b.Labels[0])
			continue
		}
		pins = append(pins, pin{v, b.Labels[0], b.Range()})
	}
	return pins, file.Bytes
}
