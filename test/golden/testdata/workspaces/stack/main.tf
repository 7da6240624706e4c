variable "size" { default = "1" }
variable "password" { sensitive = true }

resource "terraform_data" "db" {
  triggers_replace = var.size
}
resource "terraform_data" "app" {
  input = { size = var.size, exact = 9007199254740993, text = "é" }
}
output "app" {
  value = terraform_data.app.output
}
output "password" {
  value     = var.password
  sensitive = true
}
