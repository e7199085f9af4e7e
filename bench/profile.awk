# Turns an uncompressed callgrind profile into result lines: the instructions for
# one unit, and each layer's share. A call into the C library, for a lock or a
# copy, is charged to the layer that made it.

function layer(object) {
	if (object ~ /\/libverbs_sl-fi/)
		return "ofi_sl"
	if (object ~ /\/(libfabric|libuc[pst])/)
		return "library"
	if (object ~ /\/(lib[a-z0-9]*-rdmav|libibverbs|librdmacm)/)
		return "driver"
	return object ~ /\/measure$/ ? "program" : ""
}

/^desc: Trigger: Client Request: / { label = $5 " " $6 " " $7; units = $8 }
/^totals: / { total = $2 }
/^ob=/ { caller = callee = layer($0) }
/^cob=/ { callee = layer($0) }
/^calls=/ { is_call = 1 }
/^[0-9]/ {
	if (caller && (!is_call || !callee))
		share[caller] += $2
	if (is_call)
		callee = caller
	is_call = 0
}
END {
	printf "%s instructions %.4f\n", label, total / units
	for (name in share)
		printf "%s in-%s %.4f\n", label, name, share[name] / units
}
