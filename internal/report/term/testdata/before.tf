resource "terraform_data" "retired" {}
resource "terraform_data" "handed_over" {}
resource "terraform_data" "old_name" {}

resource "random_integer" "port" {
  min     = 8080
  max     = 8080
  keepers = { image = "v1", zone = "a" }
}

resource "terraform_data" "app" {
  input = {
    size     = "small"
    region   = "north"
    password = sensitive("first-password")
    zones    = ["a", "b", "c", "d", "e", "f"]
    rules = [
      { name = "ssh", port = 22, from = "0.0.0.0/0" },
      { name = "web", port = 80, from = "0.0.0.0/0" },
      { name = "dns", port = 53, from = "10.0.0.0/8" },
    ]
    policy = jsonencode({ Version = "2012-10-17", Statement = [{ Sid = "Read", Effect = "Allow", Action = ["s3:GetObject"] }] })
    script = "#!/bin/sh\nset -e\ncd /srv\numask 077\nfetch app-1.0\nunpack\nstart\n"
  }
}

output "size" { value = "small" }
output "retired" { value = true }
