#!/bin/bash
# The options that fi_msg_bw shares with fabtests' program, over libfabric's tcp
# provider.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/msg_bw_tcp.bash
. "$SL_SOURCE/tests/suites/msg_bw_tcp.bash"

short=(-S 8 -I 5)

# The client is never told the port of the server's endpoint.
# runs_out_of_band FLAG OPTION...
runs_out_of_band() {
	local options=(-S "8,70001" -I 70 -v "${@:2}")
	start_server "$1=0" "${options[@]}"
	fi_msg_bw "$1=$port" "${options[@]}" --json $address |
		holds '.results | length == 4'
	server_ends_with 0
}

sync_at_one_end_is_named() {
	start_server -E=0
	fails_with "differ in -b" fi_msg_bw -b="$port" $address
	server_ends_with 1 "differ in -b"
}

socket_failures_are_named() {
	start_server -E=0 --timeout 1
	server_ends_with 1 "timed out .* a client with -b or -E"
	fails_with "cannot connect to $address port $port: .*refused" \
		fi_msg_bw -E="$port" $address
	start_server -E=0
	fails_with "cannot listen on $address port $port: .*in use" \
		fi_msg_bw -s $address -E="$port"
}

yaml_has_the_layout_of_fabtests() {
	local number='[0-9]+\.[0-9]{6}' line
	line="^- \{ xfer_size: 1024, iterations: 5, total: 5120, time: $number, "
	line+="MB/sec: $number, usec/xfer: $number, Mxfers/sec: $number, "
	line+='read_count: (1|64) \}$'
	loopback -m -S 1k -I 5 | tee "$work/yaml"
	head -n 2 "$work/yaml" |
		diff - <(printf '%s\n' --- "fi_msg_bw --loopback -s $address -m -S 1k -I 5 :")
	[ "$(tail -n +3 "$work/yaml" | grep -Ec "$line")" -eq 2 ]
}

fabric_is_chosen_by_name() {
	local fabric
	fabric=$(fi_info -t FI_EP_MSG -a FI_SOCKADDR_IN |
		awk '/fabric: 127\./ && !seen++ { print $2 }')
	loopback -f "$fabric" "${short[@]}"
	fails_with "fabric nonesuch" loopback -f nonesuch
}

address_format_reaches_the_provider() {
	loopback -F FI_SOCKADDR_IN "${short[@]}"
	fails_with "as FI_SOCKADDR_IB" loopback -F fi_sockaddr_ib
}

# sleeps_by METHOD: also with messages that need progress to leave.
sleeps_by() {
	gives ".completion == \"$1\" and (.results | length == 4)" \
		-c "$1" -S 8,1m -I 20 -W 8 -v
}

process_is_pinned() {
	local cpu
	cpu=$(sed -En 's/^Cpus_allowed_list:.*[^0-9]([0-9]+)$/\1/p' /proc/self/status)
	start_server --pin-core "$cpu-$cpu,$cpu"
	grep -Ex "Cpus_allowed_list:\s+$cpu" "/proc/$server/status"
	fails_with "pin-core: cannot run" fi_msg_bw --pin-core 1023
}

# An option with a value that does not matter is named without it.
others_are_refused_by_name() {
	local option words
	for option in "-e rdm" "-e dgram" "-t counter" "-c yield" \
		"-F fi_addr_str" -H -K -k -Q -R -r; do
		read -ra words <<<"$option"
		refuses "fabtests' $option is not supported: " "${words[@]}"
	done
	for option in -a -C -D -i -M -O -o; do
		refuses "fabtests' $option is not supported: " $option 1
	done
}

refuses_conflicts() {
	refuses "--loopback" --loopback -b
	refuses "-P" -E -P 5000 $address
	refuses "-m and --json" -m --json
}

refuses_keywords() {
	refuses '-c: "poll" is not spin, sread or fd' -c poll
	refuses '-e: "rc" is not msg' -e rc
	refuses '-t: "cq" is not queue' -t cq
	refuses '-F: "ip" is not fi_sockaddr, ' -F ip
}

refuses_socket_ports() {
	refuses '-b: "65536"' -b=65536
	refuses '-E: ""' -E=
	refuses '-E: "1k"' --oob=1k
}

check "-e msg, -t queue and -l are taken, and -S l: is a list" gives \
	'[.results[].size] == [1, 1, 5000]' \
	-e msg -t queue -l -S l:1,1,5000 -I 5 -v --read-count 1
check "--use-fi-more is --more, and --p and --i keep their meaning" gives \
	'.more and .results[0].iterations == 7' --use-fi-more --p "$FI_PROVIDER" --i 7 -S 1
check "-E tells the client the server's address" runs_out_of_band -E
check "-b does so too, and meets before each result" runs_out_of_band -b
check "-b meets after answers as long as the messages" \
	runs_out_of_band -b --latency --read-count 1,2
check "both ends name a -b that only one has" sync_at_one_end_is_named
check "a socket that cannot listen or connect is named" socket_failures_are_named
check "-m has the layout of fabtests" yaml_has_the_layout_of_fabtests
check "-f chooses the fabric" fabric_is_chosen_by_name
check "-F reaches the provider" address_format_reaches_the_provider
check "-j injects up to its size, and sends what is larger" gives \
	'.inject == 64 and [.results[].completions_per_read] == [null, null, 1]' \
	-j 64 -S 1,64,65 -I 200 -v --more --read-count 1
check "-j names a size that the provider cannot inject" \
	fails_with "cannot inject 1048576 bytes" loopback -j 1m
for method in sread fd; do
	check "-c $method carries verified messages" sleeps_by $method
done
check "a sleeping client notices a killed server" \
	notices_signal server KILL "peer|connection" -c fd
check "--pin-core pins the process" process_is_pinned
check "fabtests' other options are refused by name" others_are_refused_by_name
check "options that conflict are refused" refuses_conflicts
check "bad keywords are refused with the good ones" refuses_keywords
check "bad ports for the socket are refused" refuses_socket_ports
check "bad lists of sizes are refused" refuses_values -S l: l:8, l:l:8
check "bad inject sizes are refused" refuses_values -j 2g
check "bad CPU lists are refused" refuses_values --pin-core 1024 3-2 0, 1-
