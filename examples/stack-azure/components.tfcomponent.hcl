component "resource_group" {
  source    = "./modules/resource-group"
  inputs    = { name = "rg-storage-${var.stage}", location = var.location }
  providers = { azurerm = provider.azurerm.main }
}

component "storage_account" {
  source    = "./modules/storage-account"
  inputs    = { group = component.resource_group.group, replication = var.replication }
  providers = { azurerm = provider.azurerm.main, random = provider.random.main }
}

output "storage_account" {
  type  = string
  value = component.storage_account.name
}
