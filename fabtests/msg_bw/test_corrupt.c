/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A test preloads this under libfabric's tcp provider. It flips one bit near
 * the end of one long message, to show that fi_msg_bw -v notices.
 */
#include <stdint.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Anything this long is payload, and not one of the provider's headers. */
#define PAYLOAD_MIN 4096
#define MESSAGE_TO_CORRUPT 3

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t sendmsg(int fd, const struct msghdr *msg, int flags)
{
	static _Atomic int seen;

	for (size_t i = 0; i < msg->msg_iovlen; i++) {
		const struct iovec *iov = &msg->msg_iov[i];

		if (iov->iov_len >= PAYLOAD_MIN && ++seen == MESSAGE_TO_CORRUPT)
			((uint8_t *) iov->iov_base)[iov->iov_len - 1] ^= 1;
	}
	return syscall(SYS_sendmsg, fd, msg, flags);
}
