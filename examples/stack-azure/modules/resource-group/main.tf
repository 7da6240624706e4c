terraform {
  required_providers {
    azurerm = { source = "hashicorp/azurerm" }
  }
}

variable "name" {
  type = string
}

variable "location" {
  type = string
}

resource "azurerm_resource_group" "main" {
  name     = var.name
  location = var.location
}

output "group" {
  value = { name = azurerm_resource_group.main.name, location = azurerm_resource_group.main.location }
}
