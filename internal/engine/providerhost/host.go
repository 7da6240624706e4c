// Package providerhost stands between one engine command and its providers. It answers schema calls from a cache,
// cut to the types in use, and passes all other calls to provider processes of its own.
package providerhost

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/terrace/terrace/internal/engine/journal"
	"github.com/terrace/terrace/internal/sandbox"
)

// Variable is how an engine is told of providers that are already running.
const Variable = "TF_REATTACH_PROVIDERS"

// Provider is a package that the caller has checked against the lock file. The engine checks nothing of it.
type Provider struct {
	Address string `json:"address"` // such as registry.opentofu.org/hashicorp/aws
	Program string `json:"program"`
	Schemas string `json:"schemas"` // a cache folder that belongs to this package's content
}

// Config says what to host.
type Config struct {
	Providers []Provider `json:"providers"`
	// Names holds every type to keep in the schemas, among any other words.
	Names []string `json:"names"`
	// Paced is for a plan that runs with Parallelism. The host then decides how many calls go to the providers at once.
	Paced bool `json:"paced,omitempty"`
	// Board is a folder in which paced hosts tell each other that a cloud is slow.
	Board string `json:"board,omitempty"`
	// Ahead, if set, has a paced plan's objects read before the engine asks for them.
	Ahead *Prefetch `json:"ahead,omitempty"`
	// Journal, if set, gets an apply's changes. LookAlikes are the types of which it creates objects that its plan cannot tell apart.
	Journal    *journal.Writer `json:"-"`
	LookAlikes []string        `json:"look_alikes,omitempty"`
	// Skip lists the objects that a plan is to take from the state, without reading them.
	Skip []Object `json:"skip,omitempty"`
	// Sandbox, if set, is what the engine and the providers run under.
	Sandbox *sandbox.Rules `json:"-"`
	// Sockets is a private folder with a short name, which they may write to. The host removes it when it closes.
	Sockets string `json:"-"`
}

// Report describes what a host did, once its engine has ended. Kept and Dropped are the types that stayed in the
// schemas, and those that were removed.
type Report struct {
	Kept    []string `json:"kept"`
	Dropped []string `json:"dropped"`
	// Trouble is the first thing that the host refused or failed to do.
	Trouble string `json:"trouble,omitempty"`
	// Unanswered means that the engine asked a provider for a change and got no answer, as when the provider crashed.
	// Nobody knows whether that change was made.
	Unanswered bool `json:"unanswered,omitempty"`
	// Unread has an entry for each resource that was taken from the state, and not found to be the same in the cloud.
	Unread []Object `json:"unread,omitempty"`
}

// Host serves one engine command.
type Host struct {
	dir        string
	env        []string
	sockets    string
	sandbox    *sandbox.Rules
	proxies    []*proxy
	pacer      *pacer      // nil unless it is Paced
	skipper    *skipper    // nil if every read is sent
	prefetcher *prefetcher // nil if reads wait for the engine
	recorder   *recorder   // nil without a journal
	// identities means that the engine has asked for identity schemas. One that has not neither sends nor keeps identities.
	identities atomic.Bool
	client     atomic.Int64 // the engine's process ID, once it has connected
	unanswered atomic.Int64 // the number of calls for a change that have begun, and have not been answered

	mu        sync.Mutex
	trouble   string
	processes []*process
	closed    bool
}

// Start starts a host whose providers run in dir with env. After an error the engine can still run them itself.
func Start(ctx context.Context, c Config, dir string, env []string) (_ *Host, err error) {
	if !Supported {
		return nil, errors.New("this system has no provider host")
	}
	h := &Host{dir: dir, env: env, sockets: c.Sockets, sandbox: c.Sandbox}
	if c.Paced {
		h.pacer = newPacer(h.recordTrouble, board(c.Board))
	}
	if c.Paced && c.Ahead != nil {
		h.prefetcher = newPrefetcher(*c.Ahead)
	}
	if c.Journal != nil {
		h.recorder = newRecorder(c.Journal, c.LookAlikes)
	}
	if len(c.Skip) > 0 {
		h.skipper = newSkipper(c.Skip, &h.identities)
	}
	defer func() {
		if err != nil {
			h.Close(false)
		}
	}()
	names := make(map[string]bool, len(c.Names))
	for _, name := range c.Names {
		names[name] = true
	}
	var group errgroup.Group
	for i, provider := range c.Providers {
		p := &proxy{host: h, provider: provider, socket: filepath.Join(h.sockets, strconv.Itoa(i))}
		h.proxies = append(h.proxies, p)
		group.Go(func() error {
			if err := p.start(ctx, names); err != nil {
				return fmt.Errorf("%s: %w", provider.Address, err)
			}
			return nil
		})
	}
	return h, group.Wait()
}

func (p *proxy) start(ctx context.Context, names map[string]bool) error {
	full, err := p.fullSchema(ctx)
	if err != nil {
		return err
	}
	p.schema, err = full.pruned(names)
	if err != nil {
		return err
	}
	socket, err := net.Listen("unix", p.socket)
	if err != nil {
		return err
	}
	p.server = grpc.NewServer(grpc.ForceServerCodec(rawCodec{}), grpc.UnknownServiceHandler(p.handle),
		grpc.MaxRecvMsgSize(math.MaxInt32), grpc.MaxSendMsgSize(math.MaxInt32),
		grpc.StaticStreamWindowSize(flowWindow), grpc.StaticConnWindowSize(flowWindow))
	go func() { _ = p.server.Serve(listener{socket, p.host}) }() // it serves until Close
	return nil
}

type reattach struct {
	Protocol        string
	ProtocolVersion int
	Pid             int
	Test            bool // the engine leaves the process alone
	Addr            struct{ Network, String string }
}

func reattachTo(socket string, protocol int) reattach {
	r := reattach{Protocol: "grpc", ProtocolVersion: protocol, Pid: os.Getpid(), Test: true}
	r.Addr.Network, r.Addr.String = "unix", socket
	return r
}

func setting(entries map[string]reattach) string {
	text, _ := json.Marshal(entries) // strings and numbers cannot fail
	return Variable + "=" + string(text)
}

// Setting returns the entry of the engine's environment that leads it to the host.
func (h *Host) Setting() string {
	entries := map[string]reattach{}
	for _, p := range h.proxies {
		entries[p.provider.Address] = reattachTo(p.socket, p.schema.Protocol)
	}
	if h.sandbox != nil { // the engine takes a process that it may not signal for a dead one
		return strings.ReplaceAll(setting(entries), `"Pid":`+strconv.Itoa(os.Getpid()), `"Pid":`+sandbox.OwnPID)
	}
	return setting(entries)
}

// Placeholder returns an environment entry for commands that call no provider. It stops the engine from installing and
// hashing the providers. It points at no real socket, so a command that does call a provider fails.
func Placeholder(providers []Provider) string {
	entries := map[string]reattach{}
	for _, p := range providers {
		entries[p.Address] = reattachTo(os.DevNull, 5)
	}
	return setting(entries)
}

// recordTrouble returns an error for a problem that the engine would not have had without the host. The first one goes
// into the Report.
func (h *Host) recordTrouble(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.trouble == "" {
		h.trouble = err.Error()
	}
	return err
}

// Close stops every provider, and waits for them. If the engine did not exit normally, they are killed together with
// their child processes.
func (h *Host) Close(orderly bool) Report {
	h.mu.Lock()
	h.closed = true
	processes, trouble := h.processes, h.trouble
	h.mu.Unlock()
	var group sync.WaitGroup
	if h.recorder != nil {
		for _, p := range processes {
			group.Go(p.drain)
		}
		group.Wait()
	}
	for _, p := range processes {
		if orderly {
			group.Go(p.shutDown)
		} else {
			group.Go(p.kill)
		}
	}
	group.Wait()
	kept, dropped := map[string]bool{}, map[string]bool{}
	for _, p := range h.proxies {
		if p.server != nil {
			p.server.Stop()
			maps.Copy(kept, p.schema.kept)
			maps.Copy(dropped, p.schema.dropped)
		}
	}
	_ = os.RemoveAll(h.sockets)
	report := Report{Kept: slices.Sorted(maps.Keys(kept)), Dropped: slices.Collect(maps.Keys(dropped)), Trouble: trouble, Unanswered: h.unanswered.Load() > 0}
	if h.skipper != nil {
		report.Unread = h.skipper.report()
	}
	return report
}
