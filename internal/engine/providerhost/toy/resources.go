package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	v6 "github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// maker tells a provider's configuration, folder and environment.
func (p *provider) maker() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	place, _ := os.ReadFile("place")
	return strings.Join(strings.Fields(p.name+" "+string(place)+" "+os.Getenv("TOY_SAYS")+" "+os.Getenv("TF_REATTACH_PROVIDERS")), " ")
}

// object takes a string or tftypes.UnknownValue as its maker.
func object(input tftypes.Value, maker any) *v6.DynamicValue {
	return encode(tftypes.NewValue(thing.ValueType(), map[string]tftypes.Value{"input": input, "maker": tftypes.NewValue(tftypes.String, maker)}))
}

func toyIdentity() *v6.ResourceIdentityData {
	kind := map[string]tftypes.Value{"kind": tftypes.NewValue(tftypes.String, "toy")}
	return &v6.ResourceIdentityData{IdentityData: encode(tftypes.NewValue(identity.ValueType(), kind))}
}

func (*provider) ValidateResourceConfig(context.Context, *v6.ValidateResourceConfigRequest) (*v6.ValidateResourceConfigResponse, error) {
	return &v6.ValidateResourceConfigResponse{}, nil
}

func (*provider) UpgradeResourceState(_ context.Context, r *v6.UpgradeResourceStateRequest) (*v6.UpgradeResourceStateResponse, error) {
	return &v6.UpgradeResourceStateResponse{UpgradedState: encode(must(r.RawState.Unmarshal(thing.ValueType())))}, nil
}

func (*provider) UpgradeResourceIdentity(context.Context, *v6.UpgradeResourceIdentityRequest) (*v6.UpgradeResourceIdentityResponse, error) {
	return &v6.UpgradeResourceIdentityResponse{UpgradedIdentity: toyIdentity()}, nil
}

func (*provider) MoveResourceState(_ context.Context, r *v6.MoveResourceStateRequest) (*v6.MoveResourceStateResponse, error) {
	return &v6.MoveResourceStateResponse{TargetState: encode(must(r.SourceState.Unmarshal(thing.ValueType()))), TargetIdentity: toyIdentity()}, nil
}

func (p *provider) ImportResourceState(_ context.Context, r *v6.ImportResourceStateRequest) (*v6.ImportResourceStateResponse, error) {
	state := object(tftypes.NewValue(tftypes.String, r.ID), p.maker())
	return &v6.ImportResourceStateResponse{ImportedResources: []*v6.ImportedResource{{TypeName: r.TypeName, State: state, Identity: toyIdentity()}}}, nil
}

func (*provider) ReadResource(_ context.Context, r *v6.ReadResourceRequest) (*v6.ReadResourceResponse, error) {
	return &v6.ReadResourceResponse{NewState: r.CurrentState, NewIdentity: toyIdentity()}, nil
}

func (*provider) PlanResourceChange(_ context.Context, r *v6.PlanResourceChangeRequest) (*v6.PlanResourceChangeResponse, error) {
	planned := r.ProposedNewState
	if decode(thing, r.PriorState) == nil {
		planned = object(decode(thing, planned)["input"], tftypes.UnknownValue)
	}
	return &v6.PlanResourceChangeResponse{PlannedState: planned, PlannedIdentity: toyIdentity()}, nil
}

func (p *provider) ApplyResourceChange(_ context.Context, r *v6.ApplyResourceChangeRequest) (*v6.ApplyResourceChangeResponse, error) {
	planned := decode(thing, r.PlannedState)
	if planned == nil {
		return &v6.ApplyResourceChangeResponse{NewState: r.PlannedState}, nil
	}
	response := &v6.ApplyResourceChangeResponse{NewState: object(planned["input"], p.maker()), NewIdentity: toyIdentity()}
	switch text(planned["input"]) {
	case "panic":
		panic("the toy broke")
	case "exit":
		os.Exit(1)
	case "refuse":
		response.Diagnostics = []*v6.Diagnostic{{Severity: v6.DiagnosticSeverityError, Summary: "Access denied"}}
	case "print":
		fmt.Print(strings.Repeat("noise\n", 1<<20/6))
		fmt.Fprint(os.Stderr, strings.Repeat("noise\n", 1<<20/6))
	case "hang":
		note("hanging", os.Getpid())
		<-p.stopping.Done()
		response.Diagnostics = []*v6.Diagnostic{{Severity: v6.DiagnosticSeverityError, Summary: "Stopped halfway"}}
	}
	return response, nil
}

func (*provider) ValidateDataResourceConfig(context.Context, *v6.ValidateDataResourceConfigRequest) (*v6.ValidateDataResourceConfigResponse, error) {
	return &v6.ValidateDataResourceConfigResponse{}, nil
}

func (p *provider) ReadDataSource(_ context.Context, r *v6.ReadDataSourceRequest) (*v6.ReadDataSourceResponse, error) {
	return &v6.ReadDataSourceResponse{State: object(decode(thing, r.Config)["input"], p.maker())}, nil
}

func (*provider) ValidateEphemeralResourceConfig(context.Context, *v6.ValidateEphemeralResourceConfigRequest) (*v6.ValidateEphemeralResourceConfigResponse, error) {
	return &v6.ValidateEphemeralResourceConfigResponse{}, nil
}

func (p *provider) OpenEphemeralResource(_ context.Context, r *v6.OpenEphemeralResourceRequest) (*v6.OpenEphemeralResourceResponse, error) {
	return &v6.OpenEphemeralResourceResponse{Result: object(decode(thing, r.Config)["input"], p.maker())}, nil
}

func (*provider) CloseEphemeralResource(context.Context, *v6.CloseEphemeralResourceRequest) (*v6.CloseEphemeralResourceResponse, error) {
	return &v6.CloseEphemeralResourceResponse{}, nil
}
