name = "shop"
checkov {
  enable = false
}
approval {
  timeout = "36500d"
}
policy {}
