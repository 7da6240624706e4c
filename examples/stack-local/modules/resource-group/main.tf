variable "name" {
  type = string
}

variable "location" {
  type = string
}

# A cloud's provider would sign in with it.
variable "token" {
  type      = string
  ephemeral = true

  validation {
    condition     = length(split(".", var.token)) == 3
    error_message = "The token must be a JWT."
  }
}

resource "terraform_data" "group" {
  triggers_replace = [var.name, var.location]
}

output "group" {
  value = { id = terraform_data.group.id, name = var.name, location = var.location }
}
