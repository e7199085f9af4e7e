#!/bin/bash
# What configure says, and what "make install" gives.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PKG_CONFIG_PATH=$SL_PREFIX/lib/pkgconfig

# Lines of "PKG-CONFIG-MODULE DEBIAN-PACKAGE".
requirements() {
	sed -En 's/^SL_REQUIRE\([^,]*, \[([a-z]*)[^,]*, \[([^]]*)\].*/\1 \2/p' \
		"$SL_SOURCE/configure.ac" | grep .
}

# On a copy, since configure refuses a tree that was configured in place.
configure() {
	local copy
	copy=$(mktemp -d -p "$work")
	cp -R "$SL_SOURCE"/{configure,config,include} "$copy"
	chmod -R u+w "$copy"
	(cd "$copy" && ./configure "$@")
}

names_missing_libraries() {
	local module package
	cat >"$work/pkg-config" <<-'END'
		#!/bin/sh
		case " $* " in *" $HIDDEN "*) exit 1 ;; esac
		exec pkg-config "$@"
	END
	chmod +x "$work/pkg-config"
	requirements | while read -r module package; do
		HIDDEN=$module fails_with "$module.* is missing: install $package" \
			configure PKG_CONFIG="$work/pkg-config"
	done
}

requirements_get_installed() {
	local package
	requirements | while read -r _ package; do
		grep -w -- "$package" "$SL_SOURCE/scripts/deps"
		grep -w -- "$package" "$SL_SOURCE/debian/control"
	done
}

exports_only_entry_points() {
	nm -D --defined-only --format=just-symbols \
		"$FI_PROVIDER_PATH"/lib{hook,verbs}_sl-fi.so | grep -v ':$' | xargs |
		diff <(echo fi_prov_ini fi_prov_ini sl_hook_fabric) -
}

only_programs_link_jansson() {
	local plugin=$FI_PROVIDER_PATH/libverbs_sl-fi.so
	readelf -d "$SL_PREFIX/bin/fi_sl" | grep 'NEEDED.*libjansson'
	readelf -d "$SL_PREFIX/bin/fi_msg_bw" | grep 'NEEDED.*libjansson'
	readelf -W --dynamic --symbols "$plugin" >"$work/plugin"
	grep 'NEEDED.*libfabric' "$work/plugin"
	if grep -E 'jansson|json_' "$work/plugin"; then
		return 1
	fi
}

pkg_config_describes_the_prefix() {
	pkg-config --cflags ofi_sl | grep -F -- "-I$SL_PREFIX/include"
	[ "$(pkg-config --variable=providerdir ofi_sl)" = "$FI_PROVIDER_PATH" ]
	head -n 1 "$SL_SOURCE/debian/changelog" |
		grep -F "($(pkg-config --modversion ofi_sl))"
}

# compile COMPILER ARGUMENT...: with only what pkg-config gives.
compile() {
	local flags
	read -ra flags < <(pkg-config --cflags --libs ofi_sl)
	"$@" -Wall -Wextra -Wpedantic -Werror "${flags[@]}"
}

# header_compiles COMPILER LANGUAGE STANDARD...
header_compiles() {
	local standard
	for standard in "${@:3}"; do
		compile "$1" -x "$2" -std="$standard" -fsyntax-only - \
			<<<'#include <rdma/fi_ext_sl.h>'
	done
}

example_runs() {
	local run=("$SL_SOURCE/tests/beds/sim/run" "$work/stats" 127.101.0.1)
	compile cc "$SL_SOURCE/examples/stats.c" -o "$work/stats"
	FI_PROVIDER="verbs;ofi_sl" "${run[@]}" |
		diff <(echo '1000 receives: 384 on the device, 616 waiting') -
	FI_PROVIDER=verbs fails_with 'fi_sl_get_stats: .*not implemented' "${run[@]}"
}

check "configure names each missing library's package" names_missing_libraries
check "configure names uthash's package" fails_with "install uthash-dev" \
	configure ac_cv_header_uthash_h=no
check "scripts/deps and the Debian package install what configure requires" \
	requirements_get_installed
check "the plug-ins export only their entry points" exports_only_entry_points
check "the programs link jansson, and the plug-in does not" \
	only_programs_link_jansson
check "pkg-config gives the installed folders and the package's version" \
	pkg_config_describes_the_prefix
check "the header compiles alone as C" header_compiles cc c c99 c17
check "the header compiles alone as C++" header_compiles c++ c++ c++11 c++20
check "the example reads statistics on ofi_sl, and none on verbs" example_runs
