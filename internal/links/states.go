package links

import (
	"path"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// ReadStates fills in the states that a stack owns, and those that some of its deployments read. It needs no engine and no store.
func (s *Stack) ReadStates(src *load.Source, deployments []string, given []stack.Given) {
	scope := load.Offline(given)
	for _, dep := range src.Stack.Deployments {
		units, _ := src.ExpandAll(dep, scope) // running the stack reports its errors
		for _, u := range units {
			name, locations := addr.Unit{Deployment: dep.Name, Component: u.Addr}, format.Locations(src.Tree, u)
			if s.workspace != nil && u.Backend == nil {
				locations = append(locations, s.workspace(s.Dir, name, len(units) > 1))
			}
			for _, location := range locations {
				if location != "" {
					s.States = append(s.States, Owned{name, location, src.Tree.Snapshot.Dir})
				}
			}
		}
		if slices.Contains(deployments, dep.Name) {
			s.Reads = append(s.Reads, s.readsOf(dep, format.RemoteStates(src.Tree, dep, units, scope))...)
		}
	}
}

// presume fills in what the stack's states would be with the files near it. ReadStates must have run.
func (s *Stack) presume(src *load.Source, deployments []string, given []stack.Given) {
	s.presumedAt = map[string][]string{}
	for _, dep := range src.Stack.Deployments {
		if dep.Presume == nil {
			continue
		}
		presumed := dep.Presume(load.Offline(given))
		s.presumedAt[dep.Name] = presumed.Locations
		if slices.Contains(deployments, dep.Name) {
			s.presumedReads = append(s.presumedReads, s.readsOf(dep, presumed.RemoteStates)...)
		}
	}
}

func (s *Stack) readsOf(dep *stack.Deployment, states []stack.RemoteState) (reads []Read) {
	for _, read := range states {
		read.Pos.File = path.Join(s.Dir, read.Pos.File)
		reads = append(reads, Read{dep.Name, read.Location, read.Pos})
	}
	return reads
}

// presumedFor returns the instances of a read's block with the presumed values, or the read itself if there are none.
func (s *Stack) presumedFor(read Read) []Read {
	reads := slices.DeleteFunc(slices.Clone(s.presumedReads), func(r Read) bool { return r.Deployment != read.Deployment || r.Pos != read.Pos })
	if len(reads) == 0 {
		return []Read{read}
	}
	return reads
}

// nameFilesIn gives each local state file its location in the tree of all stacks. The stack's own tree may have another root.
func (s *Stack) nameFilesIn(all, own *source.Tree) {
	rename := func(location string) string {
		file, local := addr.LocalStatePath(location)
		if !local {
			return location
		}
		return addr.LocalState(all.Rooted(path.Join(s.Dir, own.Name(file))))
	}
	for i, state := range s.States {
		s.States[i].Location, s.States[i].Dir = rename(state.Location), all.Rooted(s.Dir)
	}
	for _, reads := range [][]Read{s.Reads, s.presumedReads} {
		for i, read := range reads {
			reads[i].Location = rename(read.Location)
		}
	}
}
