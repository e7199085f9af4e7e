#!/bin/bash
# The benchmark's own arithmetic, and the counts that it takes. Instruction
# counts do not depend on the machine's load; nothing here looks at a time.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bench=$SL_SOURCE/bench

python() {
	PYTHONPATH=$bench /usr/bin/python3 -B "$@"
}

# Users run a build without assertions, so that is the one to count.
count_without_assertions() {
	local build=$SL_BUILD
	if grep -q '^DEBUG_CPPFLAGS = .' "$build/Makefile"; then
		build=$SL_BUILD/no-debug
		mkdir -p "$build"
		[ -f "$build/Makefile" ] ||
			(cd "$build" && "$SL_SOURCE/configure" --quiet --enable-werror)
	fi
	env -u MAKEFLAGS "$bench/run" -b "$build" -o "$work" -B sim -m count \
		-s message,overhead,tagged,peers
}

# holds CONDITION: evaluates a Python expression over the results.
holds() {
	grep -E 'instructions|polls|in-ofi_sl' "$work/sim/results"
	python - "$work/sim/results" <<-EOF
		import sys
		from results import Results, Run
		results = Results.load(sys.argv[1])
		def metric(point, contender, name, section="message"):
		    value = results.get(Run(section, point, contender), name)
		    assert value is not None, (point, contender, name)
		    return value
		def count(point, contender):
		    return metric(point, contender, "instructions")
		def share(section, point):
		    return metric(point, "ofi_sl", "in-ofi_sl", section)
		sys.exit(not ($1))
	EOF
}

check "the report and the plot show their results" \
	python -m unittest discover -s "$SL_SOURCE/tests/bench"
check "an unknown section is named" fails_with '"sizes" is not one of' \
	"$bench/run" -s sizes

if [ ! -x "$SL_BUILD/bench/measure" ]; then
	skip "the counts" "the benchmark needs UCX's and valgrind's headers"
	exit
fi
if ! grep -q '^CFLAGS = .*-O2' "$SL_BUILD/Makefile"; then
	skip "the counts" "they are for a build with -O2"
	exit
fi
check "the benchmark runs" count_without_assertions
check "the layers' shares add up to the count" holds '
	(sum(metric("send", "rxm", "in-" + layer)
	     for layer in ("program", "library", "driver")) -
	 count("send", "rxm")) ** 2 < 1'
check "stock polls for each completion, and ofi_sl for each window" holds '
	metric("send", "verbs", "polls") == 2 and
	metric("send", "ofi_sl", "polls") < 0.04'
check "a read of one entry, and an empty read, cost no more than stock's" holds '
	count("read-1", "ofi_sl") <= count("read-1", "verbs") and
	count("empty-1", "ofi_sl") <= count("empty-1", "verbs")'
# Each number is the "in-ofi_sl" share that was last accepted.
name="ofi_sl's own instructions have grown by at most 10%"
if readelf -p .comment "$FI_PROVIDER_PATH/libverbs_sl-fi.so" |
	grep -q 'Debian 12\.' && [ "$(uname -m)" = x86_64 ]; then
	check "$name" holds '
		share("overhead", "send") <= 1.1 * 133 and
		share("overhead", "safe") <= 1.1 * 170 and
		share("overhead", "chained") <= 1.1 * 149 and
		share("message", "more") <= 1.1 * 170 and
		metric("send", "rdm", "in-ofi_sl", "tagged") <= 1.1 * 352 and
		metric("safe", "rdm", "in-ofi_sl", "tagged") <= 1.1 * 393 and
		metric("mpi", "rdm", "in-ofi_sl", "tagged") <= 1.1 * 364'
else
	skip "$name" "the shares are for Debian's gcc 12 on x86-64"
fi
check "a tagged message costs at most 0.6 of stock rxm's, in every use" holds '
	all(metric(point, "rdm", "instructions", "tagged") <=
	    0.6 * metric(point, "rxm", "instructions", "tagged")
	    for point in ("send", "one", "safe", "mpi", "posted", "waiting"))'
check "an empty read costs the same with 1 RDM peer and 1,000" holds '
	metric("1000", "rdm", "instructions", "peers") <=
	1.02 * metric("1", "rdm", "instructions", "peers")'
