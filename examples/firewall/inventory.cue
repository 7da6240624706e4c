import "net"

// A mistyped network fails here, before any rule is read.
networks: [string]: net.IPCIDR
networks: {
	office: "203.0.113.0/24"
	apps:   "10.0.16.0/20"
}

// A rule's number is 100 plus its position. Replace a rule that goes with "deleted", and append new ones.
nacl: bastion: {
	vpc_id: "${aws_vpc.main.id}"
	subnet_ids: ["${aws_subnet.bastion.id}"]

	ingress: [
		"allow from \(networks.office) to any port ssh",
		"deleted",
		"allow from \(networks.apps) to any port 1024:65535 proto tcp comment 'replies'",
		"allow from \(networks.office) proto icmp type 8 comment 'ping'",
	]

	egress: [
		"allow to \(networks.apps) port ssh",
		"allow to \(networks.office) port 1024:65535 proto tcp comment 'replies'",
		"allow to \(networks.office) proto icmp type 0 comment 'ping replies'",
	]
}
