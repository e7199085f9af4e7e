#!/bin/bash
# Tests "fi_sl explain" on the hosts of a job, against OpenSM on ibsim.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/fi_sl_explain.bash
. "$SL_SOURCE/tests/suites/fi_sl_explain.bash"

# The job has two ports on each of two leaves, and one on a third.
job='H[2-3,8-9],H13'

# count_mads STATUS ARGUMENT...: runs explain, and lists its MADs in "mads".
count_mads() {
	rm -f mads
	SL_MAD_LOG=$PWD/mads explain "$@"
}

# sent CLASS ATTRIBUTE TIMES [COUNT]: each such MAD was sent so many times, and
# there were COUNT different ones.
sent() {
	echo "# sent $*"
	grep "^$1 $2 " mads | sort | uniq -c | awk -v times="$3" -v count="${4-}" '
		$1 != times { print; wrong = 1 }
		END { print NR; exit wrong || !NR || (count != "" && NR != count) }'
}

# Every port gets an error, so the suspects are all the links that were read.
counts_routes_as_ibtracert() {
	local from to node port
	for from in H2 H3 H8 H9 H13; do
		for to in H2 H3 H8 H9 H13; do
			[ $from = $to ] || trace $from $to
		done
	done >ends
	for node in L{0..3}; do
		for port in {1..8}; do
			plant "$node" "$port" SymbolErrorCounter=1
		done
	done
	explain 1 "$job"
	holds '.totals | [.hosts, .ports, .routes] == [5, 5, 20]'
	diff <(grep ^L ends | sort | uniq -c | awk '{ print $2, $3, $1 }') \
		<(jq -r '.suspects[] | "\(.node) \(.port) \(.routes)"' <<<"$out" | sort)
	holds '[.suspects[].routes] | . == (sort | reverse)'
	ends 1 on_h1 fi_sl explain 'H[0-3,8-15]'
	says ' 20\. bad link.* There are [0-9]+ more'
}

ranks_over_all_routes() {
	plant L3 2 SymbolErrorCounter=4
	plant H3 1 "${bad_cable[@]}"
	plant L2 1 PortXmitWait=900000000
	plant L2 2 PortXmitWait=4294967295
	plant L2 3 LinkDownedCounter=9
	explain 1 "$job"
	holds '[.suspects[] | [.cause, .node, .port, .routes]] == [
		["bad_link", "H3", 1, 8], ["bad_link", "L3", 2, 8], ["congestion", "L2", 1, 8]]'
	holds '.src == null and .routes == [] and (.ports | length) == 5'
	holds '.suspects[1].example | [.src.name, .dst.name] | index("H13")'
	ends 1 on_h1 fi_sl explain "$job"
	says '5 hosts with 5 ports have 20 routes over [0-9]+ links'
	says '1\. bad link: H3 port 1, cabled to L0 port 4 On 8 of the 20 routes'
}

# 0012 is PortCounters, 0001 is ClassPortInfo, and 0019 is a forwarding table.
reads_each_port_once() {
	count_mads 0 "$job" H2 "$(ctl gid H3)"
	holds '.totals.routes == 20'
	sent 04 0012 1 "$(jq '2 * .totals.links' <<<"$out")"
	sent 04 0001 1
	sent 81 0019 1
	count_mads 0 --watch 1 "$job"
	holds '.watch_seconds == 1 and .totals.hosts == 5'
	sent 04 0012 2 "$(jq '2 * .totals.links' <<<"$out")"
	sent 04 0001 1
}

takes_all_adapters() {
	plant L1 2 "${bad_cable[@]}"
	explain 1 twin H9
	holds '[.routes[] | [.direction, .src.name, .dst.name, .state, .sl]] == [
		["forward", "twin mlx5_0", "H9", "arrives", 0],
		["reverse", "H9", "twin mlx5_0", "arrives", 0],
		["forward", "twin mlx5_1", "H9", "arrives", 0],
		["reverse", "H9", "twin mlx5_1", "arrives", 0]]'
	holds '[.suspects[] | .peer.node] == ["twin mlx5_1"]'
	explain 0 'twin mlx5_0' H9
	# No route joins the two adapters of one host.
	explain 1 'twin,H[8-9]'
	holds '(.totals | [.hosts, .ports, .routes]) == [3, 4, 10] and
		[.suspects[].routes] == [4]'
}

notes_a_host_with_fewer_ports() {
	explain 0 twin twin2 "$(ctl gid H8)"
	explain 0 twin twin2 'H11 mlx5_0'
	explain 3 twin twin2 H8
	holds '.unseen | length == 1 and (.[0] | test("link of H8 is down: it has 1 of the 2"))'
}

takes_a_name_on_each_line() {
	explain 0 $'H[2-3],H8\r\nH9\tH13\n'
	holds '.totals | [.hosts, .routes] == [5, 20]'
	explain 0 'twin mlx5_[0-1],H8'
	ends 2 on_h1 fi_sl explain 'H[2-4] H8'
	says '"H2 H8" is not one host: put commas'
}

leaves_out_aggregation_nodes() {
	[ "$(on_h1 ibhosts | wc -l)" -eq 20 ]
	ends 0 on_h1 fi_sl paths --format json
	holds '(.paths | length) == 16 and all(.paths[].name; test("^(H|twin)"))'
	ends 2 on_h1 fi_sl explain H1 Mellanox
	says 'no host on the fabric is named'
	ends 2 on_h1 fi_sl explain H1 "$(ctl lid A2)"
	says 'is the aggregation node of L2, not a host'
}

refuses_what_is_no_job() {
	ends 2 on_h1 fi_sl explain 'node[01-16]'
	says 'none of the 16 hosts is on the fabric'
	ends 2 on_h1 fi_sl explain 'H[1,1,1]'
	says 'two hosts or more'
}

finds_a_host_outside_the_partition() {
	explain 1 --pkey 0x8005 "$job"
	holds '(.suspects | length) == 2 and all(.suspects[].fault;
		test("no path from") and contains("'"$(ctl gid H9)"'"))'
}

finds_lost_hosts() {
	local gid
	gid=$(ctl gid H14)
	ctl console 'Unlink "H14"[1]' 'Unlink "H15"[1]'
	plant L0 3 SymbolErrorCounter=4
	explain 1 "$job" "$gid" H15 'H[15,15]' h15 "$gid"
	holds '[.suspects[] | [.cause, .node, .port, .routes]] == [
		["broken_route", "L3", 3, 5], ["broken_route", null, null, 0],
		["broken_route", null, null, 0], ["bad_link", "L0", 3, 9]]'
	holds '.totals.broken_routes == 5 and (.suspects[2].fault | test("named \"H15\""))'
}

# P0 drops every query for its counters, but is still discovered.
gives_up_on_a_silent_switch() {
	local lid
	ctl console 'Error "P0" 100 18'
	count_mads 3 'H[0-3,8-13]'
	holds '.verdict == "incomplete" and (.unseen | length) == 3 and
		all(.unseen[]; test("counters of P0 port"))'
	ctl console 'Error "P0" 0 18'
	lid=$(on_h1 ibswitches | sed -En 's/.*"P0".* lid ([0-9]+) .*/\1/p')
	[ "$(grep "^04 0012 0 $lid " mads | sort -u | wc -l)" -eq 2 ]
}

traces_without_an_sm() {
	ctl stop
	explain 3 --timeout 200ms "$job"
	holds '.totals.routes == 20 and .totals.unseen_routes == 0 and
		.unseen == ["whether the subnet administrator has paths: it did not answer"]'
}

small() {
	check_and_reset "a job's links and their routes are those of ibtracert" \
		counts_routes_as_ibtracert
	check_and_reset "the suspects of all routes are ranked, and no others" \
		ranks_over_all_routes
	check "each port is read once, or twice in a watch" reads_each_port_once
	check_and_reset "a name stands for all its adapters" takes_all_adapters
	check "a host with fewer ports than most is noted" notes_a_host_with_fewer_ports
	check "lines and tabs separate hosts, and spaces are refused" takes_a_name_on_each_line
	check "aggregation nodes are not hosts" leaves_out_aggregation_nodes
	check "unknown hosts alone, or one host, are refused" refuses_what_is_no_job
	check "a host outside the partition is found" finds_a_host_outside_the_partition
	check "a silent switch is asked about two ports, and listed as unseen" \
		gives_up_on_a_silent_switch
	check_and_reset "lost hosts do not hide the other suspects" finds_lost_hosts
	check "with no SM the routes are traced, with one note" traces_without_an_sm
}

# The SA, class 03, is asked for a path to each port and to each agent.
scales() {
	plant L40 7 "${bad_cable[@]}"
	count_mads 1 'H[0-2047]' >/dev/null
	holds '.totals | [.routes, .links] == [2048 * 2047, 2048 + 4 * 64]'
	holds '[.suspects[] | [.node, .port, .routes]] == [["L40", 7, 2 * 2047]]'
	sent 04 0012 1 $((2 * (2048 + 4 * 64)))
	sent 81 0019 1
	[ "$(grep -c '^03 ' mads)" -lt $((4 * 2048)) ]
}

refuses_a_default_description() {
	ends 2 on_h1 fi_sl explain localhost H2
	says 'several hosts .* "localhost mlx5_0": give a GID'
}

unnamed() {
	check "two hosts with one description are refused" refuses_a_default_description
}

wide() {
	check_and_reset "the 4 million routes of 2,048 hosts take one reading of each port" scales
}

if [ -z "${SL_FABRIC-}" ]; then
	partitions=$(mktemp)
	trap 'rm "$partitions"' EXIT
	# H9 is the only host of the job that is not in the partition.
	printf 'Default=0x7fff: ALL=full;\njob=0x5, defmember=full: %s;\n' \
		0x2c90300000031,0x2c90300000041,0x2c90300000091,0x2c903000000e1 >"$partitions"
fi
in_fabric small -t sharp -e minhop -p "${partitions-}" \
	-d 'H4=twin mlx5_0' -d 'H5=twin mlx5_1' -d 'H6=twin2 mlx5_0' -d 'H7=twin2 mlx5_1' \
	-d 'H11=H11 mlx5_0'
in_fabric unnamed -t sharp -e minhop -d 'H4=localhost mlx5_0' -d 'H9=localhost mlx5_0'
in_fabric wide -t wide -e minhop
