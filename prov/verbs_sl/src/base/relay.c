/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/relay.h"
#include "base/thread.h"

struct sl_relay {
	pthread_t thread;
	int epoll_fd, stop_fd;
	void (*notify)(void);
};

static void *relay_run(void *arg)
{
	struct sl_relay *relay = arg;
	struct epoll_event event;

	for (;;) {
		int count = epoll_wait(relay->epoll_fd, &event, 1, -1);

		if (count < 0 && errno == EINTR)
			continue;
		if (count < 0 || event.data.ptr == &relay->stop_fd)
			return NULL;
		relay->notify();
	}
}

static int relay_open(struct sl_relay *relay, int fd)
{
	/* The descriptor stays readable until another thread has read it. */
	struct epoll_event input = {.events = EPOLLIN | EPOLLET};
	struct epoll_event stop = {EPOLLIN, {.ptr = &relay->stop_fd}};

	relay->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (relay->epoll_fd < 0)
		return sl_errno();
	relay->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (relay->stop_fd < 0 ||
	    epoll_ctl(relay->epoll_fd, EPOLL_CTL_ADD, fd, &input) ||
	    epoll_ctl(relay->epoll_fd, EPOLL_CTL_ADD, relay->stop_fd, &stop))
		return sl_errno();
	return 0;
}

int sl_relay_start(struct sl_relay **started, int fd, void (*notify)(void))
{
	struct sl_relay *relay = malloc(sizeof(*relay));
	int ret;

	if (!relay)
		return -FI_ENOMEM;
	*relay = (struct sl_relay){
		.epoll_fd = -1, .stop_fd = -1, .notify = notify};
	ret = relay_open(relay, fd);
	if (!ret)
		ret = sl_thread_start(&relay->thread, relay_run, relay);
	if (ret)
		sl_relay_abandon(relay);
	else
		*started = relay;
	return ret;
}

void sl_relay_stop(struct sl_relay *relay)
{
	SL_ASSERT_MAY_BLOCK();
	if (!relay)
		return;
	eventfd_write(relay->stop_fd, 1);
	pthread_join(relay->thread, NULL);
	sl_relay_abandon(relay);
}

void sl_relay_abandon(struct sl_relay *relay)
{
	if (!relay)
		return;
	if (relay->stop_fd >= 0)
		close(relay->stop_fd);
	if (relay->epoll_fd >= 0)
		close(relay->epoll_fd);
	free(relay);
}
