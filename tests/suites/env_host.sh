#!/bin/bash
# What "fi_sl env" prints, for stand-ins of each MPI's launcher.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
plugins=$FI_PROVIDER_PATH
unset I_MPI_ROOT I_MPI_OFI_LIBRARY_INTERNAL
for name in $(compgen -e OMPI_) $(compgen -e PMIX_); do
	unset "$name"
done

# launcher_says TEXT: puts an mpirun on PATH, in a new $root.
launcher_says() {
	root=$(mktemp -d -p "$work")
	mkdir "$root/bin"
	printf '%s\n' "$1" >"$root/version"
	printf '#!/bin/sh\nexec /bin/cat "%s"\n' "$root/version" >"$root/bin/mpirun"
	chmod +x "$root/bin/mpirun"
	PATH=$root/bin:$PATH
}

hydra() {
	printf "HYDRA build details:\n  Configure options: '--with-device=%s' '%s'" \
		"$1" --with-libfabric=/opt/ofi
}

intel_launcher() {
	launcher_says 'Intel(R) MPI Library for Linux* OS, Version 2021.17'
	intel=$root/$1
	mkdir -p "$intel"
	: >"$intel/librxm-fi.so"
}

# finds NAME TEXT
finds() {
	launcher_says "$2"
	fi_sl env >"$work/found"
	fi_sl env --mpi "$1" | diff - "$work/found"
	[ "$(fi_sl env --mpi none)" != "$(<"$work/found")" ]
}

# The eval must fail too, or the job would start without ofi_sl.
refuses() {
	fails_with "$1" fi_sl env "${@:2}"
	if eval "$(fi_sl env "${@:2}")"; then
		return 1
	fi
}

refuses_launcher() {
	launcher_says "$1"
	refuses "$2"
}

a_relative_folder_becomes_absolute() {
	cd "$plugins/.."
	eval "$(FI_PROVIDER_PATH=libfabric fi_sl env --mpi none)"
	[ "${FI_PROVIDER_PATH%%:*}" = "$(realpath "$plugins")" ]
}

load_module() {
	fi_sl env --mpi "$1" --format modulefile >"$work/module"
	eval "$(modulecmd bash load "$work/module")"
}

load_lines() {
	eval "$(fi_sl env --mpi "$1")"
}

# openmpi4_joins_the_users_list LOAD
openmpi4_joins_the_users_list() {
	export OMPI_MCA_mca_base_env_list=A OMPI_MCA_mca_base_env_list_delimiter=,
	export FI_OFI_SL_STATS=1
	"$1" openmpi4
	[ -z "${OMPI_MCA_mca_base_env_list_internal-}" ]
	tr , '\n' <<<"$OMPI_MCA_mca_base_env_list" | LC_ALL=C sort | xargs |
		diff <(echo A FI_HOOK FI_OFI_SL_STATS FI_PROVIDER FI_PROVIDER_PATH) -
}

the_module_leaves_a_users_choice() {
	export FI_MR_CACHE_MONITOR=disabled
	load_module mpich
	eval "$(modulecmd bash unload "$work/module")"
	[ "$FI_MR_CACHE_MONITOR" = disabled ]
}

without_mpi_it_says_so() {
	local lines
	lines=$(PATH=$SL_PREFIX/bin fi_sl env 2>"$work/err")
	grep 'no mpirun on PATH' "$work/err"
	eval "$lines"
	[ "$FI_HOOK $FI_OFI_SL_HOOK_ENDPOINTS ${FI_PROVIDER-unset}" = "sl all unset" ]
}

keeps_what_is_set() {
	export FI_PROVIDER_PATH=/opt/other FI_HOOK=perf FI_MR_CACHE_MONITOR=disabled
	for _ in first second; do
		eval "$(fi_sl env --mpi mpich)"
		[ "$FI_PROVIDER_PATH" = "$(realpath "$plugins"):/opt/other" ]
		[ "$FI_HOOK $FI_MR_CACHE_MONITOR" = "sl;perf disabled" ]
	done
}

# The installation is copied to a folder whose name a shell or Tcl would run.
move_installation() {
	# shellcheck disable=SC2016
	moved=$work/'it'\''s "$(touch ran)" `touch ran` [exec touch ran] {\ é'
	rm -rf "$moved"
	mkdir -p "$moved/bin" "$moved/lib"
	cp "$SL_PREFIX/bin/fi_sl" "$moved/bin"
	cp -R "$plugins" "$moved/lib"
	unset FI_PROVIDER_PATH
	cd "$work"
}

a_folders_name_stays_text_for_sh() {
	move_installation
	# shellcheck disable=SC2016
	sh -c 'eval "$("$0" env --mpi mpich)" && printenv FI_PROVIDER_PATH' \
		"$moved/bin/fi_sl" | diff <(printf '%s\n' "$moved/lib/libfabric") -
	[ ! -e ran ]
}

a_missing_plugin_is_named() {
	move_installation
	rm "$moved/lib/libfabric/$1"
	fails_with "$1" "$moved/bin/fi_sl" env --mpi none
}

intels_folder_comes_first() {
	intel_launcher "$1"
	eval "$(fi_sl env)"
	[ "$FI_PROVIDER_PATH" = "$intel:$plugins:+$plugins/libverbs_sl-fi.so:+$plugins/libhook_sl-fi.so" ]
	[ "$FI_PROVIDER $FI_HOOK" = "verbs sl" ]
}

intel_on_another_libfabric_needs_no_folder_of_its_own() {
	launcher_says 'Intel(R) MPI Library for Linux* OS'
	fails_with "cannot find Intel MPI's" fi_sl env
	eval "$(I_MPI_OFI_LIBRARY_INTERNAL=0 fi_sl env)"
	[ "$FI_PROVIDER_PATH $FI_HOOK" = "$plugins sl" ]
}

# Open MPI 4's list may be in any order.
job_variables() {
	env | grep -E '^(FI|OMPI|PMIX|MPIR|I_MPI)_' |
		sed '/env_list/s/[=;]/\n/g' | sort
}

# module_does_as_the_shell MPI
module_does_as_the_shell() {
	local fi_sl
	intel_launcher lib
	move_installation
	fi_sl=$moved/bin/fi_sl
	# The modulefile must not hold what its writer happens to have set.
	FI_HOOK=perf "$fi_sl" env --mpi "$1" --format modulefile >"$work/module"
	(eval "$("$fi_sl" env --mpi "$1")" && job_variables) >"$work/wanted"
	eval "$(modulecmd bash load "$work/module")"
	job_variables | diff "$work/wanted" -
	eval "$(modulecmd bash unload "$work/module")"
	[ -z "$(job_variables)" ]
	[ ! -e ran ]
}

check "env finds Open MPI 4" finds openmpi4 'mpirun (Open MPI) 4.1.4'
check "env finds Open MPI 5" finds openmpi5 'mpirun (Open MPI) 5.0.11'
check "env finds MPICH" finds mpich "$(hydra ch4:ucx,ofi)"
check "env refuses an MPICH without libfabric" \
	refuses_launcher "$(hydra ch4:ucx)" 'built without libfabric'
check "env refuses an MPI that it does not know, and quotes it as text" \
	refuses_launcher $'mpirun (Open MPI) 4.0\e[2J' 'says "mpirun .* 4.0\\x1b'
check "env without an MPI is for other programs" without_mpi_it_says_so
check "env refuses an unknown --mpi" \
	refuses 'must be openmpi4' --mpi lam
check "env refuses an unknown --format" \
	refuses 'must be sh or modulefile' --format json
check "env refuses an operand" refuses 'takes no argument' mpich
check "env refuses a Hydra that does not name its device" \
	refuses_launcher 'HYDRA build details:' 'does not say which network'
check "env makes a relative folder absolute" a_relative_folder_becomes_absolute
check "env adds to a list that Open MPI 4 has already" \
	openmpi4_joins_the_users_list load_lines
check "env keeps the items and choices that are set, and adds none twice" \
	keeps_what_is_set
check "env finds a moved installation, whose name stays text" \
	a_folders_name_stays_text_for_sh
for plugin in libhook_sl-fi.so libverbs_sl-fi.so; do
	check "env names a missing $plugin" a_missing_plugin_is_named $plugin
done
for folder in lib libfabric/lib/prov opt/mpi/libfabric/lib/prov; do
	check "env puts Intel's $folder first" intels_folder_comes_first $folder
done
check "env follows I_MPI_OFI_LIBRARY_INTERNAL" \
	intel_on_another_libfabric_needs_no_folder_of_its_own

gives_up_on_a_launcher() {
	launcher_says ''
	printf '#!/bin/sh\nexec sleep 600\n' >"$root/bin/mpirun"
	fails_with 'mpirun --version did not end within 60 s' fi_sl env
}

check "env gives up on a launcher that hangs" gives_up_on_a_launcher

if ! command -v modulecmd >/dev/null; then
	skip "the modulefiles" "Environment Modules is not installed"
	exit 0
fi
for mpi in openmpi4 openmpi5 mpich intel none; do
	check "the modulefile for $mpi does as the shell lines, and unloads" \
		module_does_as_the_shell $mpi
done
check "the modulefile adds the loader's settings to Open MPI 4's list" \
	openmpi4_joins_the_users_list load_module
check "the modulefile leaves a user's own choice, also as it unloads" \
	the_module_leaves_a_users_choice
