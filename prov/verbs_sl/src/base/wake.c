/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/wake.h"

int sl_wake_open(struct sl_wake *wake)
{
	int ret;

	*wake = (struct sl_wake){.timer_fd = -1, .timer_deadline = SL_NEVER};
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
	return 0;

close_event:
	close(wake->event_fd);
close_epoll:
	close(wake->fd);
	return ret;
}

void sl_wake_close(struct sl_wake *wake)
{
	SL_ASSERT(!wake->waiters);
	if (wake->timer_fd >= 0)
		close(wake->timer_fd);
	close(wake->event_fd);
	close(wake->fd);
}

int sl_wake_watch(struct sl_wake *wake, int fd)
{
	struct epoll_event event = {.events = EPOLLIN};

	return epoll_ctl(wake->fd, EPOLL_CTL_ADD, fd, &event) ? sl_errno() : 0;
}

void sl_wake_unwatch(struct sl_wake *wake, int fd)
{
	epoll_ctl(wake->fd, EPOLL_CTL_DEL, fd, NULL);
}

int sl_wake_add_timer(struct sl_wake *wake)
{
	wake->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (wake->timer_fd < 0)
		return sl_errno();
	return sl_wake_watch(wake, wake->timer_fd);
}

/* Setting a timer also makes its descriptor unreadable again. */
void sl_wake_set_timer(struct sl_wake *wake, int64_t deadline)
{
	struct itimerspec time = {0};

	SL_ASSERT(wake->timer_fd >= 0);
	if (deadline == wake->timer_deadline)
		return;
	wake->timer_deadline = deadline;
	if (deadline != SL_NEVER) {
		time.it_value.tv_sec = deadline / 1000;
		time.it_value.tv_nsec = deadline % 1000 * 1000000;
	}
	timerfd_settime(wake->timer_fd, TFD_TIMER_ABSTIME, &time, NULL);
}

void sl_wake_resume_waiters(struct sl_wake *wake)
{
	struct sl_waiter *waiter, *next;

	DL_FOREACH_SAFE(wake->waiters, waiter, next)
		waiter->resume(waiter);
}

/* The lock keeps the flag and the eventfd's count in step. */
void sl_wake_raise(struct sl_wake *wake)
{
	sl_mutex_lock(&wake->lock);
	if (!atomic_exchange(&wake->raised, true))
		eventfd_write(wake->event_fd, 1);
	sl_mutex_unlock(&wake->lock);
}

bool sl_wake_clear(struct sl_wake *wake)
{
	eventfd_t count;

	if (!atomic_load(&wake->raised))
		return false;
	sl_mutex_lock(&wake->lock);
	if (atomic_exchange(&wake->raised, false))
		eventfd_read(wake->event_fd, &count);
	sl_mutex_unlock(&wake->lock);
	return true;
}

int sl_wake_wait(struct sl_wake *wake, int timeout)
{
	struct pollfd fd = {.fd = wake->fd, .events = POLLIN};
	int ready;

	SL_ASSERT_MAY_BLOCK();
	ready = poll(&fd, 1, timeout);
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

static int wake_get_pollfd(struct sl_wake *wake, struct fi_wait_pollfd *set)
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
		return wake_get_pollfd(wake, arg);
	*(int *) arg = wake->fd;
	return 0;
}
