package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// piece is the unit in which backup and move copy a store: a table's description, or some of its rows.
type piece struct {
	Table *table
	Rows  [][]cell
}

type table struct {
	Name    string
	Columns []string
	// Counter is the highest number that the table's sequence has given out; 0 if it has none.
	Counter int64
	// Schema makes a job queue's table in SQLite. The store's own come from migrations.
	Schema []string
}

// cell is one value, in a form that both databases can read and write.
type cell struct {
	Kind  cellKind
	Int   int64
	Real  float64
	Bytes []byte
}

type cellKind byte

const (
	nullCell cellKind = iota
	intCell
	realCell
	textCell
	blobCell
)

// Scan implements sql.Scanner.
func (c *cell) Scan(value any) error {
	switch v := value.(type) {
	case nil:
	case bool:
		c.Kind = intCell
		if v {
			c.Int = 1
		}
	case int64:
		c.Kind, c.Int = intCell, v
	case float64:
		c.Kind, c.Real = realCell, v
	case string:
		c.Kind, c.Bytes = textCell, []byte(v)
	case []byte:
		c.Kind, c.Bytes = blobCell, slices.Clone(v)
	default:
		return fmt.Errorf("a column of type %T cannot be copied", value)
	}
	return nil
}

// as returns the value for a column of a type.
func (c cell) as(columnType string) any {
	switch {
	case c.Kind == nullCell:
		return nil
	case c.Kind == intCell && columnType == "BOOL":
		return c.Int != 0
	case c.Kind == intCell:
		return c.Int
	case c.Kind == realCell:
		return c.Real
	case c.Kind == textCell && columnType != "BYTEA":
		return string(c.Bytes)
	}
	return append([]byte{}, c.Bytes...) // empty is not null
}

// notCopied are the tables that describe the database itself, and hold none of the store's data.
var notCopied = []string{"goose_db_version", "instance", "leases"}

func isQueue(table string) bool { return strings.HasPrefix(table, "river_") }

func quoted(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// tables lists those that are copied, in the order in which they were made.
func (s *Store) tables() ([]string, error) {
	query := `SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY rowid`
	if s.Postgres() {
		query = `SELECT relname::text FROM pg_class WHERE relkind = 'r' AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema()) ORDER BY oid`
	}
	names, err := s.texts(query)
	return slices.DeleteFunc(names, func(name string) bool {
		return slices.Contains(notCopied, name) || s.Postgres() && isQueue(name)
	}), err
}

// columns returns a table's, with their types.
func (s *Store) columns(name string) (names []string, types map[string]string, err error) {
	rows, err := s.q.Query(`SELECT * FROM ` + quoted(name) + ` LIMIT 0`)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.ColumnTypes()
	types = map[string]string{}
	for _, c := range columns {
		names, types[c.Name()] = append(names, c.Name()), c.DatabaseTypeName()
	}
	return names, types, err
}

// sequenceOf finds the sequence of the table named by $1, in PostgreSQL.
const sequenceOf = `FROM (SELECT pg_get_serial_sequence(quote_ident($1), attname)::regclass AS id FROM pg_attribute
	WHERE attrelid = quote_ident($1)::regclass AND attidentity != '') sequences`

func (s *Store) describe(name string) (t *table, err error) {
	t = &table{Name: name}
	t.Columns, _, err = s.columns(name)
	if err != nil {
		return nil, err
	}
	counter := `SELECT COALESCE(MAX(seq), 0) FROM sqlite_sequence WHERE name = $1`
	if s.Postgres() {
		counter = `SELECT COALESCE(MAX(pg_sequence_last_value(id)), 0) ` + sequenceOf
	}
	err = s.q.QueryRow(counter, name).Scan(&t.Counter)
	if err == nil && isQueue(name) {
		t.Schema, err = s.texts(`SELECT sql FROM sqlite_master WHERE tbl_name = $1 AND sql IS NOT NULL ORDER BY type != 'table', rowid`, name)
	}
	return t, err
}

// snapshot calls read with the store as it is at one moment, while others go on writing.
func (s *Store) snapshot(ctx context.Context, read func(*Store) error) error {
	options := &sql.TxOptions{ReadOnly: true}
	if s.Postgres() {
		options.Isolation = sql.LevelRepeatableRead
	}
	tx, err := s.db.BeginTx(ctx, options)
	if err != nil {
		return fmt.Errorf("reading the store: %w", err)
	}
	defer func() { _ = tx.Rollback() }()
	return read(&Store{shared: s.shared, q: querier{s.shared, &transaction{Tx: tx}}})
}

const (
	pieceBytes = 4 << 20
	pieceRows  = 200
)

// dump passes all of a snapshot's tables to give, in pieces.
func (s *Store) dump(give func(piece) error) error {
	names, err := s.tables()
	if err != nil {
		return err
	}
	for _, name := range names {
		t, err := s.describe(name)
		if err == nil {
			err = give(piece{Table: t})
		}
		if err == nil {
			err = s.dumpRows(t, give)
		}
		if err != nil {
			return fmt.Errorf("copying the table %s: %w", name, err)
		}
	}
	return nil
}

func (s *Store) dumpRows(t *table, give func(piece) error) error {
	var columns []string
	for _, name := range t.Columns {
		name = quoted(name)
		if !s.Postgres() {
			name = "+" + name // hides the declared type, by which the driver would rewrite times
		}
		columns = append(columns, name)
	}
	var (
		next piece
		size int
	)
	_, err := collect(s, func(rows *sql.Rows) (none struct{}, err error) {
		row, into := make([]cell, len(columns)), make([]any, len(columns))
		for i := range row {
			into[i] = &row[i]
		}
		if err := rows.Scan(into...); err != nil {
			return none, err
		}
		for _, c := range row {
			size += len(c.Bytes)
		}
		next.Rows = append(next.Rows, row)
		if size > pieceBytes || len(next.Rows) == pieceRows {
			err = give(next)
			next, size = piece{}, 0
		}
		return none, err
	}, `SELECT `+strings.Join(columns, ", ")+` FROM `+quoted(t.Name))
	if err != nil || len(next.Rows) == 0 {
		return err
	}
	return give(next)
}

// loader writes pieces into a transaction.
type loader struct {
	tx    *Store
	table *table // nil while one is left out
	types map[string]string
}

func (l *loader) take(p piece) error {
	if p.Table != nil {
		return l.start(p.Table)
	}
	if l.table == nil {
		return nil
	}
	var (
		columns, tuples []string
		args            []any
	)
	for _, name := range l.table.Columns {
		columns = append(columns, quoted(name))
	}
	for _, row := range p.Rows {
		marks := make([]string, len(row))
		for i, c := range row {
			args = append(args, c.as(l.types[l.table.Columns[i]]))
			marks[i] = "?"
			if l.tx.Postgres() {
				marks[i] = fmt.Sprintf("$%d", len(args))
			}
		}
		tuples = append(tuples, "("+strings.Join(marks, ", ")+")")
	}
	return l.tx.exec(`INSERT INTO `+quoted(l.table.Name)+` (`+strings.Join(columns, ", ")+`) VALUES `+strings.Join(tuples, ", "), args...)
}

func (l *loader) start(t *table) (err error) {
	l.table = nil
	if isQueue(t.Name) {
		if l.tx.Postgres() {
			return nil
		}
		for _, statement := range append([]string{`DROP TABLE IF EXISTS ` + quoted(t.Name)}, t.Schema...) {
			if err := l.tx.exec(statement); err != nil {
				return err
			}
		}
	}
	l.table = t
	_, l.types, err = l.tx.columns(t.Name)
	if err != nil || t.Counter == 0 {
		return err
	}
	if l.tx.Postgres() {
		return l.tx.exec(`SELECT setval(id, $2) `+sequenceOf, t.Name, t.Counter)
	}
	if err := l.tx.exec(`DELETE FROM sqlite_sequence WHERE name = $1`, t.Name); err != nil {
		return err
	}
	return l.tx.exec(`INSERT INTO sqlite_sequence (name, seq) VALUES ($1, $2)`, t.Name, t.Counter)
}
