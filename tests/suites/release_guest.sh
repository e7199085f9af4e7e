#!/bin/bash
# The three ways that the last commit reaches a user: a clone, the tarball and
# the Debian packages. Each is installed, and its source deleted, before it runs.
# The README's commands and the demos then run on the packages alone.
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

package_has_the_hook_and_needs_libfabric() {
	local package=("$SL_RELEASE"/ofi-sl_*.deb)
	dpkg-deb --contents "${package[0]}" | grep '/libfabric/libhook_sl-fi\.so$'
	dpkg-deb --field "${package[0]}" Depends | grep -o 'libfabric[^,]*' |
		diff <(echo 'libfabric1 (>= 1.17)') -
}

user_has_the_demos_and_a_program() {
	cp "$SL_SOURCE"/scripts/demo{,-speed} "$SL_RELEASE"
	mpicc.openmpi -O2 -o "$SL_RELEASE/program" "$SL_SOURCE/tests/mpi/exchange.c"
}

main_job_runs() {
	FI_PROVIDER="verbs;ofi_sl" FI_OFI_SL_STATS=1 "$1/bin/fi_msg_bw" --loopback \
		-s "$SL_ADDRESS" -v -S 8,4k -I 64 2>&1 | tee "$TMPDIR/output"
	grep -Eq '^ofi_sl stats:.* tx_requests=[1-9]' "$TMPDIR/output"
}

runs_from() {
	FI_PROVIDER_PATH=$SL_RELEASE/$1/lib/libfabric main_job_runs "$SL_RELEASE/$1"
}

# The guest's changes to the host's files stay in its own memory. The build's
# installed files are hidden, so that nothing can use them.
install_packages() {
	local folder layer
	for folder in /usr /var/lib/dpkg; do
		layer=$(mktemp -d)
		mkdir "$layer"/{upper,work}
		mount -t overlay overlay "$folder" \
			-o "lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work"
	done
	dpkg --log=/dev/null --no-triggers --install "$SL_RELEASE"/*.deb
	mount -t tmpfs hidden "$SL_PREFIX"
}

packages_run() {
	install_packages
	main_job_runs /usr
	pkg-config --exists ofi_sl
	test -f /usr/include/rdma/fi_ext_sl.h
}

speed_demo_runs() {
	./demo-speed -I 640 -w 64 | tee "$TMPDIR/output"
	[ "$(grep -Ec '^ +(8|4096) +(1|64) .*x .*x$' "$TMPDIR/output")" -eq 4 ]
}

# Each host of Soft-InfiniBand has mounts of its own.
packages_install_on_two_hosts() {
	install_packages
	on 1 bash -ec "$(declare -f install_packages); install_packages"
}

# The script fails by itself if ofi_sl's column is wrong.
demo_runs() {
	./demo | tee "$TMPDIR/output"
	[ "$(grep -c ' h[01] to h[01] ' "$TMPDIR/output")" -eq 6 ]
}

# readme COMMAND [ARGUMENT...]: runs a command that the README gives, in this shell.
readme() {
	sed -En 's/ +#.*//; s/^    //p' "$SL_SOURCE/README.md" | grep -Fx -- "$1"
	eval "$*"
}

# These describe the cluster and its slow emulation, and none names a provider.
describe_the_cluster() {
	local shell
	shell=$(command -v remote-shell)
	printf '%s slots=1\n' h0 h1 >"$TMPDIR/hostfile"
	export OMPI_MCA_orte_default_hostfile=$TMPDIR/hostfile \
		OMPI_MCA_plm_rsh_agent=$shell \
		OMPI_MCA_hwloc_base_binding_policy=none \
		OMPI_MCA_mpi_yield_when_idle=1 \
		OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
		HWLOC_COMPONENTS=-x86,-pci,-opencl,-gl
}

# shellcheck disable=SC2016 # The README has it so.
readme_env() {
	describe_the_cluster
	readme 'eval "$(fi_sl env)"'
}

readme_check_passes() {
	readme_env
	readme 'fi_sl check'
}

# Stock verbs would send both directions on one SL.
readme_job_runs() {
	local job
	readme_env
	counts_clear
	trap 'touch "$TMPDIR/stop"; cat "$TMPDIR/job"' EXIT
	readme 'mpirun ./program' 'until' "$TMPDIR/stop" >"$TMPDIR/job" 2>&1 </dev/null &
	job=$!
	await grep -q passed "$TMPDIR/job"
	readme 'fi_sl top' | tee "$TMPDIR/top"
	touch "$TMPDIR/stop"
	wait $job
	grep -E " yes .* $(sm_sl 0 1) .*\./program" "$TMPDIR/top"
	has_sm_sl 'rc|rc-ack' 0 1
	has_sm_sl 'rc|rc-ack' 1 0
}

case ${SL_BED-} in
guest)
	cd "$SL_RELEASE" || exit
	check "the main job runs from the clone's prefix" runs_from from-clone
	check "the main job runs from the tarball's prefix" runs_from from-tarball
	check "the packages install, and need no FI_PROVIDER_PATH" packages_run
	check "the speed demo runs on the packages" speed_demo_runs
	exit
	;;
softib)
	enter_softib
	cd "$SL_RELEASE" || exit
	check "the packages install on two hosts" packages_install_on_two_hosts
	check "the demo runs on the packages" demo_runs
	check "the README's fi_sl check passes" readme_check_passes
	check "the README's mpirun is on OpenSM's SLs, and its fi_sl top shows it" \
		readme_job_runs
	exit
	;;
esac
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
check "ofi-sl has the hook, and needs libfabric 1.17" \
	package_has_the_hook_and_needs_libfabric
check "an MPI program builds beside copies of the demos" \
	user_has_the_demos_and_a_program
rm -rf "$sources"
"$SL_SOURCE/tests/beds/guest/run" "$0" &&
	"$SL_SOURCE/tests/beds/softib/run" "$0"
