# shellcheck shell=bash
# Runs tests/wire/talk between two hosts of the Soft-InfiniBand guest. A pair of
# hosts has one conversation at a time.

# talk_start TYPE ASKER ANSWERER: $asker_address and $answerer_address replace
# the hosts' usual ones.
talk_start() {
	local folder=$TMPDIR/talk$2$3 program=$SL_BUILD/tests/wire/talk
	rm -rf "$folder"
	mkdir "$folder"
	on "$3" env ${answerer_address:+"SL_ADDRESS=$answerer_address"} \
		"$program" "$1" answer "$folder" >"$folder/answer.out" 2>&1 &
	echo $! >"$folder/answer.pid"
	on "$2" env ${asker_address:+"SL_ADDRESS=$asker_address"} \
		"$program" "$1" ask "$folder" >"$folder/ask.out" 2>&1 &
	echo $! >"$folder/ask.pid"
	trap talk_abandon EXIT
}

# Ends with a check, and shows what its programs have printed.
talk_abandon() {
	jobs -rp | xargs -r kill -KILL || true
	tail -n 20 "$TMPDIR"/talk*/*.out
	rm -r "$TMPDIR"/talk*
}

# talk_wait ASKER ANSWERER ask|answer: gives that end's exit status.
talk_wait() {
	wait "$(<"$TMPDIR/talk$1$2/$3.pid")"
}

# talk_end ASKER ANSWERER: neither end may have failed.
talk_end() {
	: >"$TMPDIR/talk$1$2/stop"
	talk_wait "$1" "$2" ask && talk_wait "$1" "$2" answer
}

# talk TYPE ASKER ANSWERER: a short conversation, alone in the switch's counts.
talk() {
	counts_clear
	talk_start "$@"
	talk_end "$2" "$3"
}

# talk_fails PATTERN ASKER ANSWERER: the asker must fail, and print the pattern.
talk_fails() {
	if talk_wait "$2" "$3" ask; then
		echo "the asker should have failed"
		return 1
	fi
	tr -s '\n ' ' ' <"$TMPDIR/talk$2$3/ask.out" | grep -Eq -- "$1"
}

# has_sm_sls KINDS HOST HOST: in both directions.
has_sm_sls() {
	has_sm_sl "$1" "$2" "$3" && has_sm_sl "$1" "$3" "$2"
}

# has_sent COUNT KINDS FROM TO: at least so many packets.
has_sent() {
	[ "$(packets "${@:2}")" -ge "$1" ]
}
