generate "nacl" {
  inventory = "inventory.cue"
  firewall  = "nacl"
  builtin   = "aws-nacl"
  output    = "nacl.tf"
}
