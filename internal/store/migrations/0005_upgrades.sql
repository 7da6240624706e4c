-- +goose Up
-- The data upgrades that have run. They need the store's key, so they are in upgrade.go.
CREATE TABLE upgrades (name TEXT PRIMARY KEY);

-- A process of an earlier version that is still running names no kind. If it is lost, exec is the safe assumption.
ALTER TABLE locks ADD COLUMN kind TEXT NOT NULL DEFAULT 'exec';
