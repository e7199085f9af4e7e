/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <poll.h>

#include "sleep.h"

int wait_fd(struct fid *fid)
{
	struct pollfd fds[4];
	struct fi_wait_pollfd set = {.nfds = COUNT(fds), .fd = fds};
	enum fi_wait_obj kind;
	int fd = -1;

	OK(fi_control(fid, FI_GETWAITOBJ, &kind));
	if (kind == FI_WAIT_FD) {
		OK(fi_control(fid, FI_GETWAIT, &fd));
		return fd;
	}
	assert_int_equal(kind, FI_WAIT_POLLFD);
	OK(fi_control(fid, FI_GETWAIT, &set));
	assert_int_equal(set.nfds, 1);
	return fds[0].fd;
}

bool is_readable(struct fid *fid, int timeout)
{
	struct pollfd fd = {.fd = wait_fd(fid), .events = POLLIN};

	return poll(&fd, 1, timeout) == 1;
}

int try_wait(struct node *node, struct fid *fid)
{
	return fi_trywait(node->fabric, &fid, 1);
}

struct thread *start_sleeper(long (*body)(void *), void *queue)
{
	struct thread *thread = thread_start(body, queue);

	thread_wait_asleep(thread);
	assert_false(thread_has_ended(thread));
	return thread;
}

long sleep_on_eq(void *eq)
{
	uint64_t buf[64];
	uint32_t type;
	ssize_t ret =
		fi_eq_sread(eq, &type, buf, sizeof(buf), 2 * PATIENCE_MS, 0);

	return ret < 0 ? ret : (long) type;
}

long sleep_on_cq(void *cq)
{
	struct fi_cq_data_entry entries[4];

	return fi_cq_sread(cq, entries, COUNT(entries), NULL, 2 * PATIENCE_MS);
}
