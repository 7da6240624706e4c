resource "random_pet" "network" {
  prefix  = "net"
  keepers = { cidr = var.cidr }
}

output "id" {
  value = random_pet.network.id
}
