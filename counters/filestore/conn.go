package filestore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/tollgate/tollgate/counters/internal/kv"
)

var (
	errDamaged = errors.New("it is damaged")
	errForeign = errors.New("it is not a Tollgate state file")
)

// conn is one connection to the file. It never waits for a lock, so its statements need no context.
type conn struct {
	pool     *sql.DB
	session  *sql.Conn
	prepared map[string]*sql.Stmt
}

// connect takes an absolute path, and the parameters of a SQLite URI.
func connect(path, parameters string) (*conn, error) {
	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: parameters}).String())
	if err != nil {
		return nil, err
	}
	session, err := pool.Conn(context.Background())
	if err != nil {
		pool.Close()
		return nil, explain(err)
	}
	return &conn{pool, session, map[string]*sql.Stmt{}}, nil
}

func (c *conn) close() error {
	for _, statement := range c.prepared {
		statement.Close()
	}
	clear(c.prepared)
	c.session.Close()
	return c.pool.Close()
}

func (c *conn) prepare(query string) (statement *sql.Stmt, err error) {
	if c.prepared[query] != nil {
		return c.prepared[query], nil
	}
	statement, err = c.session.PrepareContext(context.Background(), query)
	if err == nil {
		c.prepared[query] = statement
	}
	return statement, explain(err)
}

// exec runs statements, and returns how many rows the last one changed.
func (c *conn) exec(query string, args ...any) (changed int64, err error) {
	statement, err := c.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return 0, explain(err)
	}
	return result.RowsAffected()
}

// rollback ignores the error, since after some failures SQLite has rolled back already.
func (c *conn) rollback() { _, _ = c.exec("ROLLBACK") }

// ask returns the first column of a query's first row.
func ask[T int64 | string](c *conn, query string, args ...any) (answer T, err error) {
	statement, err := c.prepare(query)
	if err == nil {
		err = explain(statement.QueryRow(args...).Scan(&answer))
	}
	return answer, err
}

// eachRow visits the rows that a query finds, until visit returns false.
func (c *conn) eachRow(visit func(row) bool, query string, args ...any) error {
	statement, err := c.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.Query(args...)
	if err != nil {
		return explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		var r row
		if rows.Scan(&r.key, &r.expires, &r.checksum, &r.value) != nil || r.checksum != r.sum() {
			return fmt.Errorf("%w: a value does not match its checksum", errDamaged)
		}
		if !visit(r) {
			return nil
		}
	}
	return explain(rows.Err())
}

// code returns SQLite's extended result code, or zero for any other error.
func code(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code()
	}
	return 0
}

// explain puts SQLite's errors in the store's terms.
func explain(err error) error {
	switch code(err) & 0xff {
	case sqlite3.SQLITE_BUSY:
		return kv.ErrBusy
	case sqlite3.SQLITE_CORRUPT:
		return fmt.Errorf("%w: %s", errDamaged, err.Error())
	case sqlite3.SQLITE_NOTADB:
		return fmt.Errorf("%w, or its header is damaged", errForeign)
	default:
		return err
	}
}
