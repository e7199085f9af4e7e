#!/bin/bash
# A link of the torus is removed under a running RDM all-to-all.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

beds=$SL_SOURCE/tests/beds

# shows PATTERN: a line of the table.
shows() {
	echo "$table"
	grep -qP "^reroute\t$1$" <<<"$table"
}

for engine in lash dfsssp nue; do
	table=$("$beds/fabric/run" -e $engine "$beds/sim/run" \
		"$SL_BUILD/tests/sim/all_to_all/all_to_all" reroute) ||
		echo "not ok - $engine: the all-to-all ended with status $?"
	check "$engine: no connection moves while the fabric is quiet" \
		shows 'quiet\t0'
	# nue chooses an SL by the destination alone, whichever links there are.
	[ $engine = nue ] ||
		check "$engine: without the link, some of the old SLs are wrong" \
			shows 'old\t1260\t[1-9]\d*\t\w+'
	check "$engine: the connections move to SLs that have no credit loop" \
		shows 'new\t1260\t0\tnone'
done
