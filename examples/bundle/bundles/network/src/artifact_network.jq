{ id: .outputs.id, cidr: .params.cidr }
