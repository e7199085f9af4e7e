# shellcheck shell=bash
# What the end-to-end suites share. They differ in the device and the libfabric
# that the same programs meet.

# run_programs LABEL [VARIABLE=VALUE...]: runs those in $programs, or all.
run_programs() {
	local label=$1 name
	shift
	for name in ${programs:-$(basename -s .c "$SL_SOURCE"/tests/e2e/*.c)}; do
		{
			timeout 600 env "$@" "${e2e_build:-$SL_BUILD}/tests/e2e/$name" ||
				echo "not ok - ended with status $?"
		} | sed -Eu "/^(1\.\.|# (not )?ok )/d
			s/^((not )?ok)( [0-9]+)? (-|(# SKIP)) /\1 - $name, $label: \5 /
			s/:  /: /"
	done
}

# Enters the guest, and gives its device a second address.
enter_e2e_guest() {
	enter_guest
	export SL_OTHER_ADDRESS=192.0.2.2
	ip address add "$SL_OTHER_ADDRESS/24" dev "$SL_NETDEV"
}

# conda_prefix PACKAGE=VERSION: installs it once, and prints its folder.
conda_prefix() (
	cache=${XDG_CACHE_HOME:-$HOME/.cache}/ofi_sl
	prefix=$cache/${1/=/-}
	mkdir -p "$cache"
	exec 9>"$cache/conda-lock"
	flock 9
	if [ ! -e "$prefix/complete" ]; then
		rm -rf "$prefix"
		micromamba create --quiet --yes --prefix "$prefix" \
			--override-channels --channel conda-forge "$1" >&2 || exit
		touch "$prefix/complete"
	fi
	echo "$prefix"
)

# require_micromamba NAME: ends the suite as skipped if it is missing.
require_micromamba() {
	command -v micromamba >/dev/null && return
	skip "$1" "micromamba, which fetches that package, is not installed"
	exit 0
}

without_plugin() {
	FI_PROVIDER_PATH='' "$@"
}

# same_list [VARIABLE=VALUE...] fi_info [OPTION...]
same_list() {
	# The shared-memory providers put the process's number in their addresses.
	local before after unnumber='s,(fi_(shm|sm2)://)[0-9]+,\1,'
	before=$(without_plugin env "$@" -v)
	after=$(env "$@" -v 2>&1)
	grep -q 'prov_name: verbs' <<<"$before"
	diff <(sed -E "$unnumber" <<<"$before") <(sed -E "$unnumber" <<<"$after")
}

# providers_are LIST [VARIABLE=VALUE...] fi_info [OPTION...]
providers_are() {
	diff <(echo "$1") <(env "${@:2}" | sed -n 's/^provider: //p' | sort -u)
}

lists_every_setting() {
	local listed name count=0
	listed=$(env "$@" fi_info -e | tr -d '\0')
	while read -r name; do
		grep -A1 "^# $name:" <<<"$listed" | grep 'default: '
		count=$((count + 1))
	done < <(sed -n 's/^\.B \(FI_OFI_SL_[A-Z_]*\)$/\1/p' \
		"$SL_SOURCE/man/fi_ofi_sl.7")
	[ "$count" -ge 8 ]
}

# check_fi_info LABEL [VARIABLE=VALUE...]: what needs a process of its own.
check_fi_info() {
	local label="fi_info, $1:"
	shift
	check "$label the full list is as without the plug-in" \
		same_list "$@" FI_OFI_SL_SERVICE_LEVEL=abc fi_info
	check "$label so is the list for FI_PROVIDER=verbs" \
		same_list "$@" FI_PROVIDER=verbs fi_info
	check "$label excluding ofi_sl does not ask for it" \
		same_list "$@" 'FI_PROVIDER=^ofi_sl' fi_info -t FI_EP_MSG
	check "$label FI_PROVIDER alone selects ofi_sl" \
		providers_are 'verbs;ofi_sl' "$@" 'FI_PROVIDER=verbs;ofi_sl' fi_info
	check "$label a bad setting is named with its range" \
		fails_with 'FI_OFI_SL_SERVICE_LEVEL.*0 to 15' env "$@" \
		'FI_PROVIDER=verbs;ofi_sl' FI_OFI_SL_SERVICE_LEVEL=16 fi_info
	check "$label -e lists every setting" lists_every_setting "$@"
}
