/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "fid/nosys.h"
#include "rxm/ep.h"

static struct sl_rxm_eq *rxm_eq_of(struct sl_eq *eq)
{
	return container_of(eq, struct sl_rxm_eq, eq);
}

static void rxm_eq_release(struct sl_eq *base)
{
	struct sl_rxm_eq *eq = rxm_eq_of(base);

	for (size_t i = 0; i < SL_RXM_ZOMBIES; i++)
		free(eq->zombies[i]);
	sl_backoff_free(&eq->backoffs);
	free(eq);
}

int sl_rxm_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, int tos,
		   struct fid_eq **fid, void *context)
{
	struct sl_rxm_eq *eq = calloc(1, sizeof(*eq));
	int ret;

	if (!eq)
		return -FI_ENOMEM;
	eq->tos = tos;
	ret = sl_eq_init(&eq->eq, sl_fabric_of(fabric), attr, rxm_eq_release,
			 context);
	if (ret)
		free(eq);
	else
		*fid = &eq->eq.fid;
	return ret;
}

/* The EQ gets no port errors, since rxm could only log them again. */
static int rxm_ep_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct sl_msg_ep *ep = sl_msg_ep_of(fid);
	int ret = sl_msg_ep_bind(ep, other, flags);

	if (!ret && sl_is_eq(other) && rxm_eq_of(ep->eq)->tos != SL_UNSET)
		ep->conn.tos = rxm_eq_of(ep->eq)->tos;
	return ret;
}

/*
 * rxm connects again for ever, unless one of its own calls fails. So the last
 * failure is returned from fi_enable(), before rxm has posted any receives.
 */
static int rxm_ep_control(struct fid *fid, int command, void *arg)
{
	struct sl_rxm_ep *ep = sl_rxm_ep_of(fid);
	int ret = 0;

	if (command != FI_ENABLE)
		return -FI_ENOSYS;
	sl_mutex_lock(&sl_cm_lock);
	if (ep->connects && ep->msg.eq && !ep->msg.ep.enabled)
		ret = sl_backoff_check(rxm_eq_of(ep->msg.eq)->backoffs,
				       &ep->peer);
	sl_mutex_unlock(&sl_cm_lock);
	return ret ? ret : sl_msg_ep_enable(&ep->msg);
}

static void rxm_ep_count_refusal(struct sl_rxm_ep *ep)
{
	struct sl_failure refusals = {.kind = SL_FAILURE_REFUSALS,
				      .err = FI_EAGAIN};
	int timeout = ep->msg.conn.settings->stall_timeout;

	if (timeout)
		refusals.stalled_ms = sl_backoff_count_refusal(
			&rxm_eq_of(ep->msg.eq)->backoffs, &ep->peer, timeout);
	if (refusals.stalled_ms)
		sl_ep_diag_report(&ep->msg.ep.diag, &refusals);
}

static void rxm_ep_ended(struct sl_conn *conn, const struct sl_conn_end *end)
{
	struct sl_rxm_ep *ep = container_of(conn, struct sl_rxm_ep, msg.conn);

	SL_ASSERT(!end->err || sl_mutex_is_held(&sl_cm_lock));
	if (ep->connects && end->needs_backoff)
		sl_backoff_start(&rxm_eq_of(ep->msg.eq)->backoffs, &ep->peer,
				 end->err);
	else if (ep->connects && end->err == FI_ECONNREFUSED)
		rxm_ep_count_refusal(ep);
	sl_msg_ep_post_end(conn, end);
}

/*
 * A failure to connect or accept becomes an event. If the call itself failed,
 * rxm would leak its receives, or reject a request that is gone.
 */
static int rxm_ep_fail_by_event(struct fid_ep *fid, int ret)
{
	struct sl_msg_ep *ep = sl_msg_ep_of(&fid->fid);

	if (!ret || !ep->ep.enabled)
		return ret;
	sl_msg_ep_abort(ep, ret);
	return 0;
}

static int rxm_ep_connect(struct fid_ep *fid, const void *addr,
			  const void *param, size_t paramlen)
{
	return rxm_ep_fail_by_event(
		fid, sl_msg_ep_connect(fid, addr, param, paramlen));
}

static int rxm_ep_accept(struct fid_ep *fid, const void *param, size_t paramlen)
{
	return rxm_ep_fail_by_event(fid,
				    sl_msg_ep_accept(fid, param, paramlen));
}

static void rxm_ep_count(struct fid *fid, struct fi_sl_stats *stats)
{
	const struct sl_credits *credits = &sl_rxm_ep_of(fid)->credits;

	sl_msg_ep_count(fid, stats);
	stats->tx_credit_waits = credits->waits;
	stats->tx_credit_wait_ns = sl_credits_waited_ns(credits);
}

/* The EQ keeps the bare struct for a while; see SL_RXM_ZOMBIES. */
static int rxm_ep_close(struct fid *fid)
{
	struct sl_rxm_ep *ep = sl_rxm_ep_of(fid);
	struct sl_cq *cq = ep->msg.ep.qp.rq.queue.cq;
	struct sl_rxm_eq *eq;

	sl_msg_ep_cleanup(&ep->msg);
	if (!cq || !ep->msg.eq) {
		free(ep);
		return 0;
	}
	ep->zombie_cq = cq;
	ep->msg.ep.fid.msg = &sl_rxm_zombie_msg_ops;

	eq = rxm_eq_of(ep->msg.eq);
	sl_mutex_lock(&sl_cm_lock);
	free(eq->zombies[eq->next_zombie]);
	eq->zombies[eq->next_zombie] = ep;
	eq->next_zombie = (eq->next_zombie + 1) % SL_RXM_ZOMBIES;
	sl_mutex_unlock(&sl_cm_lock);
	return 0;
}

static struct fi_ops rxm_ep_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = rxm_ep_close,
	.bind = rxm_ep_bind,
	.control = rxm_ep_control,
	.ops_open = sl_ep_open_ops,
};

static struct fi_ops_cm rxm_ep_cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = sl_msg_ep_setname,
	.getname = sl_msg_ep_getname,
	.getpeer = sl_msg_ep_getpeer,
	.connect = rxm_ep_connect,
	.listen = sl_no_listen,
	.accept = rxm_ep_accept,
	.reject = sl_no_reject,
	.shutdown = sl_msg_ep_shutdown,
	.join = sl_no_join,
};

static const struct sl_ep_kind rxm_ep_kind = {
	.ops = &rxm_ep_fid_ops,
	.cm = &rxm_ep_cm_ops,
	.msg = &sl_rxm_msg_ops,
	.locked_msg = &sl_rxm_msg_ops,
	.hooks = &sl_msg_seam_hooks,
	.post = sl_rxm_ep_post,
	.count = rxm_ep_count,
	.path = sl_msg_ep_get_path,
	.qp_failed = sl_msg_ep_qp_failed,
};

static const struct sl_conn_owner rxm_conn_owner = {
	.accept = sl_msg_ep_send_reply,
	.established = sl_msg_ep_post_connected,
	.ended = rxm_ep_ended,
};

/* It has no bounce buffers, as rxm has buffers of its own. */
int sl_rxm_ep_open(struct sl_domain *domain, const struct fi_info *info,
		   struct fid_ep **fid, void *context)
{
	struct sl_rxm_ep *ep = calloc(1, sizeof(*ep));
	int ret;

	if (!ep)
		return -FI_ENOMEM;
	sl_credits_init(&ep->credits);
	ep->rx_size = info->rx_attr->size;
	ep->connects = !info->handle && info->dest_addr;
	if (ep->connects)
		ep->peer = sl_peer_key_of(info->dest_addr);
	ep->msg.eq_is_polled = true;
	ep->msg.conn.omits_service_id = true;
	ep->msg.ep.diag.credit_wait_start = &ep->credits.waiting_since;
	/* rxm rejects one of every two connections that cross. */
	ep->msg.ep.diag.expects_refusals = true;

	ret = sl_ep_init(&ep->msg.ep, domain, info, &rxm_ep_kind, context);
	if (!ret)
		ret = sl_msg_ep_start(&ep->msg, info, &rxm_conn_owner);
	if (ret)
		free(ep);
	else
		*fid = &ep->msg.ep.fid;
	return ret;
}
