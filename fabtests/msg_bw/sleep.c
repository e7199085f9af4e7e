/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <errno.h>
#include <poll.h>

#include "sleep.h"

#define SLEEP_MS 100

static int sleep_on_fd(struct conn *conn, struct fid_cq *cq)
{
	struct pollfd readable = {.events = POLLIN};
	struct fid *fid = &cq->fid;
	int ret = fi_trywait(conn->fabric, &fid, 1);

	if (ret)
		return ret == -FI_EAGAIN ? 0 : ret;
	ret = fi_control(fid, FI_GETWAIT, &readable.fd);
	if (ret)
		return ret;
	return poll(&readable, 1, SLEEP_MS) < 0 ? -errno : 0;
}

ssize_t sleep_and_read(struct conn *conn, struct fid_cq *cq,
		       struct fi_cq_msg_entry *entries, size_t count)
{
	ssize_t ret;

	if (conn->config.wait_obj == FI_WAIT_FD)
		ret = sleep_on_fd(conn, cq) ?: fi_cq_read(cq, entries, count);
	else
		ret = fi_cq_sread(cq, entries, count, NULL, SLEEP_MS);
	return ret == -FI_ETIMEDOUT || ret == -FI_EINTR ? -FI_EAGAIN : ret;
}
