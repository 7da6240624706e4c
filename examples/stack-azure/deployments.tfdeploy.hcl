identity_token "azure" {
  audience = ["api://AzureADTokenExchange"]
}

locals {
  account = {
    tenant_id       = "00000000-0000-0000-0000-000000000000"
    subscription_id = "00000000-0000-0000-0000-000000000000"
  }
}

deployment "development" {
  inputs = {
    stage       = "dev"
    replication = "LRS"
    token       = identity_token.azure.jwt
    azure       = merge(local.account, { client_id = "00000000-0000-0000-0000-000000000001" })
  }
}

deployment "staging" {
  inputs = {
    stage       = "stg"
    replication = "LRS"
    token       = identity_token.azure.jwt
    azure       = merge(local.account, { client_id = "00000000-0000-0000-0000-000000000002" })
  }
}

deployment "production" {
  inputs = {
    stage       = "prd"
    replication = "GRS"
    token       = identity_token.azure.jwt
    azure       = merge(local.account, { client_id = "00000000-0000-0000-0000-000000000003" })
  }
}

orchestrate "auto_approve" "nothing_destroyed" {
  check {
    condition = context.plan.changes.remove == 0
    reason    = "The plan destroys something."
  }
}
