/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What each of a device's events means for a domain. */
#include "health/async.h"

static bool event_ends_qp(const struct ibv_async_event *event,
			  const struct ibv_qp *qp)
{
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

static void health_end_qps(struct sl_health *health,
			   const struct ibv_async_event *event)
{
	struct sl_failure failure = {
		.kind = SL_FAILURE_EVENT,
		.err = event->event_type == IBV_EVENT_QP_ACCESS_ERR ? FI_EACCES
								    : FI_EIO,
		.prov_errno = event->event_type,
		.fatal = true,
	};
	struct sl_ep_diag *diag;

	DL_FOREACH(health->eps, diag) {
		const struct ibv_qp *qp = diag->qp->ibv;

		if (!qp || !event_ends_qp(event, qp))
			continue;
		sl_ep_diag_report_locked(diag, &failure);
		sl_qp_halt(diag->qp);
		diag->qp_failed(diag);
	}
}

static void health_note_last_wqe(struct sl_health *health,
				 const struct ibv_qp *qp)
{
	struct sl_ep_diag *diag;

	health->last_wqe_seen = true;
	DL_FOREACH(health->eps, diag) {
		if (diag->qp->ibv == qp)
			diag->last_wqe_reached = true;
	}
}

/* This ends no QP, as the link may come back before the retries run out. */
static void health_post_port_error(struct sl_health *health, int port)
{
	struct sl_failure failure = {
		.kind = SL_FAILURE_EVENT,
		.err = FI_ENETDOWN,
		.prov_errno = IBV_EVENT_PORT_ERR,
	};
	struct sl_port_error_sink *sink = health->port_errors;
	struct sl_ep_diag *diag;
	uint32_t report;

	DL_SEARCH_SCALAR(health->eps, diag, path.port, port);
	if (!diag && !sink)
		return;
	report = sl_health_report_port(health, port,
				       diag ? diag->baseline : NULL, &failure);
	if (sink) {
		sink->post(sink, &failure, report);
		return;
	}
	DL_FOREACH(health->eps, diag) {
		sink = diag->port_errors;
		if (diag->path.port == port && sink)
			sink->post(sink, &failure, report);
	}
}

void sl_health_handle_event(struct sl_health *health,
			    const struct ibv_async_event *event)
{
	health->paths.has_new_event = true;
	sl_mutex_lock(&health->store->lock);
	if (event->event_type == IBV_EVENT_PORT_ERR)
		health_post_port_error(health, event->element.port_num);
	else if (event->event_type == IBV_EVENT_QP_LAST_WQE_REACHED)
		health_note_last_wqe(health, event->element.qp);
	else
		health_end_qps(health, event);
	sl_mutex_unlock(&health->store->lock);
}
