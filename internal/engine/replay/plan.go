package replay

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
)

// plan is what a replay needs of a plan's JSON.
type plan struct {
	changes []*planned // those that call a provider
	// vacated are the addresses that resources move from, and that nothing has afterwards.
	vacated []string
	// deposed are the deposed objects that the state had before the apply.
	deposed map[Key]bool
}

// planned is the change to one object.
type planned struct {
	Address, Mode, Type, Name, Deposed string
	Module                             string `json:"module_address"`
	Previous                           string `json:"previous_address"`
	Provider                           string `json:"provider_name"`
	Index                              json.RawMessage
	Change                             struct {
		Actions       []string
		Before, After json.RawMessage
		Unknown       json.RawMessage `json:"after_unknown"`
		Sensitive     json.RawMessage `json:"after_sensitive"`
	}

	before, after, unknown, sensitive any
	// put makes or updates the object, and remove deletes the old one. A replace has both.
	put, remove *step
	// providerBlock is in the state's form, as in provider["ADDRESS"].alias.
	providerBlock string
	provisioned   bool // a create runs provisioners
}

func (c *planned) block() string { return addr.WithoutKeys(c.Address) }

// createsFirst reports whether the old object is deposed until the new one is there.
func (c *planned) createsFirst() bool {
	return slices.Equal(c.Change.Actions, []string{"create", "delete"})
}

// made returns the call that gave the change its new object, if there is one for certain.
func (c *planned) made() *call {
	if c.put == nil || c.put.call == nil || !c.put.call.hasObject() {
		return nil
	}
	return c.put.call
}

func (c *planned) removed() bool {
	return c.remove != nil && c.remove.call != nil && c.remove.call.answered > 0 && !c.remove.call.failed && !c.remove.call.hasObject()
}

// tainted reports whether a new object is only half made, so that the next apply must replace it.
func (c *planned) tainted() bool {
	return c.put.action == change.Create && (c.made().failed || c.provisioned && !c.put.completed)
}

type configuredModule struct {
	Resources []struct {
		Address      string
		Provider     string `json:"provider_config_key"`
		Provisioners []struct{}
	}
	Calls map[string]struct{ Module configuredModule } `json:"module_calls"`
}

type configuredProvider struct {
	Alias       string
	Module      string `json:"module_address"`
	Expressions map[string]json.RawMessage
}

// configuredBlock is a resource block.
type configuredBlock struct {
	provider    string // a key of the plan's provider_config
	provisioned bool
}

func (m configuredModule) collect(prefix string, into map[string]configuredBlock) {
	for _, r := range m.Resources {
		into[prefix+r.Address] = configuredBlock{r.Provider, len(r.Provisioners) > 0}
	}
	for name, call := range m.Calls {
		call.Module.collect(prefix+"module."+name+".", into)
	}
}

// address names a provider block as a state does. A module that only requires a provider uses the root's.
func (p configuredProvider) address(source string) string {
	module := p.Module
	if p.Alias == "" && len(p.Expressions) == 0 {
		module = ""
	}
	return strings.Trim(module+".provider["+strconv.Quote(source)+"]."+p.Alias, ".")
}

func parsePlan(planJSON []byte) (*plan, error) {
	var doc struct {
		Changes       []*planned `json:"resource_changes"`
		Configuration struct {
			Providers map[string]configuredProvider `json:"provider_config"`
			Root      configuredModule              `json:"root_module"`
		}
	}
	if json.Unmarshal(planJSON, &doc) != nil { // the decoder's error could quote a secret
		return nil, errors.New("the plan's JSON has an unknown form")
	}
	blocks, present := map[string]configuredBlock{}, map[string]bool{}
	doc.Configuration.Root.collect("", blocks)
	p := &plan{deposed: map[Key]bool{}}
	for _, c := range doc.Changes {
		present[c.Address], p.deposed[Key{c.Address, c.Deposed}] = true, c.Deposed != ""
		if c.Previous != "" {
			p.vacated = append(p.vacated, c.Previous)
		}
		if c.Mode == "managed" && c.addSteps() {
			block := blocks[c.block()]
			c.providerBlock, c.provisioned = doc.Configuration.Providers[block.provider].address(c.Provider), block.provisioned
			p.changes = append(p.changes, c)
		}
	}
	p.vacated = slices.DeleteFunc(p.vacated, func(address string) bool { return present[address] })
	return p, nil
}

// addSteps reports whether the change has any.
func (c *planned) addSteps() bool {
	for _, verb := range c.Change.Actions {
		switch action := change.Action(verb); action {
		case change.Create, change.Update:
			c.put = &step{of: c, action: action}
		case change.Delete:
			c.remove = &step{of: c, action: action}
		}
	}
	if c.put == nil && c.remove == nil {
		return false
	}
	c.before, c.after = change.Decoded(c.Change.Before), change.Decoded(c.Change.After)
	c.unknown, c.sensitive = change.Decoded(c.Change.Unknown), change.Decoded(c.Change.Sensitive)
	return true
}
