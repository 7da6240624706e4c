// Package graph sorts the nodes of a dependency graph.
package graph

// Sort returns the nodes so that each comes after those that it needs, and otherwise in the order given.
// Nodes that only needs names are included. It calls needs once for each node.
//
// An edge that would close a cycle is ignored, so every node is returned exactly once. If onCycle is not nil, it is
// called for each such edge. Each node of cycle needs the next, and the last needs the first; edge is the index of
// the first among the needs of the last. The slice is valid only during the call.
func Sort[N comparable](nodes []N, needs func(N) []N, onCycle func(cycle []N, edge int)) []N {
	const done = -1
	var (
		sorted, path []N
		visit        func(N)
	)
	state := make(map[N]int, len(nodes)) // a node's index in path, or done
	visit = func(node N) {
		state[node] = len(path)
		path = append(path, node)
		for edge, need := range needs(node) {
			index, seen := state[need]
			if !seen {
				visit(need)
			} else if index != done && onCycle != nil {
				onCycle(path[index:], edge)
			}
		}
		path = path[:len(path)-1]
		state[node] = done
		sorted = append(sorted, node)
	}
	for _, node := range nodes {
		if _, seen := state[node]; !seen {
			visit(node)
		}
	}
	return sorted
}
