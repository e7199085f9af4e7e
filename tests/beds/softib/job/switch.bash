# shellcheck shell=bash
# The switch: its cables and its counts.

# cable_pull HOST: the port is down at once.
cable_pull() {
	echo "pull $1" >/proc/softib
}

# cable_plug HOST: waits until OpenSM has made the port active, and IPoIB works.
cable_plug() {
	echo "plug $1" >/proc/softib && await port_is_active "$1" &&
		await has_carrier "$1" ib0
}

# cable_damage HOST: the switch counts 100 symbol errors on it.
cable_damage() {
	echo "damage $1" >/proc/softib
}

# sa_delay MILLISECONDS: each path query takes that long to reach the SA.
sa_delay() {
	echo "delay $1" >/proc/softib
}

counts_clear() {
	echo clear >/proc/softib
}

# counts KINDS [FROM [TO]]: prints "KIND FROM TO SL P_KEY PACKETS" for what the
# hosts have sent since counts_clear. Each argument is a regular expression. The
# kinds are rc, rc-ack, ud, ipoib, cm and path-query.
counts() {
	awk -v want="^($1) (${2:-[^ ]+}) (${3:-[^ ]+}) " '$0 ~ want' /proc/softib
}

# packets KINDS [FROM [TO]]: how many there were.
packets() {
	counts "$@" | awk '{ sum += $6 } END { print sum + 0 }'
}

# wire_sls KINDS FROM TO: the SLs that they had, such as "3" or "0,3".
wire_sls() {
	counts "$@" | cut -d' ' -f4 | sort -nu | paste -sd,
}

# has_sm_sl KINDS FROM TO: they have crossed the switch in that direction, and
# all on the SL that OpenSM gives it.
has_sm_sl() {
	local seen wanted
	seen=$(wire_sls "$@") wanted=$(sm_sl "$2" "$3")
	echo "$1 from h$2 to h$3: SL ${seen:-none} on the wire, $wanted from OpenSM"
	[ "$seen" = "$wanted" ]
}

# sa_queries [HOST]: the path queries that were sent, the kernel's included.
sa_queries() {
	packets path-query "${1-}"
}
