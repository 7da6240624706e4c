package store

import (
	"database/sql"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// querier runs statements on the database, or in a transaction.
type querier struct {
	*shared
	tx *transaction
}

type runner interface {
	Exec(query string, args ...any) (sql.Result, error)
	Query(query string, args ...any) (*sql.Rows, error)
	QueryRow(query string, args ...any) *sql.Row
}

func (q querier) runner() runner {
	if q.tx != nil {
		return q.tx
	}
	if q.prepared != nil {
		return q.prepared
	}
	return q.db
}

// storable replaces the bytes that PostgreSQL rejects in text, so that a query with one matches nothing instead of failing.
func (q querier) storable(args []any) []any {
	if q.pg == nil {
		return args
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if v := reflect.ValueOf(arg); v.Kind() == reflect.String {
			const mark = string(utf8.RuneError)
			args[i] = strings.ReplaceAll(strings.ToValidUTF8(v.String(), mark), "\x00", mark)
		}
	}
	return args
}

// read retries while the database restarts, unless the query may also write.
func (q querier) read(query string, try func() error) error {
	if strings.HasPrefix(strings.TrimSpace(query), "SELECT") {
		return q.retryInOutage(try)
	}
	return try()
}

func (q querier) Exec(query string, args ...any) (sql.Result, error) {
	return q.runner().Exec(query, q.storable(args)...)
}

func (q querier) Query(query string, args ...any) (*sql.Rows, error) {
	return q.runner().Query(query, q.storable(args)...)
}

func (q querier) QueryRow(query string, args ...any) (row *sql.Row) {
	_ = q.read(query, func() error { // the row has the error
		row = q.runner().QueryRow(query, q.storable(args)...)
		return row.Err()
	})
	return row
}

// atMost turns a negative limit, which PostgreSQL rejects, into no limit.
func atMost(limit int) int64 {
	if limit < 0 {
		return math.MaxInt64
	}
	return int64(limit)
}

// exec runs one statement, which waits for no other transaction unless it writes the same rows.
func (s *Store) exec(query string, args ...any) error {
	return s.repeating(func() error {
		return s.transact(nil, func(tx *Store) error {
			if _, err := tx.q.Exec(query, args...); err != nil {
				return fmt.Errorf("writing to the store: %w", err)
			}
			return nil
		})
	})
}

// collect runs a query and reads each row. While it reads, a transaction's connection can run nothing else.
func collect[T any](s *Store, read func(*sql.Rows) (T, error), query string, args ...any) (out []T, err error) {
	err = s.q.read(query, func() error {
		out = nil
		rows, err := s.q.Query(query, args...)
		if err != nil {
			return fmt.Errorf("reading the store: %w", err)
		}
		defer func() { _ = rows.Close() }()
		for rows.Next() {
			item, err := read(rows)
			if err != nil {
				return err
			}
			out = append(out, item)
		}
		return rows.Err()
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

// texts runs a query for one text column.
func (s *Store) texts(query string, args ...any) ([]string, error) {
	return collect(s, func(rows *sql.Rows) (text string, err error) {
		err = rows.Scan(&text)
		return text, err
	}, query, args...)
}

// documents runs a query for one sealed column.
func documents[T any](s *Store, kind, query string, args ...any) ([]T, error) {
	return collect(s, func(rows *sql.Rows) (doc T, err error) {
		var sealed []byte
		err = rows.Scan(&sealed)
		if err == nil {
			err = s.cipher.openJSON(kind, sealed, &doc)
		}
		return doc, err
	}, query, args...)
}

// document is documents for at most one row; none gives the zero value.
func document[T any](s *Store, kind, query string, args ...any) (T, error) {
	docs, err := documents[T](s, kind, query, args...)
	if len(docs) == 0 {
		return *new(T), err
	}
	return docs[0], nil
}

// put runs a statement whose last parameter is the sealed document.
func put[T any](s *Store, kind string, doc T, query string, args ...any) error {
	sealed, err := s.cipher.sealJSON(kind, doc)
	if err != nil {
		return err
	}
	return s.exec(query, append(args, sealed)...)
}

// number runs a query for one integer, which is 0 if there is no row.
func (s *Store) number(query string, args ...any) (n int64, err error) {
	_, err = collect(s, func(rows *sql.Rows) (struct{}, error) { return struct{}{}, rows.Scan(&n) }, query, args...)
	return n, err
}

// conditions builds a WHERE clause with numbered parameters.
type conditions struct {
	parts []string
	args  []any
}

// add takes a condition in which %s stands for the parameters.
func (c *conditions) add(format string, args ...any) {
	if len(args) > 0 {
		marks := make([]string, len(args))
		for i := range args {
			marks[i] = fmt.Sprintf("$%d", len(c.args)+i+1)
		}
		format = fmt.Sprintf(format, strings.Join(marks, ", "))
	}
	c.parts, c.args = append(c.parts, format), append(c.args, args...)
}

func (c *conditions) in(column string, values []string) {
	if len(values) == 0 {
		return
	}
	args := make([]any, len(values))
	for i, v := range values {
		args[i] = v
	}
	c.add(column+" IN (%s)", args...)
}

func (c *conditions) where() string {
	if len(c.parts) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(c.parts, " AND ")
}
