package install

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

// requirement describes the acceptable versions of one engine.
type requirement struct {
	name   stack.EngineName
	text   string // as errors show it; "" if any version will do
	remedy string
	advice bool // the version is only preferred, and another may be used
	pos    diag.Pos
	allows func(*version.Version) bool
	// prefers picks among the versions that are allowed.
	prefers version.Constraints
}

// suits reports whether an allowed version is one to prefer.
func (r requirement) suits(v *version.Version) bool {
	return Supported(r.name, v) && r.prefers.Check(v.Core())
}

// Required joins the required_version arguments of some modules. One that is not valid is the engine's to report.
func Required(modules []*stack.Module) (all version.Constraints) {
	for _, m := range modules {
		for _, text := range m.RequiredVersions {
			if constraints, err := version.NewConstraint(text); err == nil {
				all = append(all, constraints...)
			}
		}
	}
	return all
}

// anyVersion lists the keywords in version files that name no particular version. The last two refer to the module's
// required_version, which Terrace always considers.
var anyVersion = []string{"", "latest", "latest-stable", "latest-pre", "latest-allowed", "min-required"}

func parseRequirement(name stack.EngineName, want stack.EngineVersion) (requirement, error) {
	req := requirement{
		name: name, advice: want.Advice, pos: want.Pos, remedy: "ask for another",
		allows: func(*version.Version) bool { return true },
	}
	text := strings.TrimSpace(want.Constraint)
	if slices.Contains(anyVersion, text) {
		return req, nil
	}
	pattern, isPattern := strings.CutPrefix(text, "latest:")
	if isPattern {
		if re, err := regexp.Compile(pattern); err == nil {
			req.text, req.allows = text, func(v *version.Version) bool { return re.MatchString(v.String()) }
		}
	} else {
		constraints, err := version.NewConstraint(text)
		if err == nil {
			req.text, req.allows = text, constraints.Check
		}
	}
	if req.text == "" && !req.advice {
		return req, diag.Errorf("Invalid engine version",
			`%q is not a version of %s. Write one such as "1.11.5", a range such as "~> 1.11", or "latest".`,
			text, name).At(want.Pos)
	}
	return req, nil
}

// pick returns the release to download, or nil. A prerelease is taken only when it is required and nothing else fits.
func (r requirement) pick(releases []*version.Version) *version.Version {
	stable := func(v *version.Version) bool { return v.Prerelease() == "" }
	fallback := r.allows
	if r.advice || r.text == "" {
		fallback = stable
	}
	if v := newest(releases, func(v *version.Version) bool { return stable(v) && r.allows(v) && r.suits(v) }); v != nil {
		return v
	}
	if v := newest(releases, func(v *version.Version) bool { return stable(v) && r.allows(v) }); v != nil {
		return v
	}
	return newest(releases, fallback)
}

func newest(versions []*version.Version, ok func(*version.Version) bool) *version.Version {
	var best *version.Version
	for _, v := range versions {
		if ok(v) && (best == nil || v.GreaterThan(best)) {
			best = v
		}
	}
	return best
}
