resource "terraform_data" "role" {
  for_each = toset(var.roles)
  input    = each.key
}
