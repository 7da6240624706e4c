variable "stage" {
  type = string
}

variable "location" {
  type    = string
  default = "northeurope"
}

variable "replication" {
  type    = string
  default = "LRS"
}

variable "token" {
  type      = string
  ephemeral = true
}

variable "azure" {
  type = object({ tenant_id = string, subscription_id = string, client_id = string })
}
