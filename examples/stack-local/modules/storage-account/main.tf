terraform {
  required_providers {
    random = { source = "hashicorp/random" }
  }
}

variable "group" {
  type = object({ id = string, name = string, location = string })
}

variable "replication" {
  type = string
}

resource "random_id" "suffix" {
  byte_length = 6
}

resource "terraform_data" "account" {
  triggers_replace = var.group.id
  input            = { name = "st${random_id.suffix.hex}", location = var.group.location, replication = var.replication }
}

output "name" {
  value = terraform_data.account.output.name
}
