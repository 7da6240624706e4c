resource "terraform_data" "cache" {
  input = { size = "small" }
}
