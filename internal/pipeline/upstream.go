package pipeline

import (
	"maps"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/source"
)

// otherStack starts the key under which a basis keeps, beside its components' outputs, what another stack published.
const otherStack = "upstream_input."

func isOtherStack(c addr.Component) bool { return strings.HasPrefix(string(c), otherStack) }

// pinPublished returns a reader of other stacks' outputs that prefers those in the basis, and adds to it those that
// it reads. So an apply sees what its plan saw, and a destroy what the last apply saw, whatever was published since.
func (p *Pipeline) pinPublished(b *basis) func(name string) (map[string]cty.Value, error) {
	return func(name string) (map[string]cty.Value, error) {
		key := addr.Component(otherStack + name)
		if h, pinned := b.upstream[key]; pinned {
			return getValues(p.Store, h)
		}
		values, err := p.published(name)
		if err != nil {
			return nil, err
		}
		h, err := putValues(p.Store, values)
		if err != nil {
			return nil, err
		}
		grown := map[addr.Component]source.Hash{key: h} // the old map belongs to a run or a record
		maps.Copy(grown, b.upstream)
		b.upstream = grown
		return values, nil
	}
}
