package identity

import (
	"encoding/json"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/terrace/terrace/internal/stack"
)

// Where the public documents are, below the issuer's URL.
const (
	DiscoveryPath = ".well-known/openid-configuration"
	KeysPath      = ".well-known/jwks.json"
)

type discovery struct {
	Issuer        string   `json:"issuer"`
	KeysURL       string   `json:"jwks_uri"`
	ResponseTypes []string `json:"response_types_supported"`
	SubjectTypes  []string `json:"subject_types_supported"`
	Algorithms    []string `json:"id_token_signing_alg_values_supported"`
	Scopes        []string `json:"scopes_supported"`
	Claims        []string `json:"claims_supported"`
}

// Documents returns what a verifier fetches, by slash-separated path below the issuer's URL. They hold no secret.
func (k *Keys) Documents(id stack.Identity) (map[string][]byte, error) {
	if err := k.check(); err != nil {
		return nil, err
	}
	id, err := resolve(id)
	if err != nil {
		return nil, err
	}
	var set jose.JSONWebKeySet
	for _, key := range append([]Key{k.Signing, k.Next}, k.Retired...) {
		set.Keys = append(set.Keys, key.JWK.Public())
	}
	keys, err := json.MarshalIndent(set, "", "  ")
	if err != nil {
		return nil, err
	}
	config, err := json.MarshalIndent(discovery{
		Issuer:        id.Issuer,
		KeysURL:       strings.TrimRight(id.Issuer, "/") + "/" + KeysPath,
		ResponseTypes: []string{"id_token"},
		SubjectTypes:  []string{"public"},
		Algorithms:    []string{string(jose.RS256)},
		Scopes:        []string{"openid"},
		Claims: []string{
			"aud", "exp", "iat", "iss", "jti", "nbf", "sub",
			"terraform_operation", "terraform_organization_id", "terraform_organization_name", "terraform_plan_id",
			"terraform_project_id", "terraform_project_name", "terraform_stack_deployment_name",
			"terraform_stack_id", "terraform_stack_name",
		},
	}, "", "  ")
	if err != nil {
		return nil, err
	}
	return map[string][]byte{DiscoveryPath: append(config, '\n'), KeysPath: append(keys, '\n')}, nil
}
