deployment "dev" {
  inputs = { cidr = "10.0.0.0/16" }
}
