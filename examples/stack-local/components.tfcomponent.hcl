required_providers {
  random = { source = "hashicorp/random", version = "~> 3.6" }
}

provider "random" "main" {}

component "resource_group" {
  source = "./modules/resource-group"
  inputs = { name = "rg-storage-${var.stage}", location = var.location, token = var.token }
}

component "storage_account" {
  source    = "./modules/storage-account"
  inputs    = { group = component.resource_group.group, replication = var.replication }
  providers = { random = provider.random.main }
}

output "storage_account" {
  type  = string
  value = component.storage_account.name
}
