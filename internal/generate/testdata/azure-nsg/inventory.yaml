groups:
  web:
    resource_group_name: shop
    location: northeurope
    ingress:
      - deny from 192.0.2.7
      - deleted
      - allow https comment 'the "shop" ${site}'
      - allow from 2001:db8::/32 to 2001:db8::1 port 8000:8080 proto udp
    egress:
      - allow to 10.0.0.0/8 proto icmp
  db:
    name: nsg-${terraform.workspace}-db
    resource_group_name: shop
    location: ${azurerm_network_security_group.web.location}
    unmatched: cloud
    ingress:
      - allow from 10.0.0.0/8 proto esp
