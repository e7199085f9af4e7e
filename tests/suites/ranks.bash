# shellcheck shell=bash disable=SC2154 # The bed's job.bash sets $softib.
# Runs tests/wire/rank in the Soft-InfiniBand guest: ranks on host 0, which do
# what they are told, and a server on other hosts. They outlive a check.

rank_program=$SL_BUILD/tests/wire/rank

# servers_start HOST...
servers_start() {
	local host
	for host; do
		daemon_start "server$host" "$host" "$rank_program" serve \
			"$TMPDIR/server$host"
	done
	for host; do
		await test -s "$TMPDIR/server$host" || return
	done
}

# ranks_start RANK...: each replaces the one of that number.
ranks_start() {
	local rank
	for rank; do
		daemon_stop "rank$rank" KILL
		rm -f "$TMPDIR/rank$rank".*
		mkfifo "$TMPDIR/rank$rank".{in,out}
		# shellcheck disable=SC2016
		daemon_start "rank$rank" 0 sh -c 'exec "$0" obey <>"$1.in" 1<>"$1.out"' \
			"$rank_program" "$TMPDIR/rank$rank"
	done
	hear "$@"
}

# tell COMMAND RANK...: does not wait for them to do it.
tell() {
	local rank
	for rank in "${@:2}"; do
		echo "$1" 1<>"$TMPDIR/rank$rank.in"
	done
}

# hear RANK...: waits for each one's reply, and leaves the last in $reply.
# shellcheck disable=SC2034
hear() {
	local rank deadline=$((SECONDS + 120))
	for rank; do
		until read -r -t 1 reply <>"$TMPDIR/rank$rank.out"; do
			daemon_has_ended "rank$rank" || [ $SECONDS -ge $deadline ] || continue
			echo "rank $rank did not reply"
			cat "$softib/rank$rank.out"
			return 1
		done
	done
}

# order COMMAND RANK...
order() {
	tell "$@" && hear "${@:2}"
}

# send_to HOST...: prints the command that sends to those hosts' servers.
send_to() {
	echo send "${@/#/$TMPDIR/server}"
}

# send_has_sm_sl KINDS HOST RANK: what the rank sends there has OpenSM's SL.
send_has_sm_sl() {
	counts_clear
	order "$(send_to "$2")" "$3" && has_sm_sl "$1" 0 "$2"
}
