// Package history reads and edits what the store remembers of deployments and units between runs.
//
// That is their records: what each was last applied from (units.go, files.go), which settings were approved
// (approvals.go), which source has been promoted (promotion.go), and which plans are stale (stale.go).
// Outside the store itself, no other package edits a record.
//
// Its functions need no engine. Those that take tx must be called inside a transaction.
package history
