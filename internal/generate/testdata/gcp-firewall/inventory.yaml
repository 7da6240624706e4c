groups:
  web:
    network: default
    ingress:
      - deny from 192.0.2.7
      - deleted
      - allow https comment 'the "shop" ${site}'
      - allow from 2001:db8::/32 to 2001:db8::1 port 8000:8080 proto udp
    egress:
      - allow from 10.1.0.0/16 to 10.0.0.0/8 proto tcp
  all:
    name: ${terraform.workspace}
    network: default
    project: shop-project
    target_tags: []
    unmatched: cloud
    egress:
      - deny to ::/0 proto icmp
