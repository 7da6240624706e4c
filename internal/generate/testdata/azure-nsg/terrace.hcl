generate "rules" {
  inventory = "inventory.yaml"
  firewall  = "groups"
  builtin   = "azure-nsg"
  output    = "rules.tf"
}
