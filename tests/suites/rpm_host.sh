#!/bin/bash
# The RPM packages, which rpmbuild makes from the tarball. None is installed.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
unset MAKEFLAGS MAKELEVEL

if ! command -v rpmbuild >/dev/null; then
	skip "the RPM packages" "rpmbuild is not installed"
	exit
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
version=$(PKG_CONFIG_PATH=$SL_PREFIX/lib/pkgconfig pkg-config --modversion ofi_sl)
libdir=$(rpm --eval '%{_libdir}')
isa=$(rpm --eval '%{?_isa}')
declare -A packages=(
	[main]="$work/RPMS/*/ofi_sl-$version-*"
	[devel]="$work/RPMS/*/ofi_sl-devel-$version-*"
	[msg_bw]="$work/RPMS/*/ofi_sl-msg-bw-$version-*"
	[source]="$work/SRPMS/ofi_sl-$version-*"
)

# Debian has none of the build requirements under their RPM names. Optimising,
# or running libtool with bash, would only make the suite slower.
packages_build() {
	make -s -C "$SL_BUILD" dist
	mv "$SL_BUILD/ofi_sl-$version.tar.gz" "$work"
	CONFIG_SHELL=/bin/sh rpmbuild -ta --nodeps \
		--define "_topdir $work" --define "_tmppath $work" \
		--define "_dbpath $work/db" --define 'optflags -O0' \
		--define '_smp_mflags -j1' "$work/ofi_sl-$version.tar.gz"
}

# query PACKAGE OPTION...
query() {
	rpm --dbpath "$work/db" --query "${@:2}" --package \
		"$(compgen -G "${packages[$1]}")"
}

# files PACKAGE: without folders, and without what rpmbuild itself adds.
files() {
	query "$1" --queryformat '[%{FILEMODES:perms} %{FILENAMES}\n]' |
		sed -En '\,/usr/(share/(doc|licenses)|lib/\.build-id)/,d
			s/\.gz$//; s/^[^d]\S* //p' | sort
}

# installed FOLDER...: what "make install" puts there, under the packages' paths.
installed() {
	(cd "$SL_PREFIX" && find "$@" -type f ! -name '*.la') |
		sed -E "s,^lib/,$libdir/,; s,^[^/],/usr/&," | sort
}

packages_have_what_is_installed() {
	diff <(installed bin lib/libfabric share | grep -v fi_msg_bw) <(files main)
	diff <(installed bin share | grep fi_msg_bw) <(files msg_bw)
	diff <(installed include lib/pkgconfig) <(files devel)
}

# lists PACKAGE OPTION PATTERN...: each pattern matches a whole line.
lists() {
	local pattern
	query "$1" "$2" | tee "$work/list"
	for pattern in "${@:3}"; do
		grep -Eqx -- "$pattern" "$work/list" || {
			echo "No line is $pattern"
			return 1
		}
	done
}

plugins_provide_nothing() {
	query main --provides | diff - <(printf "ofi_sl%s = $(query main \
		--queryformat '%{EVR}')\n" "" "$isa")
}

build_requires_what_configure_does() {
	local names
	mapfile -t names < <(grep -Eo '[a-z-]+-devel' "$SL_SOURCE/configure.ac" |
		grep -v cmocka | sed 's/$/( .*)?/')
	lists source --requires 'libfabric-devel >= 1\.17' "${names[@]}"
}

packaged_files_run() {
	local package
	for package in main msg_bw; do
		rpm2cpio "$(compgen -G "${packages[$package]}")" |
			cpio --quiet -id -D "$work/root"
	done
	FI_PROVIDER_PATH=$work/root$libdir/libfabric FI_OFI_SL_STATS=1 \
		"$SL_SOURCE/tests/beds/sim/run" "$work/root/usr/bin/fi_msg_bw" \
		-p "verbs;ofi_sl" --loopback -s 127.101.0.1 -v -S 8,4k -I 64 2>&1 |
		tee "$work/output"
	grep -Eq '^ofi_sl stats:.* tx_requests=[1-9]' "$work/output"
}

check "rpmbuild makes the packages from the tarball" packages_build
check "they have each file that make installs, and no other" \
	packages_have_what_is_installed
check "ofi_sl has the plug-in, the hook, the licences and the documents" \
	lists main --list "$libdir"/libfabric/lib{verbs,hook}'_sl-fi\.so' \
	'.*/COPYING' '.*/GPL-2\.0-only\.txt' '.*/README\.md' '.*/docs/mpi\.md'
check "ofi_sl requires libfabric 1.17, and the libraries that it links" \
	lists main --requires 'libfabric(\(.*\))? >= 1\.17' \
	'libibverbs\.so\.1.*' 'librdmacm\.so\.1.*' 'libjansson\.so\.4.*'
check "ofi_sl does not offer its plug-ins as libraries" plugins_provide_nothing
check "ofi_sl-msg-bw conflicts with fabtests, which has that program too" \
	lists msg_bw --conflicts fabtests
check "ofi_sl-devel requires the same release, and libfabric's headers" \
	lists devel --requires "ofi_sl(\(.*\))? = $version-.*" \
	'libfabric-devel(\(.*\))? >= 1\.17'
check "the source package requires what configure does" \
	build_requires_what_configure_does
check "the packaged program runs on the packaged plug-in" packaged_files_run
