package worker

import (
	"github.com/terrace/terrace/internal/server/catalog"
)

// watchesBranch reports whether new commits concern a stack. A paused repository still follows its folders.
func watchesBranch(k *catalog.Stack) bool {
	return k.IsRepository() || !k.Paused && !k.CLIDriven && k.Vanished == nil
}
