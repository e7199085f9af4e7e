/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Preloaded into the programs on the fabric, ahead of ibsim's library. Given a
 * umad descriptor, that library's poll() ignores all the others. This poll()
 * watches both kinds, by turns.
 */
#include <dlfcn.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

#define TURN_MS 1

/* ibsim's library makes up the numbers in this range. */
static bool fd_is_umad(int fd)
{
	return fd >= 1024 && fd < 2048;
}

/* ibsim's library does not replace ppoll(). */
static int poll_all_but(struct pollfd *fds, nfds_t nfds, struct pollfd *umad)
{
	int fd = umad->fd, ready;

	umad->fd = -1;
	ready = ppoll(fds, nfds, &(struct timespec){0}, NULL);
	umad->fd = fd;
	return ready;
}

int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
	typeof(&poll) ibsim_poll = dlsym(RTLD_NEXT, "poll");
	struct pollfd *umad = NULL;

	for (nfds_t i = 0; i < nfds; i++) {
		if (fd_is_umad(fds[i].fd))
			umad = &fds[i];
	}
	if (!umad || nfds == 1)
		return ibsim_poll(fds, nfds, timeout);

	for (;;) {
		int others = poll_all_but(fds, nfds, umad), replies;

		if (others < 0)
			return others;
		replies = ibsim_poll(umad, 1, others || !timeout ? 0 : TURN_MS);
		if (replies < 0)
			return replies;
		if (others || replies || !timeout)
			return others + replies;
		if (timeout > 0)
			timeout -= TURN_MS;
	}
}
