generate "rules" {
  inventory = "inventory.yaml"
  firewall  = "groups"
  builtin   = "gcp-firewall"
  output    = "rules.tf"
}
