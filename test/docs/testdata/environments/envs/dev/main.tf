terraform {
  backend "s3" {
    bucket         = "acme-state"
    key            = "dev/app.tfstate"
    region         = "us-east-1"
    use_lockfile   = true
    use_path_style = true
  }
}

module "app" {
  source   = "../../modules/app"
  name     = "dev"
  replicas = 1
}
