package links

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// owners finds the stack that a folder, a name or a state belongs to.
type owners struct {
	dirs   map[string]bool
	byName map[string]string
	// states are all of them. byAddress has those that an equal address is certain to name.
	// A placeholder for an environment variable is no obstacle, since all stacks get the same environment.
	states    []ownedState
	byAddress map[string][]ownedState
}

type ownedState struct {
	location
	dir string
}

func ownersOf(stacks []Stack) owners {
	o := owners{dirs: map[string]bool{}, byName: map[string]string{}, byAddress: map[string][]ownedState{}}
	for _, s := range stacks {
		o.dirs[s.Dir] = true
		if s.Name != "" {
			o.byName[s.Name] = s.Dir
		}
		for _, text := range s.States {
			state := ownedState{parseLocation(text), s.Dir}
			o.states = append(o.states, state)
			if !strings.Contains(state.address, "(") {
				o.byAddress[state.address] = append(o.byAddress[state.address], state)
			}
		}
	}
	return o
}

// declaredBy returns the links that name their upstream.
func (o owners) declaredBy(s Stack) (found []Link) {
	for _, item := range s.DependsOn {
		if o.dirs[item.Text] {
			found = append(found, Link{Reader: s.Dir, Upstream: item.Text, Via: DependsOn, Pos: item.Pos})
		}
	}
	for _, name := range s.Upstreams {
		if dir, known := o.byName[name]; known {
			found = append(found, Link{Reader: s.Dir, Upstream: dir, Via: UpstreamInput})
		}
	}
	return found
}

// confidence is how well the owner of a state is known.
type confidence int

const (
	certain confidence = iota // also that no stack owns it
	likely                    // the known parts of the addresses fit one stack only
	unsure                    // they fit several, or say too little
)

// ofState returns the stacks that own a state. It returns none if it is unsure, because a wrong link can reverse a right one.
func (o owners) ofState(wanted location) (dirs []string, _ confidence) {
	for _, state := range o.byAddress[wanted.address] {
		if state.sameEndpoint(wanted) {
			dirs = append(dirs, state.dir)
		}
	}
	if len(dirs) > 0 {
		return dirs, certain
	}
	fits := false
	for _, state := range o.states {
		if !state.mayBe(wanted) {
			continue
		}
		fits = true
		if state.named && wanted.named && !slices.Contains(dirs, state.dir) {
			dirs = append(dirs, state.dir)
		}
	}
	switch {
	case !fits:
		return nil, certain
	case len(dirs) == 1:
		return dirs, likely
	}
	return nil, unsure
}

// location is a stack.Backend's Location, taken apart.
type location struct {
	address string // such as s3://bucket/key
	// endpoint is the server or cluster, if the configuration names one. Otherwise the environment may name any.
	endpoint string
	// pattern matches the addresses that this one may turn out to be. It is nil if the address has no placeholder.
	pattern *regexp.Regexp
	// named means that something is known of the name of the state, beyond its bucket or server.
	named bool
}

// placeholder matches a part of a location that is not known: a word in parentheses, or the name of an environment variable.
var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\([^()]*\)|\$[A-Z_]+`) })

func parseLocation(text string) (l location) {
	l.address, l.endpoint, _ = strings.Cut(text, " at ")
	if placeholder().MatchString(l.endpoint) {
		l.endpoint = ""
	}
	_, rest, _ := strings.Cut(l.address, "://")
	_, key, _ := strings.Cut(rest, "/")
	l.named = strings.Trim(placeholder().ReplaceAllString(key, ""), "/") != ""
	known := placeholder().Split(l.address, -1)
	if len(known) == 1 {
		return l
	}
	for i, part := range known {
		known[i] = regexp.QuoteMeta(strings.ToValidUTF8(part, "?"))
	}
	l.pattern = regexp.MustCompile(`(?s)^` + strings.Join(known, ".*") + `$`)
	return l
}

func (l location) sameEndpoint(other location) bool {
	return l.endpoint == other.endpoint || l.endpoint == "" || other.endpoint == ""
}

// mayBe reports whether two locations can turn out to be the same.
func (l location) mayBe(other location) bool {
	return l.sameEndpoint(other) && (l.address == other.address || l.matches(other) || other.matches(l))
}

func (l location) matches(other location) bool {
	return l.pattern != nil && l.pattern.MatchString(other.address)
}
