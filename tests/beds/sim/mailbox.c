/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Event queues behind real descriptors, so that poll and epoll work. */
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core.h"

int sim_mailbox_open(struct sim_mailbox *box)
{
	box->letters = NULL;
	box->fd = eventfd(0, EFD_CLOEXEC);
	return box->fd < 0 ? errno : 0;
}

void sim_mailbox_close(struct sim_mailbox *box)
{
	struct sim_letter *letter, *next;

	DL_FOREACH_SAFE(box->letters, letter, next)
		free(letter);
	close(box->fd);
}

void sim_mailbox_put(struct sim_mailbox *box, struct sim_letter *letter)
{
	DL_APPEND(box->letters, letter);
	if (eventfd_write(box->fd, 1))
		sim_die("the program closed descriptor %d", box->fd);
}

static void take_out(struct sim_mailbox *box, struct sim_letter *letter)
{
	eventfd_t count;

	DL_DELETE(box->letters, letter);
	if (!box->letters && eventfd_read(box->fd, &count))
		sim_die("the program read or closed descriptor %d", box->fd);
}

void sim_mailbox_move(struct sim_mailbox *box, const void *about,
		      struct sim_mailbox *to)
{
	struct sim_letter *letter, *next;

	DL_FOREACH_SAFE(box->letters, letter, next) {
		if (letter->about != about)
			continue;
		take_out(box, letter);
		if (to)
			sim_mailbox_put(to, letter);
		else
			free(letter);
	}
}

struct sim_letter *sim_mailbox_take(struct sim_mailbox *box)
{
	struct pollfd readable = {.fd = box->fd, .events = POLLIN};
	struct sim_letter *letter;

	while (!box->letters) {
		int ret;

		if (fcntl(box->fd, F_GETFL) & O_NONBLOCK) {
			errno = EAGAIN;
			return NULL;
		}
		sim_unlock();
		ret = poll(&readable, 1, -1);
		sim_lock();
		if (ret < 0)
			return NULL;
	}
	letter = box->letters;
	take_out(box, letter);
	return letter;
}
