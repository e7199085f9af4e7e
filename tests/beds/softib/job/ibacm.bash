# shellcheck shell=bash disable=SC2154 # job.bash sets the variables.
# ibacm. librdmacm asks it on any host, but the kernel only on host 0.

ibacm_is_ready() {
	on "$1" sh -c 'test -S /run/ibacm-unix.sock -o -S /run/ibacm.sock -o -s /run/ibacm.port'
}

# ibacm_start HOST [OPTION-LINE...]: the lines are those of ibacm_opts.cfg, such
# as "route_timeout 0". Its log is $softib/ibacmHOST.log.
ibacm_start() {
	local name=ibacm$1
	ibacm_stop "$1" || return
	printf '%s\n' "log_file $softib/$name.log" \
		"provider_lib_path $daemon_libraries/ibacm" \
		"${@:2}" >"$softib/$name.options"
	echo "h$1 sib$1 1 default" >"$softib/$name.addresses"
	daemon_start "$name" "$1" "$daemons/ibacm" -P \
		-O "$softib/$name.options" -A "$softib/$name.addresses"
	await ibacm_is_ready "$1"
}

# ibacm_stop HOST
ibacm_stop() {
	daemon_stop "ibacm$1" && on "$1" sh -c 'rm -f /run/ibacm*'
}
