package isolate

import (
	"slices"
	"sync"
	"time"
)

// Starting a process takes a hundred times as long as a small job, so a few idle processes are kept for reuse.
const (
	maxIdle       = sharedJobs
	maxIdleMemory = 96 << 20
	maxIdleTime   = 30 * time.Second
)

var idle struct {
	sync.Mutex
	processes []*process // the oldest first
}

// takeIdle returns an idle process of that kind, or a new one.
func takeIdle(k kind) (*process, error) {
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

func keepIdle(p *process) {
	idle.Lock()
	defer idle.Unlock()
	p.expiry = time.AfterFunc(maxIdleTime, func() { retire(p) })
	idle.processes = append(idle.processes, p)
	if len(idle.processes) > maxIdle {
		go retire(idle.processes[len(idle.processes)-maxIdle-1])
	}
}

// retire ends an idle process, unless a job has taken it in the meantime.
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

// Close ends the idle processes. Otherwise they exit just after this process, as orphans that the system must reap.
func Close() {
	idle.Lock()
	all := slices.Clone(idle.processes)
	idle.Unlock()
	for _, p := range all {
		retire(p)
	}
}
