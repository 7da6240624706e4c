// Command tfeprovider stands in for the tfe provider in tests. It has only tfe_outputs. It looks for its host and token
// where the real one does, and makes the same requests, with the same client library.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"

	"github.com/hashicorp/go-tfe"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsimple"
	v6 "github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

func main() {
	p := &provider{}
	if err := tf6server.Serve("registry.terraform.io/hashicorp/tfe", func() v6.ProviderServer { return p }); err != nil {
		log.Fatal(err)
	}
}

type provider struct {
	v6.ProviderServer // nil, for the calls that no test makes
	client            *tfe.Client
}

var (
	settings = &v6.Schema{Block: &v6.SchemaBlock{Attributes: []*v6.SchemaAttribute{
		{Name: "hostname", Type: tftypes.String, Optional: true},
		{Name: "token", Type: tftypes.String, Optional: true},
	}}}
	outputs = &v6.Schema{Block: &v6.SchemaBlock{Attributes: []*v6.SchemaAttribute{
		{Name: "id", Type: tftypes.String, Computed: true},
		{Name: "organization", Type: tftypes.String, Optional: true},
		{Name: "workspace", Type: tftypes.String, Required: true},
		{Name: "values", Type: tftypes.DynamicPseudoType, Computed: true, Sensitive: true},
		{Name: "nonsensitive_values", Type: tftypes.DynamicPseudoType, Computed: true},
	}}}
)

func (*provider) GetProviderSchema(context.Context, *v6.GetProviderSchemaRequest) (*v6.GetProviderSchemaResponse, error) {
	return &v6.GetProviderSchemaResponse{Provider: settings, DataSourceSchemas: map[string]*v6.Schema{"tfe_outputs": outputs}}, nil
}

func (*provider) GetResourceIdentitySchemas(context.Context, *v6.GetResourceIdentitySchemasRequest) (*v6.GetResourceIdentitySchemasResponse, error) {
	return &v6.GetResourceIdentitySchemasResponse{}, nil
}

func (*provider) GetFunctions(context.Context, *v6.GetFunctionsRequest) (*v6.GetFunctionsResponse, error) {
	return &v6.GetFunctionsResponse{}, nil
}

func (*provider) StopProvider(context.Context, *v6.StopProviderRequest) (*v6.StopProviderResponse, error) {
	return &v6.StopProviderResponse{}, nil
}

func (*provider) ValidateProviderConfig(_ context.Context, r *v6.ValidateProviderConfigRequest) (*v6.ValidateProviderConfigResponse, error) {
	return &v6.ValidateProviderConfigResponse{PreparedConfig: r.Config}, nil
}

func (*provider) ValidateDataResourceConfig(context.Context, *v6.ValidateDataResourceConfigRequest) (*v6.ValidateDataResourceConfigResponse, error) {
	return &v6.ValidateDataResourceConfigResponse{}, nil
}

func (p *provider) ConfigureProvider(_ context.Context, r *v6.ConfigureProviderRequest) (*v6.ConfigureProviderResponse, error) {
	given, err := texts(settings, r.Config)
	if err == nil {
		p.client, err = connect(cmp.Or(given["hostname"], os.Getenv("TFE_HOSTNAME")), given["token"])
	}
	return &v6.ConfigureProviderResponse{Diagnostics: failure(err)}, nil
}

func connect(host, token string) (*tfe.Client, error) {
	if host == "" {
		return nil, errors.New("this would go to app.terraform.io")
	}
	var config struct {
		Credentials []struct {
			Host  string `hcl:"host,label"`
			Token string `hcl:"token"`
		} `hcl:"credentials,block"`
		Rest hcl.Body `hcl:",remain"`
	}
	text, err := os.ReadFile(os.Getenv("TF_CLI_CONFIG_FILE"))
	if err := errors.Join(err, hclsimple.Decode("cli.hcl", text, nil, &config)); err != nil {
		return nil, err
	}
	token = cmp.Or(token, os.Getenv("TFE_TOKEN"))
	for _, c := range config.Credentials {
		if token == "" && c.Host == host {
			token = c.Token
		}
	}
	if token == "" {
		return nil, errors.New("there is no token for " + host)
	}
	return tfe.NewClient(&tfe.Config{Address: "https://" + host, Token: token})
}

func (p *provider) ReadDataSource(ctx context.Context, r *v6.ReadDataSourceRequest) (*v6.ReadDataSourceResponse, error) {
	state, err := p.read(ctx, r.Config)
	return &v6.ReadDataSourceResponse{State: state, Diagnostics: failure(err)}, nil
}

func (p *provider) read(ctx context.Context, config *v6.DynamicValue) (*v6.DynamicValue, error) {
	given, err := texts(outputs, config)
	if err != nil {
		return nil, err
	}
	w, err := p.client.Workspaces.ReadWithOptions(ctx, given["organization"], given["workspace"], &tfe.WorkspaceReadOptions{Include: []tfe.WSIncludeOpt{tfe.WSOutputs}})
	if err != nil {
		return nil, err
	}
	all, open := map[string]any{}, map[string]any{}
	for _, o := range w.Outputs {
		if !o.Sensitive {
			all[o.Name], open[o.Name] = o.Value, o.Value
			continue
		}
		revealed, err := p.client.StateVersionOutputs.Read(ctx, o.ID)
		if err != nil {
			return nil, err
		}
		all[o.Name] = revealed.Value
	}
	state, err := json.Marshal(map[string]any{
		"id": w.Organization.Name + "-" + w.Name, "organization": w.Organization.Name, "workspace": w.Name, "values": typed(all), "nonsensitive_values": typed(open),
	})
	return &v6.DynamicValue{JSON: state}, err
}

// typed gives some outputs their type. The tests have only strings.
func typed(values map[string]any) map[string]any {
	types := map[string]string{}
	for name := range values {
		types[name] = "string"
	}
	return map[string]any{"value": values, "type": []any{"object", types}}
}

// texts returns the attributes of a configuration that are known strings.
func texts(schema *v6.Schema, config *v6.DynamicValue) (map[string]string, error) {
	var attributes map[string]tftypes.Value
	object, err := config.Unmarshal(schema.ValueType())
	if err == nil {
		err = object.As(&attributes)
	}
	found := map[string]string{}
	for name, v := range attributes {
		var text string
		if v.As(&text) == nil {
			found[name] = text
		}
	}
	return found, err
}

func failure(err error) []*v6.Diagnostic {
	if err == nil {
		return nil
	}
	return []*v6.Diagnostic{{Severity: v6.DiagnosticSeverityError, Summary: "Unable to read workspace", Detail: err.Error()}}
}
