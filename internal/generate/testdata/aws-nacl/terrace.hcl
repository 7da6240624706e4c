generate "rules" {
  inventory = "inventory.yaml"
  firewall  = "groups"
  builtin   = "aws-nacl"
  output    = "rules.tf"
}
