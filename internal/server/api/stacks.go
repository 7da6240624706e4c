package api

import (
	"context"
	"net/http"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/store"
)

// OnStack names a stack in a path.
type OnStack struct {
	Name string `path:"name"`
}

// NewStack is the body that connects a stack.
type NewStack struct {
	Name string `json:"name"`
	service.Connection
}

// ListedStack is a stack in a list.
type ListedStack struct {
	service.Stack
	Conditions []service.Condition `json:"conditions" doc:"Any of failed, waiting and drifted."`
	Standings  []service.Standing  `json:"standings" doc:"What is deployed, what is pending and what is wrong in each deployment."`
	LatestRun  *ListedRun          `json:"latest_run,omitempty" doc:"The newest run other than a plan or a drift check. It need not have every deployment."`
	Problem    diag.List           `json:"problem,omitempty" doc:"Why its repository cannot be read, or no longer has it."`
	Drift      []service.Drift     `json:"drift,omitempty"`
	run.Lag
	Gone bool `json:"gone,omitempty" doc:"It has vanished from its repository and has no resources, so the list of stacks leaves it out."`
}

func (a *api) listedStack(k service.StackSummary) ListedStack {
	listed := ListedStack{Stack: k.Stack, Conditions: k.Conditions(), Standings: report.List(k.Standings), Problem: k.Problem, Drift: k.Drift, Lag: k.Lag, Gone: k.Gone}
	if k.Latest != nil {
		listed.LatestRun = new(a.listed(k.Name, *k.Latest))
	}
	return listed
}

// Stack is one stack.
type Stack struct {
	report.Header
	ListedStack
	Deployments []string             `json:"deployments"`
	Version     string               `json:"version" doc:"Send it with a PATCH to get 409 if someone has changed the stack since."`
	StateLocks  []store.PersonalLock `json:"state_locks,omitempty" doc:"The locks that people hold through the terraform or tofu command."`
}

func (a *api) stack(k *service.StackDetail, err error) (Stack, error) {
	if err != nil {
		return Stack{}, err
	}
	return Stack{head(), a.listedStack(k.StackSummary), k.Deployments, service.Version(k.Connection), k.StateLocks}, nil
}

// changedStack is stack with warnings of the names in its connection that stand for nothing.
func (a *api) changedStack(ctx context.Context, k *service.StackDetail, err error) (Stack, error) {
	doc, err := a.stack(k, err)
	if err != nil {
		return doc, err
	}
	warnings, err := a.service.UnknownInSharing(ctx, k.Connection)
	doc.Header = report.Head(warnings)
	return doc, err
}

// Stacks is a page of stacks, by name.
type Stacks struct {
	report.Header
	Stacks []ListedStack             `json:"stacks"`
	Next   string                    `json:"next" doc:"The value of after for the next page; empty on the last."`
	Total  int                       `json:"total" doc:"How many stacks match the search."`
	Counts map[service.Condition]int `json:"counts" doc:"How many of those are failed, waiting and drifted."`
}

func (a *api) stackRoutes() {
	add(a, route{"POST /stacks", "connect-stack", "Connect a stack to a git repository", http.StatusCreated, a.admin},
		func(ctx context.Context, in *body[NewStack]) (Stack, error) {
			k, err := a.service.Connect(ctx, in.Body.Name, in.Body.Connection)
			return a.changedStack(ctx, k, err)
		})
	add(a, route{"GET /stacks", "list-stacks", "List stacks", http.StatusOK, anyone},
		func(ctx context.Context, in *struct {
			Search string `query:"search" doc:"Part of the name, or of the repository's address and the folder."`
			Status string `query:"status" enum:"failed,waiting,drifted"`
			After  string `query:"after" doc:"The value of next from the previous page."`
			Limit  int    `query:"limit" minimum:"0" doc:"20 by default, and at most 500."`
		}) (Stacks, error) {
			list, err := a.service.Stacks(ctx, service.StackFilter{Search: in.Search, Only: service.Condition(in.Status), After: in.After, Limit: in.Limit})
			doc := Stacks{head(), []ListedStack{}, list.Next, list.Total, list.Counts}
			for _, k := range list.Stacks {
				doc.Stacks = append(doc.Stacks, a.listedStack(k))
			}
			return doc, err
		})
	add(a, route{"GET /stacks/{name}", "get-stack", "Read a stack", http.StatusOK, anyone},
		func(ctx context.Context, in *OnStack) (Stack, error) { return a.stack(a.service.Stack(ctx, in.Name)) })
	add(a, route{"PATCH /stacks/{name}", "change-stack", "Change the given fields of a stack", http.StatusOK, both(a.onStack(auth.View), a.admin)},
		func(ctx context.Context, in *struct {
			OnStack
			Body service.StackChange
		}) (Stack, error) {
			k, err := a.service.Reconnect(ctx, in.Name, in.Body)
			return a.changedStack(ctx, k, err)
		})
	add(a, route{"DELETE /stacks/{name}", "delete-stack", "Delete a stack; 409 while it has resources", http.StatusOK, a.onStack(auth.Manage)},
		func(ctx context.Context, in *struct {
			OnStack
			Force bool `query:"force" doc:"Leave its resources running, unmanaged."`
		}) (report.Header, error) {
			return head(), a.service.DeleteStack(ctx, in.Name, in.Force)
		})
}
