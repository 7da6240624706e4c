package auth

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"
)

const (
	failureBurst = 20
	failureEvery = 6 * time.Second
	// maxClients is how many addresses are remembered. The one that failed longest ago is dropped first.
	maxClients = 10000
)

// limiter counts each address's failed sign-ins in this process.
type limiter struct {
	mu      sync.Mutex
	buckets *simplelru.LRU[netip.Addr, *rate.Limiter]
}

func newLimiter() *limiter {
	buckets, _ := simplelru.NewLRU[netip.Addr, *rate.Limiter](maxClients, nil) // it fails only for a size below 1
	return &limiter{buckets: buckets}
}

// network treats an IPv6 /64 as one client, since one machine commonly has all of it.
func network(client netip.Addr) netip.Addr {
	if client.Is6() {
		return netip.PrefixFrom(client, 64).Masked().Addr()
	}
	return client
}

func (l *limiter) blocked(client netip.Addr, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	bucket, found := l.buckets.Peek(network(client))
	return found && bucket.TokensAt(now) < 1
}

func (l *limiter) fail(client netip.Addr, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := network(client)
	bucket, found := l.buckets.Get(key)
	if !found {
		bucket = rate.NewLimiter(rate.Every(failureEvery), failureBurst)
		l.buckets.Add(key, bucket)
	}
	bucket.AllowN(now, 1)
}

// Client returns the address that a request came from: the nearest one that is not a trusted proxy's.
func (a *Service) Client(r *http.Request) netip.Addr {
	client := parseAddr(r.RemoteAddr)
	hops := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
	for _, hop := range slices.Backward(hops) {
		from := parseAddr(strings.TrimSpace(hop))
		if !from.IsValid() || !slices.ContainsFunc(a.config.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(client) }) {
			break
		}
		client = from
	}
	return client
}

// parseAddr reads an address with or without a port.
func parseAddr(text string) netip.Addr {
	address, _ := netip.ParseAddr(text)
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		address = withPort.Addr()
	}
	return address.Unmap().WithZone("")
}
