package isolate

import (
	"slices"
	"sync"
	"time"
)

// Starting a process takes a hundred times as long as a small job, so a few are kept for the next.
const (
	maxIdle       = sharedJobs
	maxIdleMemory = 96 << 20
	maxIdleTime   = 30 * time.Second
)

var idle struct {
	sync.Mutex
	processes []*process // the oldest first
}

// take returns an idle process of that kind, or a new one.
func take(k kind) (*process, error) {
	idle.Lock()
	for i, p := range slices.Backward(idle.processes) {
		if p.kind == k {
			idle.processes = slices.Delete(idle.processes, i, i+1)
			idle.Unlock()
			p.expiry.Stop()
			return p, nil
		}
	}
	idle.Unlock()
	return start(k)
}

func keep(p *process) {
	idle.Lock()
	defer idle.Unlock()
	p.expiry = time.AfterFunc(maxIdleTime, func() { retire(p) })
	idle.processes = append(idle.processes, p)
	if len(idle.processes) > maxIdle {
		go retire(idle.processes[len(idle.processes)-maxIdle-1])
	}
}

// retire ends a process, unless it has been taken meanwhile.
func retire(p *process) {
	idle.Lock()
	i := slices.Index(idle.processes, p)
	if i >= 0 {
		idle.processes = slices.Delete(idle.processes, i, i+1)
	}
	idle.Unlock()
	if i >= 0 {
		p.expiry.Stop()
		p.end()
	}
}

// Close ends the idle processes. Without it they end just after this one, and are left for init to reap.
func Close() {
	idle.Lock()
	all := slices.Clone(idle.processes)
	idle.Unlock()
	for _, p := range all {
		retire(p)
	}
}
