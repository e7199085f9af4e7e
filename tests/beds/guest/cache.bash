# shellcheck shell=bash
# How the guests download Debian's packages, and keep what they make of them.
# A package is unpacked and never installed.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/ofi_sl
PATH=$PATH:/usr/sbin:/sbin
shopt -s inherit_errexit

# cached NAME COMMAND...: prints the cache's folder NAME. If that is missing,
# the command first makes its contents, in an empty current folder.
cached() (
	folder=$cache/$1
	mkdir -p "$cache"
	exec 9>"$folder.lock"
	flock 9
	if [ ! -d "$folder" ]; then
		work=$(mktemp -d "$cache/work.XXXXXX")
		trap 'rm -rf "$work"' EXIT
		cd "$work" || exit
		"${@:2}" >&2
		chmod 755 "$work"
		mv "$work" "$folder"
	fi
	echo "$folder"
)

# digest FILE-OR-FOLDER...: a short name that changes with their contents.
digest() {
	find "$@" -type f -print0 | LC_ALL=C sort -z | xargs -0 cat |
		sha256sum | cut -c1-12
}

# download PACKAGE...: into the current folder.
download() {
	echo "Downloading $*"
	apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@"
}

# unpack FOLDER PACKAGE...
unpack() {
	local file
	download "${@:2}"
	for file in ./*.deb; do
		dpkg-deb -x "$file" "$1"
		rm "$file"
	done
}

# Prints the release of Debian's current kernel, as "uname -r" would.
kernel_release() {
	apt-cache depends linux-image-amd64 |
		sed -n 's/^ *Depends: linux-image-//p' | grep . && return
	echo "apt knows no linux-image-amd64: run apt-get update" >&2
	return 1
}
