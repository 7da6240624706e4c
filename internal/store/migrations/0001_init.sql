-- +goose Up
-- Columns named sealed are encrypted; the others hold only names, statuses and times.
CREATE TABLE keys (name TEXT PRIMARY KEY, salt BLOB, sealed BLOB NOT NULL);
CREATE TABLE blobs (id BLOB PRIMARY KEY, sealed BLOB NOT NULL);
CREATE TABLE stacks (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, dir TEXT NOT NULL, sealed BLOB);

CREATE TABLE deployments (
  stack TEXT NOT NULL, deployment TEXT NOT NULL, sealed BLOB NOT NULL,
  PRIMARY KEY (stack, deployment)
);
CREATE TABLE units (
  stack TEXT NOT NULL, deployment TEXT NOT NULL, component TEXT NOT NULL, sealed BLOB NOT NULL,
  PRIMARY KEY (stack, deployment, component)
);
CREATE TABLE states (
  stack TEXT NOT NULL, deployment TEXT NOT NULL, component TEXT NOT NULL, version INTEGER NOT NULL,
  sealed BLOB NOT NULL,
  PRIMARY KEY (stack, deployment, component, version)
);
CREATE TABLE locks (
  stack TEXT NOT NULL, deployment TEXT NOT NULL, lease TEXT NOT NULL, purpose TEXT NOT NULL,
  PRIMARY KEY (stack, deployment)
);

-- A secret for all of a stack's deployments has no deployment; one in a variable set has no stack either.
CREATE TABLE secrets (
  stack TEXT NOT NULL, deployment TEXT NOT NULL, varset TEXT NOT NULL, name TEXT NOT NULL, env BOOLEAN NOT NULL,
  sealed BLOB NOT NULL,
  PRIMARY KEY (stack, deployment, varset, name, env)
);

CREATE TABLE runs (
  seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, stack TEXT NOT NULL,
  waiting BOOLEAN NOT NULL, lease TEXT NOT NULL, stopping BOOLEAN NOT NULL, sealed BLOB NOT NULL
);
CREATE INDEX runs_by_stack ON runs (stack, seq);
CREATE INDEX runs_waiting ON runs (stack) WHERE waiting;
CREATE INDEX runs_by_lease ON runs (lease) WHERE lease != '';

CREATE TABLE events (
  seq INTEGER PRIMARY KEY AUTOINCREMENT, stack TEXT NOT NULL, at INTEGER NOT NULL, sealed BLOB NOT NULL
);
CREATE INDEX events_by_stack ON events (stack, at);
