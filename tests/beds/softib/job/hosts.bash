# shellcheck shell=bash disable=SC2154 # job.bash sets the variables.
# The hosts: their addresses, interfaces and daemons. See also bin/on.

# address HOST, gid HOST, guid HOST, lid HOST
address() {
	echo "192.0.2.$(($1 + 1))"
}

gid() {
	echo "fe80::2:c9ff:fe00:$(($1 + 1))"
}

guid() {
	printf '0x0002c9fffe%06x\n' $(($1 + 1))
}

lid() {
	echo $(($(host_file "$1" "/sys/class/infiniband/sib$1/ports/1/lid")))
}

# host_file HOST PATH: prints a file as that host sees it.
host_file() {
	local root=
	[ "$1" -eq 0 ] || root=/proc/$(<"$softib/host$1.pid")/root
	echo "$(<"$root$2")"
}

port_is_active() {
	[[ $(host_file "$1" "/sys/class/infiniband/sib$1/ports/1/state") == *ACTIVE ]]
}

# has_carrier HOST INTERFACE: IPoIB has it once it has joined its group.
has_carrier() {
	[ "$(host_file "$1" "/sys/class/net/$2/carrier")" = 1 ]
}

# add_interface HOST P_KEY ADDRESS/LENGTH: an IPoIB interface on a partition of
# sm_start's. For the P_Key 0x8001, it is named ib0.8001. Add host 0's last,
# since each one starts there under that name.
add_interface() {
	local name=ib0.${2#0x}
	# ibacm knows only those that are made so.
	on "$1" sh -c "echo $2 >/sys/class/net/ib0/create_child" &&
		on 0 ip link set "$name" netns "$(<"$softib/host$1.pid")" &&
		on "$1" ip address add "$3" dev "$name" &&
		on "$1" ip link set "$name" up &&
		await has_carrier "$1" "$name"
}

# daemon_start NAME HOST COMMAND...: its output goes to $softib/NAME.out.
daemon_start() {
	(
		on "${@:2}" >"$softib/$1.out" 2>&1 </dev/null &
		echo $! >"$softib/$1.pid"
	)
}

# daemon_signal NAME SIGNAL
daemon_signal() {
	kill -"$2" "$(<"$softib/$1.pid")"
}

daemon_has_ended() {
	! daemon_signal "$1" 0 2>/dev/null
}

# daemon_stop NAME [SIGNAL]: does nothing if it is not running.
daemon_stop() {
	[ -e "$softib/$1.pid" ] || return 0
	daemon_signal "$1" "${2-TERM}" 2>/dev/null || true
	await daemon_has_ended "$1" && rm "$softib/$1.pid"
}
