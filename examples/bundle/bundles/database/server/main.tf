resource "random_pet" "server" {
  prefix  = var.md_metadata.name_prefix
  keepers = { network = var.network.id }
}

resource "random_password" "admin" {
  length  = 24
  special = false
}

output "host" {
  value = "${random_pet.server.id}.internal"
}

output "password" {
  value     = random_password.admin.result
  sensitive = true
}
