/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "health/async.h"
#include "fid/ep.h"
#include "fid/eq.h"

#define DETACH_TRIES 50
#define DETACH_PAUSE_MS 2

/* Under sl_report_lock. */
static int epoll_fd, users;
static struct sl_domain *domains;

int sl_async_get(void)
{
	int ret;

	pthread_mutex_lock(&sl_report_lock);
	if (!users)
		epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	ret = epoll_fd < 0 ? sl_errno() : epoll_fd;
	users += ret >= 0;
	pthread_mutex_unlock(&sl_report_lock);
	return ret;
}

void sl_async_put(void)
{
	pthread_mutex_lock(&sl_report_lock);
	if (!--users)
		close(epoll_fd);
	pthread_mutex_unlock(&sl_report_lock);
}

static void read_context(struct ibv_context *context);

static bool is_watched(const struct ibv_context *context)
{
	const struct sl_domain *domain;

	DL_FOREACH(domains, domain) {
		if (domain->progress.pd->context == context)
			return true;
	}
	return false;
}

int sl_async_add(struct sl_domain *domain)
{
	struct ibv_context *context = domain->progress.pd->context;
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = context};
	int ret = sl_set_nonblocking(context->async_fd);

	pthread_mutex_lock(&sl_report_lock);
	if (!ret && !is_watched(context) &&
	    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, context->async_fd, &event))
		ret = sl_errno();
	if (!ret) {
		/* What is there already is from before this domain. */
		read_context(context);
		DL_APPEND(domains, domain);
	}
	pthread_mutex_unlock(&sl_report_lock);
	return ret;
}

void sl_async_remove(struct sl_domain *domain)
{
	struct ibv_context *context = domain->progress.pd->context;

	pthread_mutex_lock(&sl_report_lock);
	DL_DELETE(domains, domain);
	if (!is_watched(context))
		epoll_ctl(epoll_fd, EPOLL_CTL_DEL, context->async_fd, NULL);
	if (domain->eq)
		sl_eq_purge(domain->eq, &domain->fid.fid);
	pthread_mutex_unlock(&sl_report_lock);
}

static bool is_hit(const struct sl_ep *ep, const struct ibv_async_event *event)
{
	const struct ibv_qp *qp = ep->qp.ibv;

	if (!qp)
		return false;
	switch (event->event_type) {
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
		return qp == event->element.qp;
	case IBV_EVENT_CQ_ERR:
		return qp->send_cq == event->element.cq ||
		       qp->recv_cq == event->element.cq;
	case IBV_EVENT_SRQ_ERR:
		return qp->srq == event->element.srq;
	default:
		return event->event_type == IBV_EVENT_DEVICE_FATAL;
	}
}

static void end_endpoints(struct sl_domain *domain,
			  const struct ibv_async_event *event)
{
	struct sl_sighting seen = {
		.kind = SL_FAILURE_EVENT,
		.err = event->event_type == IBV_EVENT_QP_ACCESS_ERR ? FI_EACCES
								    : FI_EIO,
		.prov_errno = event->event_type,
		.fatal = true,
	};
	struct sl_ep *ep;

	DL_FOREACH(domain->eps, ep) {
		if (!is_hit(ep, event))
			continue;
		sl_witness_report_locked(ep, &seen);
		sl_qp_halt(&ep->qp);
		if (ep->kind->went_down)
			ep->kind->went_down(ep);
	}
}

static void note_detached(struct sl_domain *domain, const struct ibv_qp *qp)
{
	struct sl_ep *ep;

	domain->detach_heard = true;
	DL_FOREACH(domain->eps, ep) {
		if (ep->qp.ibv == qp)
			ep->detached = true;
	}
}

/* Once to each EQ. It goes with @owner, which may close before the domain. */
static void post_error(struct sl_eq *eq, struct sl_domain *domain,
		       struct fid *owner, const struct sl_sighting *seen,
		       uint32_t report)
{
	struct sl_event *event;

	if (eq->last_report == report)
		return;
	eq->last_report = report;
	event = sl_event_new(0, owner, NULL, 0);
	if (!event)
		return;
	event->blamed = &domain->fid.fid;
	event->err = seen->err;
	event->prov_errno = seen->prov_errno;
	event->report = report;
	sl_eq_post(eq, event);
}

/* A link may come back before the retries run out, so this ends nothing. */
static void tell_of_port(struct sl_domain *domain, int port)
{
	struct sl_sighting seen = {
		.kind = SL_FAILURE_EVENT,
		.err = FI_ENETDOWN,
		.prov_errno = IBV_EVENT_PORT_ERR,
	};
	uint32_t report;
	struct sl_ep *ep;

	DL_SEARCH_SCALAR(domain->eps, ep, witness.path.port, port);
	if (!ep && !domain->eq)
		return;
	report = sl_witness_report_device(
		domain, port, ep ? ep->witness.baseline : NULL, &seen);
	if (domain->eq) {
		post_error(domain->eq, domain, &domain->fid.fid, &seen, report);
		return;
	}
	DL_FOREACH(domain->eps, ep) {
		if (ep->witness.path.port == port && ep->witness.eq)
			post_error(ep->witness.eq, domain, &ep->fid.fid, &seen,
				   report);
	}
}

static void read_context(struct ibv_context *context)
{
	struct ibv_async_event event;
	struct sl_domain *domain;

	while (!ibv_get_async_event(context, &event)) {
		DL_FOREACH(domains, domain) {
			if (domain->progress.pd->context != context)
				continue;
			if (event.event_type == IBV_EVENT_PORT_ERR)
				tell_of_port(domain, event.element.port_num);
			else if (event.event_type ==
				 IBV_EVENT_QP_LAST_WQE_REACHED)
				note_detached(domain, event.element.qp);
			else
				end_endpoints(domain, &event);
		}
		ibv_ack_async_event(&event);
	}
	/* A device that has been removed would stay readable for ever. */
	if (errno != EAGAIN && errno != EINTR)
		epoll_ctl(epoll_fd, EPOLL_CTL_DEL, context->async_fd, NULL);
}

void sl_async_read(void)
{
	struct epoll_event ready[16];
	int count;

	pthread_mutex_lock(&sl_report_lock);
	count = epoll_wait(epoll_fd, ready, SL_COUNT(ready), 0);
	for (int i = 0; i < count; i++)
		read_context(ready[i].data.ptr);
	pthread_mutex_unlock(&sl_report_lock);
}

void sl_async_await_detach(struct sl_ep *ep)
{
	struct sl_domain *domain = ep->domain;
	struct pollfd events = {domain->fabric->async_fd, POLLIN, 0};

	if (domain->detach_unheard && !domain->detach_heard)
		return;
	for (int try = 0; try < DETACH_TRIES && !ep->detached; try++) {
		sl_qp_halt(&ep->qp);
		/* Briefly, as another thread may take the event. */
		poll(&events, 1, DETACH_PAUSE_MS);
		sl_async_read();
	}
	if (ep->detached)
		return;
	domain->detach_unheard = true;
	SL_INFO(FI_LOG_EP_CTRL, "QP %u closes without its last-WQE event\n",
		ep->qp.number);
}
