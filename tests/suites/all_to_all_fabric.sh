#!/bin/bash
# All-to-all traffic on fabrics that OpenSM routes, judged by ibdmchk.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

table=$("$SL_SOURCE/tests/sim/all_to_all/run") ||
	echo "not ok - the all-to-all ended with status $?"

# shows TOPOLOGY ENGINE TRAFFIC SOURCE PAIRS WRONG LOOP: each is a pattern.
shows() {
	local IFS=$'\t'
	grep -P "^${*:1:3}\t" <<<"$table"
	grep -qP "^$*$" <<<"$table"
}

# is_right TOPOLOGY ENGINE PAIRS TRAFFIC
is_right() {
	local source
	for source in cm umad qp; do
		shows "$1" "$2" "$4" $source "$3" 0 none
	done
}

for traffic in msg dgram rdm; do
	right="ofi_sl's $traffic traffic has no wrong SL and no credit loop"
	for engine in torus-2QoS lash dfsssp nue; do
		check "torus, $engine: $right" is_right torus $engine 1260 "$traffic"
	done
	for engine in ftree dfsssp; do
		check "fat tree, $engine: $right" \
			is_right fat-tree $engine 240 "$traffic"
	done
done

# These show that the checks above can fail.
for engine in dfsssp nue; do
	check "torus, $engine: stock connections have wrong SLs and a loop" \
		shows torus $engine msg stock 1260 '[1-9]\d*' loop
done
for engine in torus-2QoS lash dfsssp nue; do
	check "torus, $engine: stock datagrams have wrong SLs and a loop" \
		shows torus $engine dgram stock 1260 '[1-9]\d*' loop
done
check "torus, torus-2QoS: stock connections are right" \
	shows torus torus-2QoS msg stock 1260 0 none
