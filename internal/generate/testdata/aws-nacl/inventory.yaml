groups:
  web:
    vpc_id: vpc-0123456789abcdef0
    tags: {Name: web}
    ingress:
      - deny from 192.0.2.7
      - deleted
      - allow https
      - allow from 2001:db8::/32 proto icmp type 128
      - allow from 10.0.0.0/8 proto udp
    egress:
      - allow to 10.0.0.0/8 proto gre
