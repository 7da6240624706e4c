variable "name" {
  type = string
}

variable "replicas" {
  type = number
}

resource "terraform_data" "web" {
  count = var.replicas
  input = "web-${var.name}-${count.index}"
}

output "servers" {
  value = terraform_data.web[*].output
}
