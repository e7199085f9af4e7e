#!/bin/bash
# The RDM engine against the last release whose RDM was libfabric's rxm.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

release=4ef775c

# Builds its plug-in once, and prints the folder.
old_plugin() (
	set -e
	unset MAKEFLAGS MAKELEVEL
	cache=${XDG_CACHE_HOME:-$HOME/.cache}/ofi_sl
	folder=$cache/release-$release
	mkdir -p "$folder"
	exec 9>"$folder/lock"
	flock 9
	if [ ! -e "$folder/libverbs_sl-fi.so" ]; then
		sources=$(mktemp -d)
		trap 'rm -rf "$sources"' EXIT
		git -C "$SL_SOURCE" archive $release | tar -x -C "$sources"
		cd "$sources"
		{
			autoreconf -fi
			./configure --quiet CFLAGS=-O1
			make -s -j"${SL_JOBS:-$(nproc)}" libverbs_sl-fi.la
		} >&2
		cp .libs/libverbs_sl-fi.so "$folder/new"
		mv "$folder/new" "$folder/libverbs_sl-fi.so"
	fi
	echo "$folder"
)

if [ "${SL_BED-}" != guest ]; then
	if ! git -C "$SL_SOURCE" cat-file -e "$release^{commit}" 2>/dev/null; then
		skip "RDM with release $release" "git does not have that commit here"
		exit
	fi
	SL_OLD_PLUGIN=$(old_plugin)
	export SL_OLD_PLUGIN
	[ -n "$SL_OLD_PLUGIN" ] || exit 1
fi
enter_guest

# interoperates WHO-CONNECTS [VARIABLE=VALUE]
interoperates() {
	check "RDM with release $release: the $1 one connects${2:+, $2}" \
		timeout 300 env "${@:2}" "$SL_BUILD/tests/interop/two_releases" \
		"$SL_OLD_PLUGIN" "$1"
}

interoperates old
interoperates new FI_OFI_RXM_USE_SRX=1
interoperates new FI_OFI_RXM_USE_RNDV_WRITE=1
