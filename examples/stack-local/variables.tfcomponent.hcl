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
