package main

import (
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/terrace/terrace/internal/records/ensure/azuretest"
	"github.com/terrace/terrace/internal/testenv"
)

// useAzure gives a script an empty subscription on loopback, in which it can create the storage account acmestate.
func useAzure(t *testing.T, ts *testscript.TestScript) {
	t.Helper()
	for _, entry := range azuretest.Start(t, testenv.Tool(t, "azurite-blob"), "acmestate").Env {
		name, value, _ := strings.Cut(entry, "=")
		ts.Setenv(name, value)
	}
	for name, value := range map[string]string{
		"ARM_SUBSCRIPTION_ID": azuretest.Subscription, "ARM_TENANT_ID": azuretest.Tenant, "ARM_CLIENT_ID": azuretest.Client,
		"ARM_CLIENT_SECRET": azuretest.Secret, "ACCOUNT_KEY": azuretest.Key,
	} {
		ts.Setenv(name, value)
	}
}
