package store

import (
	"cmp"
	"context"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/terrace/terrace/internal/diag"
)

const (
	defaultConnections = 16
	minConnections     = 4
	// idleConnectionLife is short, so that workers do not all keep the connections that they opened in one busy moment.
	idleConnectionLife = 10 * time.Second
	// maxOutage is how long a call waits for a database that cannot be reached.
	maxOutage = time.Minute
)

// postgres is what only a store in PostgreSQL has.
type postgres struct {
	*heartbeat
	name     string // of this process's sessions
	receipts bool   // the table for commit receipts exists
	// lastOutage is when this process last failed to reach the database.
	lastOutage atomic.Pointer[time.Time]
}

// IsURL reports whether a location is meant as a database's URL, not a folder.
func IsURL(location string) bool { return strings.Contains(location, "://") }

// parseURL never quotes the URL in an error, because a malformed one may have its password anywhere.
func parseURL(location string) (*url.URL, error) {
	u, err := url.Parse(location)
	if err == nil {
		_, err = url.ParseQuery(u.RawQuery)
	}
	switch {
	case !strings.HasPrefix(location, "postgres://") && !strings.HasPrefix(location, "postgresql://"):
		return nil, diag.Errorf("The store must be a folder or a postgres:// URL", "Give one of those to --store or TERRACE_STORE.")
	case err != nil || strings.Contains(location, "#") || strings.Contains(u.EscapedPath()+u.RawQuery, "@"):
		return nil, diag.Errorf("The store's URL is not valid",
			"Write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode any of @ / ? # %% in its parts.")
	}
	return u, nil
}

// Shown returns a location without its password.
func Shown(location string) string {
	if !IsURL(location) {
		return location
	}
	u, err := parseURL(location)
	if err != nil {
		return "URL"
	}
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	query := u.Query()
	for name := range query {
		if strings.Contains(strings.ToLower(name), "password") {
			query.Del(name)
		}
	}
	u.RawQuery = query.Encode()
	return u.String()
}

func connectPostgres(location string) (*Store, func(), error) {
	if _, err := parseURL(location); err != nil {
		return nil, nil, err
	}
	config, err := pgx.ParseConfig(location)
	if err != nil {
		// The outer error quotes the URL.
		return nil, nil, diag.Errorf("The store's URL is not valid", "Check the options of %s: %v.",
			Shown(location), cmp.Or(errors.Unwrap(err), errors.New("one has a value that is not allowed")))
	}
	connections, err := strconv.Atoi(cmp.Or(config.RuntimeParams["pool_max_conns"], strconv.Itoa(defaultConnections)))
	if err != nil || connections < minConnections {
		return nil, nil, diag.Errorf("The store's URL is not valid", "pool_max_conns must be a number, at least %d.", minConnections)
	}
	ttl, err := leaseTTL()
	if err != nil {
		return nil, nil, err
	}
	delete(config.RuntimeParams, "pool_max_conns")
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	pg := &postgres{name: "terrace " + hex.EncodeToString(random(4))}
	config.RuntimeParams["application_name"] = pg.name
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	db.SetConnMaxIdleTime(idleConnectionLife)
	pg.heartbeat = newHeartbeat(stdlib.OpenDB(*config), ttl, pg.noteOutage)
	s := (&shared{location: Shown(location), db: db, pg: pg, slots: newSlots(pg.name, connections/2)}).root()

	opening, err := db.Begin()
	if err == nil {
		_, err = opening.Exec(`SELECT pg_advisory_xact_lock($1, 0)`, lockOpening)
		if err != nil {
			_ = opening.Rollback()
		}
	}
	if err != nil {
		return nil, nil, errors.Join(diag.Errorf("Cannot reach the store",
			"%s: %v\nCheck that PostgreSQL is running, that the database exists, and the user and password.", s.location, err), s.Close())
	}
	return s, func() { _ = opening.Rollback() }, nil
}

// nodeDir makes this machine's folder for the store. It may hold the only copy of a state, so it is never in a cache.
func (s *Store) nodeDir() (string, error) {
	ids, err := s.texts(`SELECT id FROM instance`)
	if err == nil && len(ids) == 0 {
		ids = []string{hex.EncodeToString(random(8))}
		err = s.exec(`INSERT INTO instance (id) VALUES ($1)`, ids[0])
	}
	if err != nil {
		return "", err
	}
	data, err := dataDir()
	dir := filepath.Join(data, "stores", ids[0])
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", diag.Errorf("Cannot make a local folder for unsaved state", "%v. Set TERRACE_DATA to a persistent folder that you can write to.", err)
	}
	return dir, nil
}

func dataDir() (string, error) {
	if dir := os.Getenv("TERRACE_DATA"); dir != "" {
		return filepath.Abs(dir)
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "terrace"), nil
	}
	if runtime.GOOS == "windows" || runtime.GOOS == "darwin" {
		dir, err := os.UserConfigDir()
		return filepath.Join(dir, "terrace"), err
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "terrace"), err
}

func (pg *postgres) noteOutage() {
	now := time.Now()
	pg.lastOutage.Store(&now)
}

// unreachable reports whether an error means that the database cannot be reached, and not that it rejected the statement.
func unreachable(err error) bool {
	var (
		refusal *pgconn.PgError
		network net.Error
	)
	if errors.As(err, &refusal) {
		// A broken connection, a server that is stopping or starting, too many connections, or a session that timed out.
		return strings.HasPrefix(refusal.Code, "08") || strings.HasPrefix(refusal.Code, "57P") || refusal.Code == "53300" || refusal.Code == "25P03"
	}
	return errors.As(err, &network) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded)
}

// retryInOutage repeats a call, which must be safe to repeat, while the database cannot be reached. It repeats nothing
// inside a transaction, because a transaction ends with its connection.
func (q querier) retryInOutage(try func() error) error {
	if q.pg == nil || q.tx != nil {
		return try()
	}
	var last error // Retry returns the context's error instead once the store is closed
	pauses := &backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, Multiplier: 2, MaxInterval: 500 * time.Millisecond}
	_, _ = backoff.Retry(q.pg.ctx, func() (none struct{}, _ error) {
		last = try()
		if !unreachable(last) {
			return none, nil
		}
		q.pg.noteOutage()
		return none, last
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(maxOutage))
	return last
}
