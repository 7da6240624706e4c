package store

import (
	"database/sql"
	"sync"
)

// mostPrepared bounds the statements that are kept, since a list of parameters makes a new text for each length.
const mostPrepared = 200

// prepared runs reads on SQLite without parsing them again, which is half of a small query's time.
// PostgreSQL's driver does the same by itself.
type prepared struct {
	*sql.DB
	mu         sync.Mutex
	statements map[string]*sql.Stmt
}

// statement returns nil for a query that is not kept. Running it then gives the error, if there is one.
func (p *prepared) statement(query string) *sql.Stmt {
	p.mu.Lock()
	defer p.mu.Unlock()
	statement := p.statements[query]
	if statement == nil && len(p.statements) < mostPrepared {
		statement, _ = p.Prepare(query)
		if statement != nil {
			p.statements[query] = statement
		}
	}
	return statement
}

func (p *prepared) Query(query string, args ...any) (*sql.Rows, error) {
	if statement := p.statement(query); statement != nil {
		return statement.Query(args...)
	}
	return p.DB.Query(query, args...)
}

func (p *prepared) QueryRow(query string, args ...any) *sql.Row {
	if statement := p.statement(query); statement != nil {
		return statement.QueryRow(args...)
	}
	return p.DB.QueryRow(query, args...)
}
