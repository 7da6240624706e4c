package store

import (
	"database/sql"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

// maxPrepared bounds the cached statements, because a query with a list of parameters has a different text for each length.
const maxPrepared = 200

// prepared runs reads on SQLite without parsing them again, which is half of a small query's time.
// PostgreSQL's driver does the same by itself.
type prepared struct {
	*sql.DB
	statements *lru.Cache[string, *sql.Stmt]
	// starting is read-locked from when a statement is looked up until its query has started,
	// so that it is not closed in between. After that, database/sql keeps it open for its rows.
	starting sync.RWMutex
}

func newPrepared(db *sql.DB) *prepared {
	p := &prepared{DB: db}
	p.statements, _ = lru.NewWithEvict(maxPrepared, func(_ string, evicted *sql.Stmt) { // it fails only for a size below 1
		p.starting.Lock()
		defer p.starting.Unlock()
		_ = evicted.Close()
	})
	return p
}

// start calls use with the query's statement. It reports false if there is none; running the query directly then gives the error.
func (p *prepared) start(query string, use func(*sql.Stmt)) bool {
	if !p.statements.Contains(query) {
		statement, err := p.Prepare(query)
		if err != nil {
			return false
		}
		if lostRace, _ := p.statements.ContainsOrAdd(query, statement); lostRace {
			_ = statement.Close()
		}
	}
	p.starting.RLock()
	defer p.starting.RUnlock()
	statement, cached := p.statements.Get(query)
	if cached {
		use(statement)
	}
	return cached
}

func (p *prepared) Query(query string, args ...any) (rows *sql.Rows, err error) {
	if p.start(query, func(s *sql.Stmt) { rows, err = s.Query(args...) }) {
		return rows, err
	}
	return p.DB.Query(query, args...)
}

func (p *prepared) QueryRow(query string, args ...any) (row *sql.Row) {
	if p.start(query, func(s *sql.Stmt) { row = s.QueryRow(args...) }) {
		return row
	}
	return p.DB.QueryRow(query, args...)
}
