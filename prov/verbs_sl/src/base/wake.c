/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/wake.h"

int sl_wake_open(struct sl_wake *wake)
{
	int ret;

	wake->fd = epoll_create1(EPOLL_CLOEXEC);
	if (wake->fd < 0)
		return sl_errno();
	wake->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (wake->event_fd < 0) {
		ret = sl_errno();
		goto close_epoll;
	}
	ret = sl_wake_watch(wake, wake->event_fd);
	if (ret)
		goto close_event;

	atomic_init(&wake->raised, false);
	pthread_mutex_init(&wake->lock, NULL);
	return 0;

close_event:
	close(wake->event_fd);
close_epoll:
	close(wake->fd);
	return ret;
}

void sl_wake_close(struct sl_wake *wake)
{
	pthread_mutex_destroy(&wake->lock);
	close(wake->event_fd);
	close(wake->fd);
}

int sl_wake_watch(struct sl_wake *wake, int fd)
{
	struct epoll_event event = {.events = EPOLLIN};

	return epoll_ctl(wake->fd, EPOLL_CTL_ADD, fd, &event) ? sl_errno() : 0;
}

/* The lock keeps the flag and the eventfd's count in step. */
void sl_wake_raise(struct sl_wake *wake)
{
	pthread_mutex_lock(&wake->lock);
	if (!atomic_exchange(&wake->raised, true))
		eventfd_write(wake->event_fd, 1);
	pthread_mutex_unlock(&wake->lock);
}

bool sl_wake_clear(struct sl_wake *wake)
{
	eventfd_t count;

	if (!atomic_load(&wake->raised))
		return false;
	pthread_mutex_lock(&wake->lock);
	if (atomic_exchange(&wake->raised, false))
		eventfd_read(wake->event_fd, &count);
	pthread_mutex_unlock(&wake->lock);
	return true;
}

int sl_wake_wait(struct sl_wake *wake, int timeout)
{
	struct pollfd fd = {.fd = wake->fd, .events = POLLIN};
	int ready = poll(&fd, 1, timeout);

	if (ready < 0)
		return sl_errno();
	return ready ? 0 : -FI_EAGAIN;
}

int sl_wake_choose(enum fi_wait_obj asked, enum fi_wait_obj *chosen)
{
	if (asked == FI_WAIT_UNSPEC)
		asked = FI_WAIT_FD;
	if (asked != FI_WAIT_NONE && asked != FI_WAIT_FD &&
	    asked != FI_WAIT_POLLFD)
		return -FI_ENOSYS;
	*chosen = asked;
	return 0;
}

static int get_pollfd(struct sl_wake *wake, struct fi_wait_pollfd *set)
{
	size_t room = set->nfds;

	set->change_index = 1;
	set->nfds = 1;
	if (!room)
		return -FI_ETOOSMALL;
	set->fd[0] = (struct pollfd){.fd = wake->fd, .events = POLLIN};
	return 0;
}

int sl_wake_control(struct sl_wake *wake, enum fi_wait_obj wait_obj,
		    int command, void *arg)
{
	if (command != FI_GETWAIT && command != FI_GETWAITOBJ)
		return -FI_ENOSYS;
	if (!arg)
		return -FI_EINVAL;
	if (command == FI_GETWAITOBJ) {
		*(enum fi_wait_obj *) arg = wait_obj;
		return 0;
	}
	if (wait_obj == FI_WAIT_NONE)
		return -FI_ENODATA;
	if (wait_obj == FI_WAIT_POLLFD)
		return get_pollfd(wake, arg);
	*(int *) arg = wake->fd;
	return 0;
}
