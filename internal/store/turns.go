package store

import "time"

// TakeTurn gives a named periodic task to the caller for a while, unless another process has it.
func (s *Store) TakeTurn(name string, length time.Duration) (taken bool, err error) {
	now := time.Now()
	if held, err := s.texts(`SELECT name FROM turns WHERE name = $1 AND until > $2`, name, now.UnixMicro()); err != nil || len(held) > 0 {
		return false, err
	}
	err = s.Server().Update(func(tx *Stack) error {
		names, err := tx.texts(`INSERT INTO turns (name, until) VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET until = $2 WHERE turns.until <= $3 RETURNING name`, name, now.Add(length).UnixMicro(), now.UnixMicro())
		taken = len(names) > 0
		return err
	})
	return taken && err == nil, err
}

// EndTurn releases a task before its time is up.
func (s *Store) EndTurn(name string) error { return s.exec(`DELETE FROM turns WHERE name = $1`, name) }
