# shellcheck shell=bash
# Makes what QEMU boots. It needs cache.bash.

unpack_kernel() {
	unpack . "linux-image-$1"
	depmod -b . "$1"
}

# start_image RELEASE MODULE...: puts that kernel into the current folder, and
# into root/ the files of an initramfs that loads those modules. A line of
# root/modules/order is a module's file and its parameters.
start_image() {
	local kernel module
	kernel=$(cached "linux-image-$1" unpack_kernel "$1")
	cp "$kernel/boot/vmlinuz-$1" vmlinuz
	mkdir -p root/{bin,modules,host}
	cp "$(command -v busybox)" root/bin/busybox
	cp "$(dirname "${BASH_SOURCE[0]}")/init" root/init
	modprobe -d "$kernel" -S "$1" -a --show-depends virtio_pci 9pnet_virtio 9p \
		"${@:2}" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
		while read -r module; do
			cp "$module" root/modules/
			basename "$module" >>root/modules/order
		done
}

finish_image() {
	(cd root && find . | cpio --quiet -o -H newc) >initramfs
	rm -r root
}
