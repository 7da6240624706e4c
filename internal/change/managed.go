package change

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
)

// ManagedResource is an instance of a managed resource with its values, sensitive ones included.
type ManagedResource struct {
	Address, Type string
	Attributes    map[string]json.RawMessage // those that are not known yet are absent
}

// errUnreadableResources replaces the decoder's error, which could quote a secret.
var errUnreadableResources = errors.New("the engine's JSON has resources in a form that Terrace does not know")

// StateResources lists the managed resources in a state file, without deposed objects. An empty or encrypted state has none.
func StateResources(raw []byte) ([]ManagedResource, error) {
	f, err := DecodeState(raw)
	if err != nil {
		return nil, err
	}
	var resources []ManagedResource
	for _, r := range f.doc.Resources {
		for _, i := range r.Instances {
			if !r.managed() || i.Deposed != "" {
				continue
			}
			address, err := r.address(i)
			if err != nil {
				return nil, err
			}
			resource := ManagedResource{Address: address, Type: r.Type}
			if i.Attributes != nil && json.Unmarshal(i.Attributes, &resource.Attributes) != nil {
				return nil, errUnreadableResources
			}
			resources = append(resources, resource)
		}
	}
	return resources, nil
}

// priorModuleJSON is a module in a plan's prior state, with its attributes left as JSON.
type priorModuleJSON struct {
	Resources []struct {
		Address, Mode, Type string
		Deposed             string `json:"deposed_key"`
		Values              map[string]json.RawMessage
	}
	Children []priorModuleJSON `json:"child_modules"`
}

func (m priorModuleJSON) collect(into map[string]ManagedResource) {
	for _, r := range m.Resources {
		if Mode(r.Mode) == ManagedMode && r.Deposed == "" {
			into[r.Address] = ManagedResource{Address: r.Address, Type: r.Type, Attributes: r.Values}
		}
	}
	for _, child := range m.Children {
		child.collect(into)
	}
}

// PlannedResources lists the managed resources that will exist once a plan is applied, including those that it does not change.
func PlannedResources(planJSON []byte) ([]ManagedResource, error) {
	var plan struct {
		Prior struct {
			Values struct {
				Root priorModuleJSON `json:"root_module"`
			}
		} `json:"prior_state"`
		Changes []struct {
			Address, Mode, Type, Deposed string
			Change                       struct{ After map[string]json.RawMessage }
		} `json:"resource_changes"`
	}
	if json.Unmarshal(planJSON, &plan) != nil {
		return nil, errUnreadableResources
	}
	all := map[string]ManagedResource{}
	plan.Prior.Values.Root.collect(all)
	for _, c := range plan.Changes {
		switch {
		case Mode(c.Mode) != ManagedMode || c.Deposed != "":
		case c.Change.After == nil:
			delete(all, c.Address)
		default:
			all[c.Address] = ManagedResource{Address: c.Address, Type: c.Type, Attributes: c.Change.After}
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b ManagedResource) int { return strings.Compare(a.Address, b.Address) }), nil
}
