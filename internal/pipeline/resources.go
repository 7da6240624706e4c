package pipeline

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/stack"
)

type attributes = map[string]json.RawMessage

// The decoder's own words could quote a secret.
var errUnreadableResources = errors.New("the engine's JSON has resources in a form that Terrace does not know")

// stateResources lists the managed resources in a state file. An empty or encrypted one has none.
func stateResources(raw []byte) ([]stack.Resource, error) {
	var state struct {
		Resources []struct {
			Module, Mode, Type, Name string
			Instances                []struct {
				Key        json.RawMessage `json:"index_key"`
				Deposed    string
				Attributes attributes
			}
		}
	}
	if len(raw) > 0 && json.Unmarshal(raw, &state) != nil {
		return nil, errUnreadableResources
	}
	var resources []stack.Resource
	for _, r := range state.Resources {
		for _, i := range r.Instances {
			address := strings.TrimPrefix(r.Module+"."+r.Type+"."+r.Name, ".")
			if i.Key != nil {
				address += "[" + string(i.Key) + "]"
			}
			if r.Mode == "managed" && i.Deposed == "" {
				resources = append(resources, stack.Resource{Address: address, Type: r.Type, Attributes: i.Attributes})
			}
		}
	}
	return resources, nil
}

type moduleJSON struct {
	Resources []struct {
		Address, Mode, Type string
		Deposed             string `json:"deposed_key"`
		Values              attributes
	}
	Children []moduleJSON `json:"child_modules"`
}

func (m moduleJSON) collect(into map[string]stack.Resource) {
	for _, r := range m.Resources {
		if r.Mode == "managed" && r.Deposed == "" {
			into[r.Address] = stack.Resource{Address: r.Address, Type: r.Type, Attributes: r.Values}
		}
	}
	for _, child := range m.Children {
		child.collect(into)
	}
}

// plannedResources lists the managed resources that there will be after a plan, those that it does not touch included.
func plannedResources(planJSON []byte) ([]stack.Resource, error) {
	var plan struct {
		Prior struct {
			Values struct {
				Root moduleJSON `json:"root_module"`
			}
		} `json:"prior_state"`
		Changes []struct {
			Address, Mode, Type, Deposed string
			Change                       struct{ After attributes }
		} `json:"resource_changes"`
	}
	if json.Unmarshal(planJSON, &plan) != nil {
		return nil, errUnreadableResources
	}
	all := map[string]stack.Resource{}
	plan.Prior.Values.Root.collect(all)
	for _, c := range plan.Changes {
		switch {
		case c.Mode != "managed" || c.Deposed != "":
		case c.Change.After == nil:
			delete(all, c.Address)
		default:
			all[c.Address] = stack.Resource{Address: c.Address, Type: c.Type, Attributes: c.Change.After}
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b stack.Resource) int { return strings.Compare(a.Address, b.Address) }), nil
}
