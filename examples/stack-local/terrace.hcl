name = "storage"

identity {
  issuer       = "https://id.example.com"
  organization = "acme"
  project      = "web"
}

deployment "staging" {
  after = ["development"]
}

deployment "production" {
  after = ["staging"]
}
