#!/bin/bash
# The three ways that the last commit reaches a user: a clone, the tarball and
# the Debian packages. Each is installed, and its source deleted, before it runs.
# shellcheck source=tests/tap.sh
. "$SL_SOURCE/tests/tap.sh"
unset FI_PROVIDER_PATH MAKEFLAGS MAKELEVEL
PATH=${PATH#"$SL_PREFIX/bin:"}

install_to() {
	./configure --quiet --prefix="$SL_RELEASE/$1"
	make -s install
}

clone_installs() {
	git clone --quiet "$SL_SOURCE" "$sources/clone"
	cd "$sources/clone"
	autoreconf -fi
	install_to from-clone
}

tarball_is_complete() {
	cd "$sources/clone"
	make -s dist
	tar -xf ofi_sl-*.tar.gz -C "$sources"
	git ls-files | grep -vx .gitignore | (cd "$sources"/ofi_sl-* && xargs ls)
}

# Users of the tarball need no autotools.
tarball_installs() {
	cd "$sources"/ofi_sl-*
	AUTOCONF=false AUTOHEADER=false AUTOMAKE=false ACLOCAL=false \
		install_to from-tarball
	make -s distclean
}

packages_build() {
	cd "$sources"/ofi_sl-*
	dpkg-buildpackage --no-sign --build=binary
	cp ../ofi-sl_*.deb ../ofi-sl-dev_*.deb "$SL_RELEASE"
}

main_job_runs() {
	FI_PROVIDER="verbs;ofi_sl" FI_OFI_SL_STATS=1 "$1/bin/fi_msg_bw" --loopback \
		-s "$SL_ADDRESS" -v -S 8,4k -I 64 2>&1 | tee "$TMPDIR/output"
	grep -Eq '^ofi_sl stats:.* tx_requests=[1-9]' "$TMPDIR/output"
}

runs_from() {
	FI_PROVIDER_PATH=$SL_RELEASE/$1/lib/libfabric main_job_runs "$SL_RELEASE/$1"
}

# The guest's changes to the host's files stay in its own memory.
packages_run() {
	local folder layer
	for folder in /usr /var/lib/dpkg; do
		layer=$(mktemp -d)
		mkdir "$layer"/{upper,work}
		mount -t overlay overlay "$folder" \
			-o "lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work"
	done
	dpkg --log=/dev/null --no-triggers --install "$SL_RELEASE"/*.deb
	main_job_runs /usr
	pkg-config --exists ofi_sl
	test -f /usr/include/rdma/fi_ext_sl.h
}

if [ "${SL_BED-}" = guest ]; then
	check "the main job runs from the clone's prefix" runs_from from-clone
	check "the main job runs from the tarball's prefix" runs_from from-tarball
	check "the packages install, and need no FI_PROVIDER_PATH" packages_run
	exit
fi
if [ ! -e "$SL_SOURCE/.git" ]; then
	skip "a clone, the tarball and the packages" "this is not a git checkout"
	exit
fi

SL_RELEASE=$(mktemp -d)
export SL_RELEASE
trap 'rm -rf "$SL_RELEASE"' EXIT
sources=$SL_RELEASE/sources
check "a clone builds and installs" clone_installs
check "the tarball has every file in git" tarball_is_complete
check "the tarball builds and installs" tarball_installs
check "the Debian packages build from the tarball" packages_build
rm -rf "$sources"
"$SL_SOURCE/tests/beds/guest/run" "$0"
