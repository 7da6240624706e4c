terraform {
  required_providers {
    random = { source = "hashicorp/random" }
  }
}

variable "replicas" {
  type    = number
  default = 2
}

resource "random_pet" "database" {}

resource "terraform_data" "web" {
  input = {
    database = random_pet.database.id
    replicas = var.replicas
  }
}

output "database" {
  value = random_pet.database.id
}
