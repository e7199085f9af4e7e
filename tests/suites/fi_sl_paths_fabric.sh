#!/bin/bash
# Tests "fi_sl paths" and the SA checks of "fi_sl check" with OpenSM on ibsim.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/fi_sl.bash
. "$SL_SOURCE/tests/suites/fi_sl.bash"

# torus-2QoS sets a bit for each dimension in which the path wraps round.
torus_levels() {
	ctl hosts | awk '{ gid[NR - 1] = $2 }
		function wraps(a, b) { return a - b > 3 || b - a > 3 }
		END {
			for (i in gid) for (j in gid)
				printf "%s\t%s\t%d\n", gid[i], gid[j],
					wraps(int(i / 6), int(j / 6)) + \
					2 * wraps(i % 6, j % 6)
		}' | sort
}

lists_every_host() {
	ends 0 on_h1 fi_sl paths --source umad --format tsv
	diff <(levels <<<"$out") <(torus_levels | grep "^$(ctl gid H1)\s")
}

lists_all_pairs() {
	on_h1 fi_sl paths --from all --format tsv >all.tsv
	diff <(levels <all.tsv) <(torus_levels)
}

file_gives_the_same() {
	on_h1 fi_sl paths --from H30 --format tsv >sa.tsv
	# shellcheck disable=SC2046
	fi_sl paths --file sa.tsv --from "$(ctl gid H30)" --format tsv \
		$(ctl hosts | cut -d ' ' -f 2) >file.tsv
	diff <(sed 's/umad$/file/' sa.tsv) file.tsv
}

agrees_with_saquery() {
	on_h1 saquery --sgid-to-dgid "$(ctl gid H1)-$(ctl gid H35)" >record
	diff <(fi_sl paths --file record --format tsv | cut -f 1-9) \
		<(on_h1 fi_sl paths --format tsv H35 | cut -f 1-9)
}

takes_each_form() {
	ends 0 on_h1 fi_sl paths "$@" --format json "$(ctl gid H35)" \
		"$(ctl lid H35)" "$(printf %#x "$(ctl lid H35)")" h35
	holds "[.paths[] | [.dgid, .sl]] == [range(4) | [\"$(ctl gid H35)\", 3]]"
}

failures_leave_the_rest() {
	ends 1 on_h1 fi_sl paths --format json fe80::9 H35 H99
	holds '[.paths[].name] == ["H35"] and [.failed[].to] == ["fe80::9"]'
	says 'fe80::9 .*no such path'
	says 'named "H99"'
}

draws_all_pairs() {
	ends 0 on_h1 fi_sl paths --matrix
	diff <(awk '$2 ~ /^H/ { for (i = 3; i <= NF; i++) print $i }' <<<"$out") \
		<(on_h1 fi_sl paths --matrix --format tsv | tail -n +2 | cut -f 3)
	says 'SL 3 36 of 1296 0 of these paths have another'
}

check_sees_all_levels() {
	# Every path from H14 has SL 0.
	ends 1 ctl on H14 fi_sl check --format json
	found sa ok
	found levels ok 'more than one service level \(SL 0, 1, 2, 3\)'
	found devices failed 'ibsim0.*ibverbs-providers'
	ends 1 on_h1 fi_sl check --format json --sl 0
	found levels failed 'gives 396 of them another'
}

# OpenSM is stopped and not frozen, because ibsim blocks once a few hundred
# queries are waiting for it.
silent_sm() {
	ctl stop
	# Progress is due a second after the lookups have all been started.
	ends 1 on_h1 fi_sl paths --from all --timeout 4s --format json
	holds '.paths == [] and (.failed | length) == 1296'
	holds '.failed[0].error | test("fe80::2:c903:0:11.*answer")'
	holds '.failed[-1].error | test("did not ask for the path to H35")'
	says '[0-9]+ of 1296 paths looked up'
}

torus() {
	check "paths lists every host with its SL" lists_every_host
	check "paths --from all gives all 1,296 pairs their SLs" lists_all_pairs
	check "its TSV, as a path file, gives the same paths" file_gives_the_same
	check "each field is what saquery prints" agrees_with_saquery
	check "a host is a GID, a LID or a name" takes_each_form
	check "--source umad also takes a GID, a LID or a name" \
		takes_each_form --source umad
	check "the other paths are printed after a failed lookup" failures_leave_the_rest
	check "--matrix draws all pairs" draws_all_pairs
	check "check sees the SLs that other hosts use" check_sees_all_levels
	check "with no SM, paths shows progress, gives reasons and exits" silent_sm
}

has_no_credit_loop() {
	ends 0 on_h1 fi_sl paths --matrix
	says ' [1-9][0-9]+ of these paths have another'
	on_h1 fi_sl paths --from all --format tsv | levels | ctl credit-loops
}

# The status is 1 because ibsim has no verbs device.
accepts_each_valid_sl() {
	local host
	on_h1 fi_sl paths --from all --format tsv >fresh.tsv
	ends 1 on_h1 fi_sl check --format json --file fresh.tsv
	found levels ok 'more than one service level'
	for host in H{30..35}; do
		ends 0 on_h1 fi_sl explain --format json --file fresh.tsv H1 "$host"
		holds 'all(.routes[]; .sl == .sa_sl)'
	done

	awk -v OFS='\t' 'NR == 9 { $3 = 15 } { print $1, $2, $3 }' fresh.tsv >wrong.tsv
	ends 1 on_h1 fi_sl check --format json --file wrong.tsv
	found levels warning 'gives 1 of them another'
}

dfsssp() {
	check "under dfsssp the SLs differ by direction, and cannot deadlock" \
		has_no_credit_loop
	check "under dfsssp a file may hold any of a path's valid SLs" \
		accepts_each_valid_sl
}

check_sees_one_level() {
	ends 1 on_h1 fi_sl check --format json H9
	found paths ok 'SL 0'
	found levels ok '^one service level, SL 0'
}

takes_a_description() {
	ends 0 on_h1 fi_sl paths --format json node7 node7.example.org 'node7 mlx5_0'
	holds '[.paths[].name] == [range(3) | "node7 mlx5_0"]'
	ends 0 on_h1 fi_sl paths --format json 'rack[2], left' node7.example.org,H9
	holds '[.paths[].name] == ["rack[2], left", "node7 mlx5_0", "H9"]'
	ends 1 on_h1 fi_sl paths namesake
	says '"namesake" names several hosts.*add the domain'
}

takes_all_adapters() {
	ends 0 on_h1 fi_sl paths --format json twin 'twin mlx5_1'
	holds '[.paths[].name] == ["twin mlx5_0", "twin mlx5_1", "twin mlx5_1"]'
	ends 0 on_h1 fi_sl paths --format json --from twin,H8 'H[9-10]'
	holds '(.paths | length) == 6 and ([.paths[].sgid] | unique | length) == 3'
}

keeps_a_lid_of_several() {
	local lid=$(($(ctl lid H9) + 1))
	ends 0 on_h1 fi_sl paths --source umad --format json $lid
	holds ".paths[0].dlid == $lid"
}

fat_tree() {
	check "an idle resolver wakes for the next lookup" \
		ctl on H1 timeout 60 "$SL_BUILD/tests/fi_sl/after_idle"
	check "check sees that a fat tree has one SL" check_sees_one_level
	check "a name is a description's first word" takes_a_description
	check "a name stands for all its adapters" takes_all_adapters
	check "with an LMC, a LID keeps its own path" keeps_a_lid_of_several
}

in_fabric torus
in_fabric dfsssp -e dfsssp
in_fabric fat_tree -t fat-tree -e minhop -l 1 -d 'H7=node7 mlx5_0' \
	-d 'H4=twin mlx5_0' -d 'H5=twin mlx5_1' -d 'H6=rack[2], left' \
	-d 'H12=namesake.east mlx5_0' -d 'H13=namesake.west mlx5_0'
