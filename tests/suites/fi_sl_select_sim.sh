#!/bin/bash
# Tests what "fi_sl check" says of the ways in which a job goes round ofi_sl.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
# shellcheck source=tests/suites/fi_sl.bash
. "$SL_SOURCE/tests/suites/fi_sl.bash"
# shellcheck source=tests/suites/e2e.bash
. "$SL_SOURCE/tests/suites/e2e.bash"

enter_sim
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work" || exit
plugins=$FI_PROVIDER_PATH
for name in $(compgen -e | grep -E '^(OMPI|PMIX|MPIR|I_MPI)_'); do
	unset "$name"
done

# run_check STATUS [VARIABLE=VALUE...]: a low memlock limit may fail it too.
run_check() {
	out=$(env "${@:2}" fi_sl check --format json) || true
	echo "$out"
	holds "any(.checks[]; .result == \"failed\" and .name != \"memlock\") == ($1 == 1)"
}

# first_provider [VARIABLE=VALUE...]: the first that reaches other hosts.
first_provider() {
	{ env "$@" fi_info -t FI_EP_RDM -c 'FI_TAGGED|FI_REMOTE_COMM' || true; } |
		sed -n '1s/^provider: //p'
}

# selects RESULT PATTERN FIRST VARIABLE=VALUE...: libfabric must list FIRST first.
selects() {
	[ "$(first_provider "${@:4}")" = "$3" ]
	run_check 0 "${@:4}"
	found selected "$1" "$2"
}

warns_of_tcp_first() {
	selects warning 'lists tcp before ofi_sl.*FI_HOOK=sl' 'tcp;ofi_rxm' \
		FI_PROVIDER='verbs;ofi_sl,tcp,shm'
	selects warning 'lists tcp before' 'tcp;ofi_rxm' \
		FI_PROVIDER='verbs;ofi_sl,TCP' FI_HOOK=sl
	selects warning 'lists verbs before' 'verbs;ofi_rxm' FI_PROVIDER='verbs;ofi_sl,verbs'
	selects ok '' 'verbs;ofi_sl' FI_PROVIDER='shm,verbs;ofi_sl'
	selects ok 'the hook serves' 'verbs;ofi_rxm' FI_PROVIDER=verbs,tcp,shm FI_HOOK=sl
}

warns_of_a_filter_without_us() {
	selects warning 'not set' 'verbs;ofi_rxm'
	selects warning 'does not select' '' FI_PROVIDER=ofi_sl
	selects warning 'does not select' 'tcp;ofi_rxm' FI_PROVIDER=tcp FI_HOOK=sl
	selects warning 'does not select' 'tcp;ofi_rxm' FI_PROVIDER=^verbs FI_HOOK=sl
	selects ok 'the hook serves' 'verbs;ofi_rxm' FI_PROVIDER=^tcp FI_HOOK=sl
}

proves_the_hook() {
	run_check 0 FI_HOOK='noop;sl'
	found hook ok 'ofi_sl serves verbs;ofi_rxm on sim000, through .*libhook_sl-fi.so'
	holds '[.checks[].name] | join(" ") | startswith("libfabric plugin selected " +
		"settings devices port memlock bound connection sa paths levels ibacm")'
	found selected ok
	run_check 0 FI_HOOK=ofi_hook_sl FI_OFI_SL_HOOK_ENDPOINTS=all
	found hook ok 'verbs;ofi_rxm and verbs on'
}

finds_the_hook_off() {
	run_check 0 FI_HOOK=noop,sl
	found hook warning 'no "sl" in FI_HOOK=noop,sl.*";"'
	found selected warning
	run_check 0 FI_OFI_SL_HOOK_FALLBACK=0
	found hook warning 'no effect.*export FI_HOOK=sl'
}

finds_the_hook_missing() {
	mkdir alone
	cp "$plugins/libverbs_sl-fi.so" alone
	run_check 1 FI_HOOK=sl FI_PROVIDER_PATH="$work/alone"
	found plugin ok
	found hook failed 'loaded no libhook_sl-fi.so.*FI_PROVIDER_PATH'
}

# A provider from before the hook lacks the call that the hook's plug-in makes.
finds_the_hook_idle() {
	mkdir mixed
	cp "$plugins/libverbs_sl-fi.so" mixed
	sed 's/sl_hook_fabric/no_such_symbol/g' "$plugins/libhook_sl-fi.so" >mixed/libhook_sl-fi.so
	run_check 1 FI_HOOK=sl FI_PROVIDER_PATH="$work/mixed"
	found hook failed 'stock serves verbs;ofi_rxm on sim000.*one release'
}

# goes_round TITLE VARIABLE: the MPI on PATH needs that, and the fix gives it.
goes_round() {
	run_check 0 FI_PROVIDER='verbs;ofi_sl'
	found selected ok
	found mpi warning "$1.* go round ofi_sl.*$2"'.*eval "\$\(fi_sl env\)"'
	eval "$(fi_sl env)"
	run_check 0
	found mpi ok "$1"
}

finds_open_mpi() {
	goes_round 'Open MPI' OMPI_MCA_pml
	found selected ok
	# A job that names only ofi_sl needs no hook, and no choice between two names.
	run_check 0 -u FI_HOOK -u OMPI_MCA_opal_common_ofi_provider_include \
		FI_PROVIDER='verbs;ofi_sl'
	found mpi ok
	run_check 0 -u OMPI_MCA_opal_common_ofi_provider_include
	found mpi warning 'values of OMPI_MCA_opal_common_ofi_provider_include '
	run_check 0 FI_PROVIDER=verbs
	found mpi warning 'values of FI_PROVIDER '
	run_check 0 -u OMPI_MCA_mca_base_env_list_internal
	found mpi warning 'values of OMPI_MCA_mca_base_env_list_internal '
	run_check 0 OMPI_MCA_pml=ucx
	found mpi warning 'values of OMPI_MCA_pml '
}

# launcher_gives RESULT PATTERN VERSION-TEXT
launcher_gives() {
	mkdir -p bin
	printf '#!/bin/sh\necho "%s"\n' "$3" >bin/mpirun
	chmod +x bin/mpirun
	run_check 0 PATH="$work/bin:$PATH"
	found mpi "$1" "$2"
}

finds_other_launchers() {
	launcher_gives warning 'built without libfabric' \
		'HYDRA build details: --with-device=ch4:ucx'
	launcher_gives skipped 'is not Open MPI' 'Some MPI 1.0'
	run_check 0 PATH="$SL_PREFIX/bin"
	found mpi ok 'no mpirun'
}

check "check warns of a list that puts another provider first" warns_of_tcp_first
check "check warns of a list that leaves ofi_sl out" warns_of_a_filter_without_us
check "check proves that the hook serves a domain" proves_the_hook
check "check finds a hook that is meant to be on" finds_the_hook_off
check "check fails a hook whose plug-in is missing" finds_the_hook_missing
check "check fails a hook that leaves the domain to stock" finds_the_hook_idle
check "check finds that a plain mpirun of Open MPI goes round" finds_open_mpi
check "check names an MPI that it cannot vouch for" finds_other_launchers

require_micromamba "check with MPICH, Intel MPI and libfabric.conf"

finds_mpich() {
	PATH=$SL_PREFIX/bin:$(conda_prefix mpich=5.0)/bin:$PATH
	goes_round MPICH MPIR_CVAR_CH4_NETMOD
	found mpi ok 'its own libfabric'
	run_check 0 -u FI_HOOK
	found mpi warning 'values of FI_HOOK '
	out=$(env -u FI_PROVIDER_PATH fi_sl check --format json) || true
	found mpi warning 'values of FI_PROVIDER_PATH '
}

# From a folder of its own, Intel's libfabric does not find another rdma-core.
knows_intels_libfabric() {
	local root
	root=$(conda_prefix impi_rt=2021.17)
	mkdir intel
	ln -s "$root/lib/libfabric.so.1" intel
	export I_MPI_ROOT=$root FI_PROVIDER_PATH=$root/lib:$plugins
	PATH=$SL_PREFIX/bin:$root/bin:$PATH LD_LIBRARY_PATH+=:$work/intel

	run_check 1 FI_PROVIDER='verbs;ofi_sl'
	found libfabric ok 'of Intel MPI'
	found plugin failed 'only in the first folder.*fi_sl env'
	found selected warning 'only with FI_HOOK=sl.*fi_sl env'
	found mpi warning 'Intel MPI.*FI_PROVIDER_PATH, FI_HOOK, FI_PROVIDER '
	eval "$(fi_sl env)"
	run_check 1 -u FI_HOOK
	found bound failed 'only through the hook'
	run_check 0
	holds '[.checks[] | select(.result != "ok") | .name] - ["memlock", "paths", "levels"] == []'
	found hook ok 'ofi_sl serves'
}

# The path is compiled in, so a copy gets another, as it did from conda.
use_libfabric_2() {
	local prefix
	prefix=$(conda_prefix libfabric=2.6)
	mkdir -p two
	[ -e two/libfabric.so.1 ] || python3 - "$prefix" <<-'END'
		import sys
		old = (sys.argv[1] + "/etc/libfabric.conf").encode()
		library = open(sys.argv[1] + "/lib/libfabric.so.1", "rb").read()
		new = b"two/libfabric.conf".ljust(len(old), b"\0")
		open("two/libfabric.so.1", "wb").write(library.replace(old, new))
	END
	LD_LIBRARY_PATH+=:$work/two
	rm -rf two/libfabric.conf
}

reads_the_conf() {
	run_check 0
	found conf ok 'reads no libfabric.conf'
	use_libfabric_2
	run_check 0
	found conf ok 'there is no two/libfabric.conf'
	printf '%s\n' '# FI_PROVIDER=tcp' '' FI_HOOK=sl FI_OFI_SL_CQ_BATCH=8 >two/libfabric.conf
	printf FI_PROVIDER=verbs >>two/libfabric.conf
	run_check 0
	found conf ok 'sets FI_HOOK, FI_OFI_SL_CQ_BATCH, FI_PROVIDER null$'
	found selected ok '"verbs" in libfabric.conf'
	found settings ok 'CQ_BATCH=8 \(libfabric.conf:4\)'
	found hook ok 'ofi_sl serves'
	# MPICH's own libfabric does not read that file.
	run_check 0 PATH="$SL_PREFIX/bin:$(conda_prefix mpich=5.0)/bin" MPIR_CVAR_CH4_NETMOD=ofi
	found mpi warning 'values of FI_PROVIDER '
	echo FI_OFI_SL_CQ_BTACH=8 >two/libfabric.conf
	run_check 0
	found settings warning 'CQ_BTACH=8 \(libfabric.conf:1\) is not a setting'
}

knows_who_wins() {
	local provider
	use_libfabric_2
	echo 'FI_PROVIDER=tcp' >two/libfabric.conf
	selects warning '"tcp" in libfabric.conf' tcp
	selects ok '' 'verbs;ofi_sl' FI_PROVIDER='verbs;ofi_sl'
	found conf ok 'the environment overrides FI_PROVIDER'

	echo FI_PREFER_SYSCONFIG=yes >>two/libfabric.conf
	[ "$(first_provider FI_PROVIDER='verbs;ofi_sl')" = tcp ]
	run_check 0 FI_PROVIDER='verbs;ofi_sl'
	found conf warning "overrides the environment's FI_PROVIDER.*FI_PREFER_SYSCONFIG=0"
	found selected warning '"tcp" in libfabric.conf'
	selects ok '' 'verbs;ofi_sl' FI_PROVIDER='verbs;ofi_sl' FI_PREFER_SYSCONFIG=0

	for provider in 'verbs;ofi_sl' 'verbs;ofi_rxm'; do
		printf '%s\n' FI_PREFER_SYSCONFIG=1 "FI_PROVIDER=$provider" FI_HOOK=sl \
			FI_OFI_SL_CQ_BATCH=8 >two/libfabric.conf
		run_check 0 FI_OFI_SL_CQ_BATCH=bad
		found settings ok 'CQ_BATCH=8'
		found connection ok
		found hook ok 'ofi_sl serves'
	done
}

skips_what_the_options_cannot_unset() {
	use_libfabric_2
	printf '%s\n' FI_OFI_SL_PATH_SOURCE=fixed FI_OFI_SL_SERVICE_LEVEL=3 >two/libfabric.conf
	out=$(fi_sl check --format json --source cm) || true
	found sa ok
	found bound skipped 'cannot unset FI_OFI_SL_SERVICE_LEVEL'
}

# misreads PATTERN TEXT: libfabric itself must miss ofi_sl with that file.
misreads() {
	printf %b "$2" >two/libfabric.conf
	[ "$(first_provider)" != 'verbs;ofi_sl' ]
	run_check 0
	found conf warning "misreads two/libfabric.conf: line $1"
	found selected warning
}

names_misread_lines() {
	local good='FI_PROVIDER=verbs;ofi_sl'
	use_libfabric_2
	misreads '1 .*byte order mark' "\xef\xbb\xbf$good\n"
	misreads '2 .*CRLF' "\xef\xbb\xbf# site\r\n$good\r\n"
	misreads '1 .*alone ends no line' "# site\r$good\r"
	misreads '1 .*UTF-16' '\xff\xfeF\0I\0_\0\n\0'
	misreads '1 keeps the quotes' 'FI_PROVIDER="verbs;ofi_sl"\n'
	misreads '1 keeps the space' "$good \n"
	misreads '1 keeps the comment' "$good # ours\n"
	misreads '1 .*space before' 'FI_PROVIDER = verbs;ofi_sl\n'
	misreads '1 .*"export"' "export $good\n"
	misreads '2 .*earlier line' "FI_PROVIDER=tcp\n$good\n"
	misreads '1 is cut' "FI_PROVIDER=$(printf 'x%.0s' {1..2048}),verbs;ofi_sl\n"
	# shellcheck disable=SC2016
	misreads '1 .*capitals.*2 .*no "=".*3 .*only FI_.*4 .*expanded.*and 1 more' \
		'fi_provider=x\nFI_PROVIDER: x\nOMPI_MCA_pml=cm\nFI_X=$HOME\na\nb\n'
	rm two/libfabric.conf
	mkdir two/libfabric.conf
	run_check 0
	found conf warning 'cannot be read'
}

check "check finds that a plain mpirun of MPICH goes round" finds_mpich
check "check knows Intel's libfabric, and passes it after fi_sl env" knows_intels_libfabric
check "check reads libfabric.conf" reads_the_conf
check "check knows whether that file or the environment wins" knows_who_wins
check "check says when an option cannot undo that file" skips_what_the_options_cannot_unset
check "check names the lines that libfabric misreads" names_misread_lines
