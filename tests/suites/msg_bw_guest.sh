#!/bin/bash
# Whole programs on the installed plug-in, in the guest: Debian's fi_pingpong,
# which knows nothing of ofi_sl, and fi_msg_bw.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
enter_guest
address=$SL_ADDRESS
# shellcheck source=tests/suites/msg_bw.bash
. "$SL_SOURCE/tests/suites/msg_bw.bash"

ours="verbs;ofi_sl"
export FI_PROVIDER=$ours FI_OFI_SL_STATS=1
as_user=()

# carried_by PROVIDER FILE: the statistics on a program's standard error show
# that ofi_sl sent and received its traffic, or for verbs that it did not.
carried_by() {
	cat "$2"
	if [ "$1" = "$ours" ]; then
		grep -Eq '^ofi_sl stats:.* tx_requests=[1-9]' "$2"
		grep -Eq '^ofi_sl stats:.* rx_requests=[1-9]' "$2"
	elif grep -q '^ofi_sl stats:' "$2"; then
		return 1
	fi
}

# pingpong SERVER-PROVIDER CLIENT-PROVIDER PORT [ENDPOINT-TYPE]
pingpong() {
	local run=(timeout 60 "${as_user[@]}" fi_pingpong -c -I 20 -S 1000)
	run+=(-e "${4:-msg}")
	local tries=600
	FI_PROVIDER=$1 spawn "${run[@]}" -B "$3" 2>"$work/server.err"
	server=$!
	# It meets its peer over TCP first, and does not say when it listens.
	until [ -n "$(ss -Hltn "sport = $3")" ]; do
		[ $((--tries)) -gt 0 ]
		sleep 0.1
	done
	FI_PROVIDER=$2 "${run[@]}" -P "$3" "$address" 2>"$work/client.err" ||
		{ cat "$work/client.err" && false; }
	server_ends_with 0
	carried_by "$1" "$work/server.err"
	carried_by "$2" "$work/client.err"
}

# stream SERVER-PROVIDER CLIENT-PROVIDER OPTION...
stream() {
	local options=(-v -S "0,8,1000,70001" -I 70 -W 32 "${@:3}")
	FI_PROVIDER=$1 start_server "${options[@]}"
	FI_PROVIDER=$2 fi_msg_bw -P "$port" "${options[@]}" "$address" \
		2>"$work/client.err" || { cat "$work/client.err" && false; }
	server_ends_with 0
	carried_by "$1" "$work/server.err"
	carried_by "$2" "$work/client.err"
}

# loopback FILTER OPTION...
loopback() {
	"${as_user[@]}" fi_msg_bw --loopback -v --json "${@:2}" 2>"$work/err" |
		holds ".provider == \"$ours\" and .domain == \"rxe0\" and $1" ||
		{ cat "$work/err" && false; }
	carried_by "$ours" "$work/err"
}

# The build may be in a folder that only its owner can enter.
unprivileged() {
	local copy=$TMPDIR/prefix
	[ -d "$copy" ] || cp -r "$SL_PREFIX" "$copy"
	chmod -R a+rX "$copy"
	cd "$copy"
	PATH=$copy/bin:$PATH
	FI_PROVIDER_PATH=$copy/lib/libfabric
	as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
	"$@"
}

# The client's 640 sends and the server's 10 answers.
more_rings_one_doorbell_a_window() {
	loopback .more -S 8 -I 640 -w 0 --read-count 64 --more
	grep -E ' tx_requests=640\b' "$work/err" | grep -E ' tx_doorbells=10\b'
}

demo_compares_the_providers() {
	FI_OFI_SL_STATS=0 "$SL_SOURCE/scripts/demo-speed" -S 8 -I 64 -w 0 |
		tee "$work/demo"
	grep -q '^Bed: Soft-RoCE' "$work/demo"
	[ "$(grep -Ec '^ +8 +(1|64)( \|( +[0-9.]+){3}x){2}$' "$work/demo")" = 2 ]
}

check "fi_pingpong runs on ofi_sl" pingpong "$ours" "$ours" 47001
check "fi_pingpong runs against a stock server" pingpong verbs "$ours" 47002
check "fi_pingpong runs against a stock client" pingpong "$ours" verbs 47003
check "fi_pingpong runs unprivileged" \
	unprivileged pingpong "$ours" "$ours" 47004
check "fi_pingpong runs over datagrams" pingpong "$ours" "$ours" 47005 dgram
check "fi_pingpong sends datagrams to a stock server" \
	pingpong verbs "$ours" 47006 dgram
check "fi_pingpong answers a stock client's datagrams" \
	pingpong "$ours" verbs 47007 dgram
check "fi_pingpong runs over RDM" pingpong "$ours" "$ours" 47008 rdm
check "fi_msg_bw -v runs on ofi_sl" stream "$ours" "$ours"
check "fi_msg_bw -v runs against a stock server" stream verbs "$ours" --more
check "fi_msg_bw -v runs against a stock client" stream "$ours" verbs --more
check "fi_msg_bw -v runs unprivileged" \
	unprivileged loopback '(.results | length == 4)' -S 8,4k -I 100
check "fi_msg_bw measures latency" loopback '.test == "latency"' \
	--latency -S 8,4k -I 50 --threading safe
check "fi_msg_bw takes a window deeper than the default queues" \
	loopback '.window == 1000' -S 8 -I 2000 -W 1000 --threading completion
check "fi_msg_bw --more rings one doorbell a window" \
	more_rings_one_doorbell_a_window
check "fi_msg_bw notices a killed server" \
	notices_signal server KILL "peer closed|with the peer failed|to the peer"
check "the speed demo compares the two providers" demo_compares_the_providers
