package stack

import (
	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
)

// Backends says where the backend of terrace.hcl keeps a unit's state, whether or not the files have that unit.
type Backends func(addr.Unit) (*Backend, diag.List)
