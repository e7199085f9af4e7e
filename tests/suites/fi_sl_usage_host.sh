#!/bin/bash
# Tests fi_sl's command line and path files, which need no device.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/fi_sl.bash
. "$SL_SOURCE/tests/suites/fi_sl.bash"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
printf '\xef\xbb\xbfSite paths\r\nSGID; DGID; SL; dlid\r\n' >paths.csv
printf '%s\r\n' 'fe80::1;fe80::2;3;7' 'fe80::2;fe80::1;0x5;6' \
	'*;10.0.0.9;1;-' >>paths.csv

lists_every_row() {
	ends 0 fi_sl paths --source file --file paths.csv --format tsv
	diff <(levels <<<"$out") <(printf '%s\t%s\t%s\n' '*' 10.0.0.9 1 \
		fe80::1 fe80::2 3 fe80::2 fe80::1 5 | sort)
}

tsv_reads_back() {
	fi_sl paths --file paths.csv --format tsv >once.tsv
	fi_sl paths --file once.tsv --format tsv | cmp - once.tsv
}

# level_is SL ARGUMENT...
level_is() {
	ends 0 fi_sl paths --format json "${@:2}"
	holds "[.paths[].sl] == [$1] and .failed == []"
}

takes_the_environment() {
	export FI_OFI_SL_PATH_SOURCE=file FI_OFI_SL_PATH_FILE=paths.csv
	level_is 3 --from fe80::1 fe80::2
	level_is 9 --sl 9 --from fe80::1 fe80::2
}

# The variables of the source that is not chosen may be bad.
source_flag_drops_the_other_source() {
	FI_OFI_SL_SERVICE_LEVEL=99 level_is 3 --file paths.csv --from fe80::1 fe80::2
	FI_OFI_SL_PATH_FILE='' level_is 9 --sl 9 --from fe80::1 fe80::2
}

names_only_the_bad_flag() {
	refuses 2 'fi_sl: --sl: .*"99"' paths --source fixed --sl 99 --pkey 5
	refuses 2 'fi_sl: --source: .*needs' paths --pkey 5 --source fixed
	refuses 2 'fi_sl: --pkey: .*"0"' paths --source fixed --pkey 0 --sl 1
	FI_OFI_SL_PKEY=0 refuses 2 'fi_sl: FI_OFI_SL_PKEY="0"' paths --sl 1
}

check_lists_its_flags() {
	out=$(FI_OFI_SL_PATH_FILE=none fi_sl check --sl 3 --format json) || true
	found settings ok '^FI_OFI_SL_SERVICE_LEVEL=3 FI_OFI_SL_PATH_SOURCE=fixed null$'
}

# A LID is a number too, so it is the interval only if two hosts or a list remain.
watch_takes_a_separate_interval() {
	refuses 2 '"0" .*1 to 86400' explain --watch 0 a b
	refuses 2 '"5s" .*1 to 86400' explain --watch 5s a b c
	refuses 2 '"0" .*1 to 86400' explain 'a[1-2]' --watch 0
	refuses 2 'no RDMA device named none' explain --device none --watch=1 0 a b
	refuses 2 'no RDMA device named none' explain --device none --watch a b c
	refuses 2 'no RDMA device named none' explain --device none --watch 10.0.0.1 b c
	refuses 2 'no RDMA device named none' explain --device none --watch 0 b
}

# expands_to "GID..." LIST...
expands_to() {
	ends 0 fi_sl paths --sl 1 --from fe80::1 --format json "${@:2}"
	holds "[.paths[].dgid] | join(\" \") == \"$1\""
}

expands_host_lists() {
	expands_to 'fe80::8 fe80::9 fe80::10 fe80::3 10.0.0.1' 'fe80::[8-10,3],10.0.0.1'
	expands_to 'fe80::109 fe80::110 fe80::1007' 'fe80::1[09-10]' 'fe80::1[007]'
	expands_to '10.1.0.5 10.1.0.7 10.2.0.5 10.2.0.7' '10.[1-2].0.[5,7]'
	expands_to 'fe80::1a fe80::2a fe80::1a' $',fe80::[1-2]a ,, fe80::1a,\n'
}

refuses_bad_host_lists() {
	local command
	for command in paths explain check; do
		refuses 2 '"n\[1-3" .* is not closed' $command --sl 1 'n[1-3'
	done
	refuses 2 'has no "\["' paths --sl 1 'n1-3]'
	refuses 2 'runs backwards' paths --sl 1 'n[3-1]'
	refuses 2 'is empty' paths --sl 1 ''
	refuses 2 'is empty' paths --sl 1 --from , fe80::1
	refuses 2 '18 digits' paths --sl 1 'n[1-18446744073709551617]'
	refuses 2 '255 bytes' paths --sl 1 "$(printf 'n%.0s' {1..253})[9-100]"
	for list in 'n[]' 'n[1,]' 'n[a-c]' 'n[1-]' 'n[-1]' 'n[1[2]]' 'n[1-2-3]' '[fe80::1]'; do
		refuses 2 'only numbers and ranges' paths --sl 1 "$list"
	done
}

# The last list has 2^64 names, which a count that wraps would take for none.
limits_host_lists() {
	fi_sl paths --sl 1 --from fe80::1 --format tsv '10.1.[0-255].[0-255]' >many
	[ "$(cut -f 2 many | sort -u | wc -l)" -eq 65537 ]
	refuses 2 'limit is 65536' paths --sl 1 '10.1.[0-255].[0-255]' 10.2.0.1
	refuses 2 'limit is 65536' explain 'n[0-999999999999999999]'
	refuses 2 'limit is 65536' explain 'n[1-4294967296]x[1-4294967296]'
}

missing_row_fails_alone() {
	ends 1 fi_sl paths --file paths.csv --from fe80::1 --format json \
		fe80::7 fe80::2
	holds '[.paths[].sl] == [3] and [.failed[].to] == ["fe80::7"]'
	says 'paths.csv has no row'
}

# The name has an invalid byte, DEL, a C1 control and a right-to-left override.
json_keeps_odd_text() {
	local name=$'a\xff\x7f\xc2\x9b\xe2\x80\xae\xc3\xa9"\\u00001"'
	cp paths.csv "$name"
	ends 1 fi_sl paths --file "$name" --from fe80::1 --format json fe80::7
	holds '.failed[0].error |
		contains("a\ufffd\u007f\u009b\u202e\u00e9\"\\u00001\"")'
	[[ $out == *'\u007f\u009b\u202e'* ]]
}

json_is_indented() {
	fi_sl paths --file paths.csv --format json >paths.json
	jq . paths.json | diff - paths.json
	ends 1 fi_sl paths --file paths.csv --from fe80::1 --format json fe80::7 fe80::8
	jq . <<<"$out" | diff - <(echo "$out")
}

draws_a_file() {
	ends 0 fi_sl paths --file paths.csv --matrix
	says 'fe80::1 1 - 3 2 fe80::2 1 5 -'
	[[ $out != *$'\e'* ]]
	ends 0 fi_sl paths --file paths.csv --matrix --color always
	[[ $out == *$'\e['*'m 3'* ]]
}

names_a_bad_row() {
	printf 'sgid dgid sl\nfe80::1 fe80::2 16\n' >bad
	refuses 2 'bad:2: sl "16"' paths --file bad
}

lists_a_large_file() {
	awk 'BEGIN { print "sgid dgid sl"; for (i = 1; i <= 400; i++)
		for (j = 1; j <= 250; j++)
			printf "fe80::%x fe80::1:%x %d\n", i, j, (i + j) % 16 }' >large
	[ "$(fi_sl paths --file large --format tsv | wc -l)" -eq 100001 ]
}

full_disk_fails() {
	ends 1 bash -c 'fi_sl paths --file paths.csv >/dev/full'
	says 'cannot write'
}

finds_no_plugin() {
	FI_PROVIDER_PATH=$work ends 1 fi_sl check --format json
	found plugin failed "from $work.*FI_PROVIDER_PATH"
	found bound skipped
	holds '.ok == false'
}

# setting_is RESULT PATTERN VARIABLE=VALUE...
setting_is() {
	out=$(env "${@:3}" fi_sl check --format json) || true
	found settings "$1" "$2"
}

check "paths lists every row of a file" lists_every_row
check "paths --format tsv is a path file" tsv_reads_back
check "paths picks a direction's row" \
	level_is 5 --file paths.csv --from fe80::2 fe80::1
check "paths picks a wildcard row for an IP address" \
	level_is 1 --file paths.csv --from 10.0.0.1 10.0.0.9
check "paths finds a LID in the file" level_is 3 --file paths.csv --from 6 0x7
check "paths takes the environment, and flags override it" takes_the_environment
check "a flag that chooses a source drops the other source's variable" \
	source_flag_drops_the_other_source
check "paths prints the rest when a row is missing" missing_row_fails_alone
check "JSON replaces invalid bytes and escapes control characters" \
	json_keeps_odd_text
check "the JSON of paths is one indented document" json_is_indented
check "paths draws a file's grid, in colour on request" draws_a_file
check "paths names a bad row's file, line and cause" names_a_bad_row
check "paths lists 100,000 rows" lists_a_large_file
check "paths fails when its output is lost" full_disk_fails
check "a missing file is refused" refuses 2 'none.*No such' paths --file none
check "an unknown command is refused" refuses 2 'no command "route"' route
check "an unknown option is refused" refuses 2 'option: --watch' paths --watch
check "a missing value is refused" refuses 2 'after --from' paths --from
check "a bad format is refused" refuses 2 'table or json' check --format tsv
check "a bad source names its flag" refuses 2 '--source: .*umad' paths --source x
check "a bad setting names a flag only if that flag gave it" \
	names_only_the_bad_flag
check "a bad interval is refused" refuses 2 '1 to 86400' explain --watch=0 a b
check "the word after --watch is its interval if two hosts remain" \
	watch_takes_a_separate_interval
check "a host list has ranges, padding, several brackets and commas" \
	expands_host_lists
check "a bad host list is refused with its cause" refuses_bad_host_lists
check "a host list has at most 65,536 names" limits_host_lists
check "a bad GID is refused" refuses 2 'not a valid GID' paths --sl 1 fe80:::1
check "a multicast LID is refused" refuses 2 'not a LID' paths --sl 1 0xc000
check "explain needs two hosts" refuses 2 'two hosts' explain fe80::1
check "check fails without the plug-in" finds_no_plugin
check "check lists the settings that its flags give" check_lists_its_flags
check "check names a bad setting" \
	setting_is failed 'CQ_BATCH="0".*from 1' FI_OFI_SL_CQ_BATCH=0
check "check names a bad path file" setting_is failed 'bad:2' \
	FI_OFI_SL_PATH_SOURCE=file FI_OFI_SL_PATH_FILE=bad
check "check warns of a misspelt setting" \
	setting_is warning FI_OFI_SL_PATH_SORCE FI_OFI_SL_PATH_SORCE=umad
