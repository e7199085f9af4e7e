# shellcheck shell=bash
# What the fi_msg_bw suites share. They set $address, where servers listen.
: "${address:?}"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# await_text PATTERN FILE
await_text() {
	local tries=600
	until grep -Eq -- "$1" "$2"; do
		if [ $((--tries)) -eq 0 ]; then
			echo "\"$1\" never appeared in:" && cat "$2"
			return 1
		fi
		sleep 0.1
	done
}

# Runs a command in the background, to be ended with the check at the latest.
# Its process is $!.
spawn() {
	"$@" &
	trap '{ jobs -rp && jobs -sp; } | xargs -r kill -KILL' EXIT
}

# start_server OPTION...: sets $server, the process, and $port.
# shellcheck disable=SC2034
start_server() {
	: >"$work/server.err"
	spawn fi_msg_bw -s "$address" -B 0 "$@" \
		>"$work/server.out" 2>"$work/server.err"
	server=$!
	await_text 'listening on .* port' "$work/server.err"
	port=$(sed -n 's/.*listening on .* port //p' "$work/server.err")
}

# server_ends_with STATUS [PATTERN]: the pattern is for its standard error.
server_ends_with() {
	local status=0
	wait "$server" || status=$?
	cat "$work/server.err"
	[ $status -eq "$1" ]
	[ $# -eq 1 ] || grep -Eq -- "$2" "$work/server.err"
}

# holds FILTER: the JSON on standard input makes jq's filter true.
holds() {
	local json
	json=$(cat)
	echo "$json"
	[ "$(jq "$1" <<<"$json")" = true ]
}

# notices_signal VICTIM SIGNAL PATTERN OPTION...: once traffic flows, signals
# the "server" or the "client". The other must fail, and print the pattern.
# The options are the client's alone.
notices_signal() {
	local victim=$1 signal=$2 pattern=$3 survivor=server status=0
	local options=(-S 8 -I 1000000000)
	local -A process
	[ "$victim" = client ] || survivor=client

	start_server "${options[@]}"
	process[server]=$server
	: >"$work/client.out"
	spawn fi_msg_bw -P "$port" "${options[@]}" "${@:4}" "$address" \
		>"$work/client.out" 2>"$work/client.err"
	process[client]=$!
	await_text bytes "$work/server.out"
	await_text bytes "$work/client.out"

	kill "-$signal" "${process[$victim]}"
	wait "${process[$survivor]}" || status=$?
	[ "$signal" != STOP ] || kill -KILL "${process[$victim]}"
	cat "$work/$survivor.err"
	[ $status -eq 1 ]
	grep -Eq -- "$pattern" "$work/$survivor.err"
}
