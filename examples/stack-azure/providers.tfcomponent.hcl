required_providers {
  azurerm = { source = "hashicorp/azurerm", version = "~> 4.0" }
  random  = { source = "hashicorp/random", version = "~> 3.6" }
}

provider "azurerm" "main" {
  config {
    tenant_id       = var.azure.tenant_id
    subscription_id = var.azure.subscription_id
    client_id       = var.azure.client_id
    oidc_token      = var.token
    use_oidc        = true
    use_cli         = false

    features {}
  }
}

provider "random" "main" {}
