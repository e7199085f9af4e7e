#!/bin/bash
# fi_msg_bw itself: options, modes, output and failures. These need no RDMA
# device, so they run on the host, over libfabric's tcp provider.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/msg_bw_tcp.bash
. "$SL_SOURCE/tests/suites/msg_bw_tcp.bash"

refuses_conflicts() {
	refuses "--loopback" --loopback $address
	refuses "-P" -P 5000
	refuses "-W" --latency -W 2
	refuses "--more" --latency --more
	refuses "one server" $address $address
	refuses "--bogus" --bogus
}

table_has_a_row_for_each_result() {
	loopback -S 8,1k -I 128 | tee "$work/table"
	[ "$(awk 'NR > 2 && NF == 8 { print $1, $2, $3 }' "$work/table" | xargs)" \
		= "8 1 128 8 64 128 1024 1 128 1024 64 128" ]
}

json_has_a_line_for_each_result() {
	local line='^    \{"size": 8, "read_count": [0-9]+, "iterations": 2, '
	line+='"seconds": [0-9]+\.[0-9]{9}, "messages_per_second": [0-9]+\.[0-9]{3}, '
	line+='"bytes_per_second": [0-9]+\.[0-9]{3}, "usec_per_message": [0-9]+\.[0-9]{4}, '
	line+='"completions_per_read": [0-9]\.[0-9]{3}, '
	line+='"nsec_per_completion": [0-9]+\.[0-9]{2}\},?$'
	loopback -S 8 -I 2 --json | tee "$work/json"
	[ "$(grep -Ec "$line" "$work/json")" -eq 2 ]
	grep -Fx '  "window": 64,' "$work/json"
}

two_processes_report() {
	local options=(-S 100 -I 100 -W 16 -v --json)
	start_server "${options[@]}" --more --threading safe
	fi_msg_bw -s $address -P "$port" "${options[@]}" $address |
		holds '.role == "client" and (.more | not)'
	server_ends_with 0
	holds '.role == "server" and .more and .threading == "safe" and
		[.results[].nsec_per_completion] == [null, null]' <"$work/server.out"
}

# mismatch_is_named FLAG [VALUE]: the client alone has that option.
mismatch_is_named() {
	start_server
	fails_with "differ in $1" fi_msg_bw -P "$port" "$@" $address
	server_ends_with 1 "differ in $1"
}

mismatches_are_named() {
	mismatch_is_named -S 8
	mismatch_is_named -I 5
	mismatch_is_named -w 5
	mismatch_is_named -W 5
	mismatch_is_named -v
	mismatch_is_named --latency
	mismatch_is_named --read-count 64,1
}

client_without_server_fails() {
	start_server --timeout 1
	server_ends_with 1 "timed out .* a client"
	fails_with "refused" fi_msg_bw -P "$port" $address
}

corrupted() {
	LD_PRELOAD=$SL_BUILD/fabtests/.libs/corrupt.so loopback -I 8 "$@"
}

verify_finds_one_flipped_bit() {
	corrupted -S 64k
	fails_with "corrupt: byte 65535 of 65536" corrupted -S 64k -v
}

verify_checks_the_answers() {
	local options=(-S 64k -I 8 --latency -v)
	LD_PRELOAD=$SL_BUILD/fabtests/.libs/corrupt.so start_server "${options[@]}"
	fails_with "corrupt: byte 65535" fi_msg_bw -P "$port" "${options[@]}" $address
	server_ends_with 1 peer
}

full_output_fails() {
	loopback -S 8 -I 1 >/dev/full
}

check "the table has a row for each size and read count" \
	table_has_a_row_for_each_result
check "JSON has the documented fields" gives '
	keys == ["completion", "domain", "inject", "libfabric", "more", "provider",
		"results", "role", "test", "threading", "verify", "warmup", "window"] and
	(.results[0] | keys) == ["bytes_per_second", "completions_per_read",
		"iterations", "messages_per_second", "nsec_per_completion",
		"read_count", "seconds", "size", "usec_per_message"]' -S 8 -I 64
check "JSON has a line for each result, with fixed decimals" \
	json_has_a_line_for_each_result
check "the rates follow from the count and the time" gives '
	def near(a; b): (a / b - 1 | fabs) < 0.01;
	.results[0] | near(.messages_per_second * .seconds; 500) and
		near(.bytes_per_second * .seconds; 500 * 1024) and
		near(.usec_per_message * 500; .seconds * 1e6)' -S 1k -I 500
check "latency is half the round trip" gives '.test == "latency" and
	.window == 1 and (.results | length == 1) and (.results[0] |
		(.usec_per_message * 200 / .seconds / 1e6 - 1 | fabs) < 0.01)' \
	--latency -S 8 -I 100 -v
check "a read returns as many completions as --read-count asks for" gives \
	'[.results[].completions_per_read] == [1, 4, 32, 32]' \
	-S 8 -I 320 -W 32 --read-count 1,4,32,100
check "a last, shorter window verifies, with FI_MORE too" gives \
	'[.results[].iterations] == [23, 23, 23, 23, 23, 23]' \
	-S 0,1,70001 -I 23 -w 3 -W 7 -v --more
check "-S takes a range" gives '[.results[].size] == [4, 9, 14]' \
	-S r:4,5,15 -I 1 -w 0 -W 1
check "-S all is the powers of two up to 8m" gives \
	'[.results[].size] == [range(24) | pow(2; .)]' -S all -I 1 -w 0 -W 1
check "a client and a server each report their own end" two_processes_report
check "-v finds one flipped bit" verify_finds_one_flipped_bit
check "-v checks the answers of a latency test" verify_checks_the_answers
check "both ends name an option that differs" mismatches_are_named
check "a client without a server, and the reverse, fail" \
	client_without_server_fails
check "a client notices a killed server" \
	notices_signal server KILL "peer|connection"
check "a server notices a killed client" \
	notices_signal client KILL "peer|connection"
check "a client gives up on a frozen server" \
	notices_signal server STOP "timed out after 10 s" --timeout 10
check "an unknown provider is named" fails_with "provider nonesuch" \
	loopback -p nonesuch
check "an unknown domain is named" fails_with "domain nonesuch" \
	loopback -d nonesuch
check "results that cannot be written are a failure" \
	fails_with "could not write" full_output_fails
check "bad sizes are refused" refuses_values -S 2g 8, ,8 8,,9 1x 1kk \
	r:1,2 r:1,0,9 r:9,1,1 r:0,1,1024
check "bad iterations are refused" refuses_values -I 0 1.5 2g
check "bad warm-ups are refused" refuses_values -w 2g
check "bad windows are refused" refuses_values -W 0 65537
check "bad read counts are refused" refuses_values --read-count 0 1,0 65537
check "bad source ports are refused" refuses_values -B 65536 1k
check "bad server ports are refused" refuses_values -P 0 65536
check "bad timeouts are refused" refuses_values --timeout 1s 86401
check "bad threading levels are refused" refuses_values --threading fid
check "options that conflict are refused" refuses_conflicts
