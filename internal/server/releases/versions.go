package releases

import (
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/catalog"
)

// Version is one version of a module, and how its tag stands. Its JSON is part of the API.
type Version struct {
	Version string `json:"version"`
	Tag     string `json:"tag,omitempty"`
	Commit  string `json:"commit,omitempty" doc:"The commit that it gives."`
	// Served is zero for a version that still follows its tag.
	Served    time.Time `json:"served,omitzero" doc:"When it was first downloaded. Its files are fixed since then."`
	MovedTo   string    `json:"moved_to,omitempty" doc:"The commit that its tag names now, if that is another."`
	TagGone   bool      `json:"tag_gone,omitempty" doc:"It was served, and the repository has no tag for it now."`
	Conflict  []string  `json:"conflict,omitempty" doc:"Tags that give it different commits, so that it cannot be served."`
	Withdrawn bool      `json:"withdrawn,omitempty"`
}

// Normal returns a semantic version as the registry spells it: without a v, and without build metadata, which the engines
// ignore when they compare versions. It returns "" for any other text.
func Normal(text string) string {
	text = "v" + strings.TrimPrefix(text, "v")
	canonical := semver.Canonical(text)
	if canonical == "" || canonical+semver.Build(text) != text { // such as v1 or v1.2, which are meant to move
		return ""
	}
	return canonical[1:]
}

// versionOf returns the version that a tag names, or "".
func versionOf(tag, prefix string) string {
	rest, found := strings.CutPrefix(tag, prefix)
	if !found {
		return ""
	}
	return Normal(rest)
}

// Of lists a module's versions from what is stored, highest first.
func Of(m catalog.Module, pins map[string]catalog.Pin) []Version {
	tags := map[string][]string{}
	for _, tag := range slices.Sorted(maps.Keys(m.Tags)) {
		name := versionOf(tag, m.TagPrefix)
		tags[name] = append(tags[name], tag)
	}
	var all []Version
	for name, pin := range pins {
		v := Version{Version: name, Tag: pin.Tag, Commit: pin.Commit, Withdrawn: pin.Withdrawn}
		if !pin.Withdrawn {
			v.Served, v.TagGone = pin.At, len(tags[name]) == 0
			v.MovedTo = movedTo(pin, tags[name], m.Tags)
		}
		all = append(all, v)
	}
	for name, named := range tags {
		if _, pinned := pins[name]; pinned {
			continue
		}
		v := Version{Version: name, Tag: named[0], Commit: m.Tags[named[0]]}
		if slices.ContainsFunc(named, func(tag string) bool { return m.Tags[tag] != v.Commit }) {
			v = Version{Version: name, Conflict: named}
		}
		all = append(all, v)
	}
	slices.SortFunc(all, func(a, b Version) int { return semver.Compare("v"+b.Version, "v"+a.Version) })
	return all
}

// movedTo returns the commit of a tag of a pinned version that names another commit, or "".
func movedTo(pin catalog.Pin, tags []string, commits map[string]string) string {
	for _, tag := range tags {
		if commits[tag] != pin.Commit {
			return commits[tag]
		}
	}
	return ""
}

// Latest returns the highest version that is offered and is no pre-release, or else the highest pre-release, or else "".
func Latest(versions []Version) (latest string) {
	for _, v := range versions {
		switch {
		case v.Withdrawn:
		case semver.Prerelease("v"+v.Version) == "":
			return v.Version
		case latest == "":
			latest = v.Version
		}
	}
	return latest
}

// Find returns one of a module's versions, however it is spelled.
func Find(m catalog.Module, versions []Version, name string) (Version, error) {
	i := slices.IndexFunc(versions, func(v Version) bool { return v.Version == Normal(name) })
	if i < 0 {
		return Version{}, catalog.NotFound("module version", m.Address+" "+name)
	}
	return versions[i], nil
}

// Note says in a few words what is unusual about a version, or is "".
func (v Version) Note() string {
	switch {
	case v.Withdrawn:
		return "withdrawn"
	case len(v.Conflict) > 0:
		return "its tags name different commits"
	case v.MovedTo != "":
		return "the tag has moved"
	case v.TagGone:
		return "the tag is gone"
	}
	return ""
}

// check says why a version cannot be served, if it cannot.
func (v Version) check() error {
	switch {
	case v.Withdrawn:
		return withdrawn(v.Version)
	case len(v.Conflict) > 0:
		return diag.Errorf("Version "+v.Version+" has several commits", "The tags %s name different commits. Delete the wrong one.", strings.Join(v.Conflict, " and "))
	}
	return nil
}

func withdrawn(version string) error {
	return diag.Errorf("Version "+version+" was withdrawn", "An administrator has removed it for good. Use another version.")
}
