removed {
  from = terraform_data.handed_over
  lifecycle { destroy = false }
}

moved {
  from = terraform_data.old_name
  to   = terraform_data.new_name
}
resource "terraform_data" "new_name" {}

import {
  to = random_integer.adopted
  id = "5,1,9"
}
resource "random_integer" "adopted" {
  min = 1
  max = 9
}

resource "random_integer" "port" {
  min     = 8080
  max     = 8080
  keepers = { image = "v2", zone = "a" }
}

resource "random_pet" "name" {
  keepers = { port = random_integer.port.result }
}

resource "terraform_data" "app" {
  input = {
    size     = "large"
    region   = "north"
    password = sensitive("second-password")
    zones    = ["a", "b", "c", "x", "d", "e", "f"]
    rules = [
      { name = "web", port = 443, from = "0.0.0.0/0" },
      { name = "dns", port = 53, from = "10.0.0.0/8" },
    ]
    policy = jsonencode({ Version = "2012-10-17", Statement = [{ Sid = "Read", Effect = "Allow", Action = ["s3:GetObject", "s3:ListBucket"] }] })
    script = "#!/bin/sh\nset -e\ncd /srv\numask 077\nfetch app-2.0\nunpack\nstart\n"
  }
}

output "size" { value = "large" }
output "name" { value = random_pet.name.id }
