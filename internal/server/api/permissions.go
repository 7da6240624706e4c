package api

import (
	"context"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/service"
)

// Permission says whether the caller may do one operation on a run now.
type Permission struct {
	Operation  run.Operation `json:"operation" doc:"approve, reject, apply or cancel: the last part of the route that does it."`
	Deployment string        `json:"deployment,omitempty" doc:"Absent for cancel, which stops the whole run."`
	Allowed    bool          `json:"allowed"`
	Reason     string        `json:"reason,omitempty" doc:"Why it is not allowed."`
}

func permissionsOf(ctx context.Context, r *service.Run) ([]Permission, error) {
	all, err := r.Permissions(ctx)
	if err != nil {
		return nil, err
	}
	list := make([]Permission, len(all))
	for i, p := range all {
		list[i] = Permission{Operation: p.Operation, Deployment: p.Deployment, Allowed: p.Refusal == nil, Reason: run.ReasonOf(p.Refusal)}
	}
	return list, nil
}

// Refuses reports whether the server has said that it would refuse the caller an operation.
func (v View) Refuses(op run.Operation, deployment string) bool {
	for _, p := range v.Permissions {
		if p.Operation == op && p.Deployment == deployment {
			return !p.Allowed
		}
	}
	return false
}
