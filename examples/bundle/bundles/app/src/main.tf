resource "terraform_data" "login" {
  for_each = toset(var.database.roles)
  input    = { role = each.key, host = var.database.auth.host, password = var.database.auth.password }
}

output "url" {
  value = "https://${var.md_metadata.name_prefix}.example.com"
}
