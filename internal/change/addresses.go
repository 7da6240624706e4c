package change

import "encoding/json"

// Addresses lists every address in a plan's JSON: each resource instance, changed or not, and each resource block and module
// call, including those with no instances.
func Addresses(planJSON []byte) ([]string, error) {
	var plan struct {
		Changes []struct {
			Address string `json:"address"`
			Mode    string `json:"mode"`
		} `json:"resource_changes"`
		Configuration struct {
			Root declaredModule `json:"root_module"`
		} `json:"configuration"`
	}
	if err := json.Unmarshal(planJSON, &plan); err != nil {
		return nil, err
	}
	addresses := plan.Configuration.Root.addresses("")
	for _, c := range plan.Changes {
		if c.Mode != "data" {
			addresses = append(addresses, c.Address)
		}
	}
	return addresses, nil
}

type declaredModule struct {
	Resources []struct {
		Address string `json:"address"`
		Mode    string `json:"mode"`
	} `json:"resources"`
	Calls map[string]struct {
		Module declaredModule `json:"module"`
	} `json:"module_calls"`
}

func (m declaredModule) addresses(prefix string) (all []string) {
	for _, r := range m.Resources {
		if r.Mode != "data" {
			all = append(all, prefix+r.Address)
		}
	}
	for name, call := range m.Calls {
		address := prefix + "module." + name
		all = append(append(all, address), call.Module.addresses(address+".")...)
	}
	return all
}
