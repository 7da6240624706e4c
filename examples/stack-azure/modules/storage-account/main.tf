terraform {
  required_providers {
    azurerm = { source = "hashicorp/azurerm" }
    random  = { source = "hashicorp/random" }
  }
}

variable "group" {
  type = object({ name = string, location = string })
}

variable "replication" {
  type = string
}

# Account names are global.
resource "random_id" "suffix" {
  byte_length = 6
}

resource "azurerm_storage_account" "main" {
  name                            = "st${random_id.suffix.hex}"
  resource_group_name             = var.group.name
  location                        = var.group.location
  account_tier                    = "Standard"
  account_replication_type        = var.replication
  min_tls_version                 = "TLS1_2"
  allow_nested_items_to_be_public = false
}

output "name" {
  value = azurerm_storage_account.main.name
}
