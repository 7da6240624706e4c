variable "cidr" {
  type = string
}

component "network" {
  source = "./bundles/network"
  inputs = { cidr = var.cidr }
}

component "database" {
  source = "./bundles/database"
  inputs = { network = component.network.network }
}

component "app" {
  source = "./bundles/app"
  inputs = { database = component.database.database }
}

output "url" {
  type  = string
  value = component.app.service.url
}
