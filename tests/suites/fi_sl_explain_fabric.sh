#!/bin/bash
# Tests "fi_sl explain" against OpenSM on ibsim, with faults in the fabric.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/fi_sl_explain.bash
. "$SL_SOURCE/tests/suites/fi_sl_explain.bash"

follows_the_tables() {
	explain 0
	holds '.verdict == "clean" and .unseen == [] and
		[.routes[].state] == ["arrives", "arrives"]'
	diff <(trace H1 H35 && trace H35 H1) <(jq -r \
		'.routes[].hops[] | .from, .to | "\(.node) \(.port)"' <<<"$out")
}

shows_sls_and_vls() {
	local node in port vl
	explain 0
	holds '[.routes[].hops[].sl] | unique == [3]'
	while read -r node in port vl; do
		# The row of the input port has the VL of each SL.
		on_h1 smpquery -G sl2vl "$node" "$port" |
			grep -E "in +$in, out +$port: (\| *[0-9]+){3}\| *$vl\|"
	done < <(jq -r '.routes[].hops | range(1; length) as $i |
		"\(.[$i].from.guid) \(.[$i - 1].to.port) \(.[$i].from.port) \(.[$i].vl)"' \
		<<<"$out")
	holds '[.routes[].hops[].vl] | unique == [0, 1]'
}

takes_each_form() {
	explain 0 "$(ctl gid H7)" "$(ctl lid H20)"
	holds '.src.name == "H7" and .dst.name == "H20"'
}

# A port off the route gets worse errors, so it would rank first if it were read.
blames_the_port_on_the_route() {
	local from to ends node port off_route
	RANDOM=$1
	from=$((RANDOM % 36))
	to=$(((from + 1 + RANDOM % 35) % 36))
	mapfile -t ends < <(trace H$from H$to && trace H$to H$from)
	read -r node port <<<"${ends[RANDOM % ${#ends[@]}]}"
	off_route=${ends[0]}
	while printf '%s\n' "${ends[@]}" | grep -qx "$off_route"; do
		off_route="S$((RANDOM % 6))_$((RANDOM % 6))_0 $((1 + RANDOM % 5))"
	done

	plant "$node" "$port" "${bad_cable[@]}"
	plant "${off_route% *}" "${off_route#* }" LinkDownedCounter=9 PortRcvErrors=9000
	explain 1 H$from H$to
	holds "[.suspects[] | [.cause, .node, .port]] ==
		[[\"bad_link\", \"$node\", $port]]"
}

reads_a_bad_cable() {
	plant S0_1_0 3 "${bad_cable[@]}"
	ends 1 on_h1 fi_sl explain H1 H35
	says 'S0_1_0 port 3 S5_1_0 port 2 3 1 <- suspect 1'
	says '1\. bad link: S0_1_0 port 3, .*LinkDowned=1 .*PortRcvErrors=125 '
	says 'PortXmitDiscards=10 .*PortXmitData=[0-9]+ \([^)]*saturated\)'
	says 'Likely a bad cable'
	on_h1 perfquery -G 0x2c90200000002 3 >counters
	grep -E '^LinkDownedCounter:\.+1$' counters
	grep -E '^PortRcvErrors:\.+125$' counters
}

tells_causes_apart() {
	plant S0_1_0 3 PortXmitWait=900000000
	plant S5_1_0 5 PortXmitDiscards=40 \
		PortXmitDiscardDetails.PortSwHOQLifetimeLimitDiscards=40
	plant S5_0_0 4 SymbolErrorCounter=65535
	plant S5_5_0 1 PortXmitConstraintErrors=2
	explain 1
	holds '[.suspects[] | [.cause, .node]] == [["bad_link", "S5_0_0"],
		["congestion", "S0_1_0"], ["refused_packets", "S5_5_0"]]'
	holds '.suspects[0].counters[0] | .name == "SymbolErrors" and .saturated'
	holds '.suspects[1].advice | test("ordinary congestion")'

	ctl counter S5_0_0 4 SymbolErrorCounter=0
	explain 1
	holds '.suspects[0] | .cause == "congestion" and .node == "S5_1_0" and
		(.advice | test("credit loop")) and
		any(.counters[]; .name == "SwHOQLifetimeLimitDiscards")'
}

ignores_a_saturated_wait() {
	plant S0_1_0 3 PortXmitWait=4294967295
	explain 0
	holds '.verdict == "clean" and .totals.saturated_waits == 1'
	explain 0 --watch 1 H1 H35
	holds '.watch_seconds == 1 and .unseen == [] and .totals.saturated_waits == 1'
	ends 0 on_h1 fi_sl explain H1 H35
	says 'PortXmitWait is saturated on 1 of the ports'

	plant S0_1_0 3 PortXmitDiscards=3
	explain 1
	holds '.suspects[0] | .cause == "congestion" and
		any(.counters[]; .name == "PortXmitWait" and .saturated)'
}

# On newer hardware, a 64-bit counter goes on where the other has stopped.
watches_a_wide_wait() {
	# shellcheck disable=SC2016
	local explain=(on_h1 bash -c 'LD_PRELOAD=$0:$LD_PRELOAD exec fi_sl explain "$@"'
		"$SL_BUILD/tests/fi_sl/.libs/wide_wait.so" --format json H1 H35)
	plant S0_1_0 3 PortXmitWait=4294967295
	ends 0 "${explain[@]}"
	holds '.totals.saturated_waits == 1'
	ends 1 "${explain[@]}" --watch=1
	holds '[.suspects[] | .cause, .node, (.counters[] | .rise, .narrow_saturated)] ==
		["congestion", "S0_1_0", 1000000, true]'
}

# watch_counts_the_rise SECONDS
watch_counts_the_rise() {
	local pid status=0 start=$SECONDS took
	plant S0_1_0 3 LinkDownedCounter=5
	plant S5_1_0 5 PortRcvErrors=100
	[ -p notes ] || mkfifo notes
	"$SL_FABRIC_CTL" on H1 fi_sl explain --format json --watch "$1" H1 H35 \
		>watched 2>notes &
	pid=$!
	# fi_sl is stopped, so that its interval lasts until the counter is set.
	{
		grep -qm 1 watching
		kill -STOP $pid || true
		took=$((SECONDS - start))
		ctl counter S5_1_0 5 PortRcvErrors=107 || true
		kill -CONT $pid || true
		cat
	} <notes
	wait $pid || status=$?
	# After a stall, the interval may have ended before it was stopped.
	if [[ $status -ne 1 && $took -ge $1 && $1 -lt 30 ]]; then
		watch_counts_the_rise $((4 * $1))
		return
	fi
	out=$(<watched)
	[ $status -eq 1 ]
	holds '[.suspects[] | [.node, (.counters[] | .name, .value, .rise)]] ==
		[["S5_1_0", "PortRcvErrors", 107, 7]]'
}

points_out_a_wrong_sl() {
	ends 0 on_h1 fi_sl explain --sl 0 H1 H35
	says 'SL 0 \(fixed\), but the subnet administrator gives SL 3'
}

finds_a_pulled_cable() {
	ctl console 'Unlink "S5_1_0"[5]'
	explain 1
	holds '.verdict == "broken_route" and .routes[0].state == "broken" and
		(.suspects[0] | [.node, .port]) == ["S5_1_0", 5]'
	ctl sweep
	explain 0
}

finds_a_lost_host() {
	local gid
	gid=$(ctl gid H20)
	ctl console 'Unlink "H20"[1]'
	explain 1 H1 "$gid"
	holds '.dst.on_fabric == false and
		(.suspects[0] | [.cause, .node, .port]) ==
		["broken_route", "S3_2_0", 1]'
}

refuses_an_unknown_name() {
	ends 2 on_h1 fi_sl explain H1 H99
	says 'named "H99"'
}

walks_without_an_sm() {
	ctl stop
	explain 3 --timeout 200ms H1 H2
	holds '.verdict == "incomplete" and .routes[0].state == "arrives" and
		.routes[0].sl == null and (.unseen[0] | test("service level"))'
}

# The SM is still stopped, so libibmad's path queries fail.
hides_library_warnings() {
	explain 3 --timeout 200ms H1 H2
	[[ $err != *ibwarn* ]]
	FI_LOG_LEVEL=warn explain 3 --timeout 200ms H1 H2
	[[ $err == *ibwarn* ]]
}

torus() {
	check "explain follows both routes as ibtracert does" follows_the_tables
	check "each hop has the SL and the switch's VL" shows_sls_and_vls
	check "a host is a GID or a LID too" takes_each_form
	for seed in {1..20}; do
		check_and_reset "the port on the route is the only suspect (seed $seed)" \
			blames_the_port_on_the_route "$seed"
	done
	check_and_reset "a bad cable is reported, and its counters are not reset" reads_a_bad_cable
	check_and_reset "a bad link, congestion and a credit loop differ" tells_causes_apart
	check_and_reset "a saturated PortXmitWait alone is no finding" ignores_a_saturated_wait
	check_and_reset "nor is it one in 64 bits, unless a watch sees it rise" watches_a_wide_wait
	check_and_reset "--watch counts only what rises" watch_counts_the_rise 2
	check "an SL that is not the SA's is pointed out" points_out_a_wrong_sl
	check "an unknown name is refused" refuses_an_unknown_name
	check "a pulled cable is a broken route until the sweep" finds_a_pulled_cable
	check "a lost host is traced to its switch port" finds_a_lost_host
	check "with no SM the route is traced, and the SL is unknown" walks_without_an_sm
	check "libibmad's warnings appear only with FI_LOG_LEVEL" hides_library_warnings
}

escapes_names() {
	ends 0 on_h1 fi_sl explain H1 fe80::2:c903:0:31
	[[ $out == *'leaf\x1b[2J\xff é port 2'* && $out != *$'\e'* ]]
	[[ $out == *'bell\x07'* && $out != *$'\a'* ]]
	explain 0 H1 fe80::2:c903:0:31
	holds '.routes[0].hops[0].to.node == "leaf\u001b[2J\ufffd é"'
	plant L0 3 SymbolErrorCounter=1
	ends 1 on_h1 fi_sl explain 'H[0-1],fe80::2:c903:0:31'
	[[ $out == *'such as from H0 to bell\x07'* && $out != *[$'\a\e']* ]]
	ends 0 on_h1 fi_sl paths --matrix
	[[ $out == *'bell\x07'* && $out != *$'\a'* ]]
	ends 0 on_h1 fi_sl paths
	[[ $out == *'bell\x07'* && $out != *$'\a'* ]]
}

finds_no_shared_partition() {
	explain 1 --pkey 0x8005 H1 H9
	holds '.verdict == "broken_route" and
		(.suspects[0].fault | test("no path from"))'
}

finds_no_entry() {
	explain 1 H1 999
	holds '.suspects[0] | .node == "leaf\u001b[2J\ufffd é" and
		(.fault | test("no route to LID 999"))'
}

# misroute SWITCHES PORT PATTERN: makes the switches forward H9's packets to
# PORT. The fault that explain reports must match the pattern.
misroute() {
	(
		cd "$SL_FABRIC"
		if [ ! -e sound.lfts ]; then
			cp opensm-lfts.dump sound.lfts
			echo "lfts_file $PWD/lfts" >>opensm.conf
		fi
		LC_ALL=C awk -v switches="$1" -v port="$2" \
			'/^Unicast/ { wrong = $NF ~ switches }
			wrong && $NF ~ /H9/ { $2 = port } 1' sound.lfts >lfts
	)
	ctl restart file
	explain 1 H5 H9
	# shellcheck disable=SC2016
	holds --arg pattern "$3" '[.routes[].state] == ["broken", "arrives"] and
		(.suspects[0].fault | test($pattern))'
	explain 1 'H[4-6,9]'
	# shellcheck disable=SC2016
	holds --arg pattern "$3" '.totals.broken_routes == 3 and
		(.suspects[0].fault | test($pattern))'
}

fat_tree() {
	check_and_reset "control characters in names are escaped" escapes_names
	check "no path in the partition is a broken route" finds_no_shared_partition
	check "a LID that no switch knows is a broken route" finds_no_entry
	check "a route that loops is broken" \
		misroute 'P[0-3]' 002 'circle back to L1'
	check "a route that ends at another host is broken" \
		misroute L2 001 'delivered to H8'
}

in_fabric torus
in_fabric fat_tree -t fat-tree -d $'L0=leaf\e[2J\xff é' -d $'H2=bell\a'
