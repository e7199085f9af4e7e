/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rdma/fi_cm.h>

#include "base/stats.h"
#include "base/tclass.h"
#include "fid/eq_pair.h"
#include "fid/nosys.h"
#include "rdm/deliver.h"
#include "rdm/post.h"

#define RX_DEPTH_IN_WINDOWS 16
#define TX_SIZE_MIN 64

/* A connection that fails may post one request beyond the endpoint's count. */
#define CQ_SLACK 16

static const uint64_t counter_flags[SL_RDM_COUNTERS] = {
	[SL_COUNT_SEND] = FI_SEND,
	[SL_COUNT_RECV] = FI_RECV,
	[SL_COUNT_READ] = FI_READ,
	[SL_COUNT_WRITE] = FI_WRITE,
	[SL_COUNT_REMOTE_READ] = FI_REMOTE_READ,
	[SL_COUNT_REMOTE_WRITE] = FI_REMOTE_WRITE,
};

#define WAITABLES_MAX (2 + SL_RDM_COUNTERS)

static struct sl_rdm_ep *ep_of(struct fid *fid)
{
	return container_of(fid, struct sl_rdm_ep, fid.fid);
}

/* Lists what is bound, once for each binding, and returns the number. */
static size_t ep_waitables(struct sl_rdm_ep *ep,
			   struct sl_waitable *list[WAITABLES_MAX])
{
	size_t count = 0;

	if (ep->tx_cq)
		list[count++] = &ep->tx_cq->waitable;
	if (ep->rx_cq)
		list[count++] = &ep->rx_cq->waitable;
	for (size_t i = 0; i < SL_RDM_COUNTERS; i++) {
		if (ep->cntrs[i])
			list[count++] = &ep->cntrs[i]->waitable;
	}
	return count;
}

static void ep_list_unusual_flags(struct sl_rdm_ep *ep)
{
	ep->unusual_op_flags =
		SL_OP_HAS_WR | SL_OP_HAS_BUFFER | SL_OP_NO_COMPLETION | FI_RMA;
	if (!ep->tx_cq || ep->cntrs[SL_COUNT_SEND])
		ep->unusual_op_flags |= FI_SEND;
	if (!ep->rx_cq || ep->cntrs[SL_COUNT_RECV])
		ep->unusual_op_flags |= FI_RECV;
}

static int ep_bind_cq(struct sl_rdm_ep *ep, struct sl_rdm_cq *cq,
		      uint64_t flags)
{
	uint64_t forced = flags & FI_SELECTIVE_COMPLETION ? 0 : FI_COMPLETION;

	if (flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION))
		return -FI_EBADFLAGS;
	if (((flags & FI_TRANSMIT) && ep->tx_cq) ||
	    ((flags & FI_RECV) && ep->rx_cq))
		return -FI_EINVAL;
	if (flags & FI_TRANSMIT) {
		ep->tx_cq = cq;
		ep->tx_forced_flags = forced;
		ep->tx_flags |= forced;
		cq->waitable.users++;
	}
	if (flags & FI_RECV) {
		ep->rx_cq = cq;
		ep->rx_forced_flags = forced;
		ep->rx_flags |= forced;
		cq->waitable.users++;
	}
	return 0;
}

static int ep_bind_cntr(struct sl_rdm_ep *ep, struct sl_rdm_cntr *cntr,
			uint64_t flags)
{
	uint64_t unknown = flags;
	int ret;

	for (size_t i = 0; i < SL_RDM_COUNTERS; i++) {
		if ((flags & counter_flags[i]) && ep->cntrs[i])
			return -FI_EINVAL;
		unknown &= ~counter_flags[i];
	}
	if (unknown)
		return -FI_EBADFLAGS;
	ret = ep->enabled && flags ? sl_waitable_add_ep(&cntr->waitable, ep)
				   : 0;
	if (ret)
		return ret;
	for (size_t i = 0; i < SL_RDM_COUNTERS; i++) {
		if (flags & counter_flags[i]) {
			ep->cntrs[i] = cntr;
			cntr->waitable.users++;
		}
	}
	ep_list_unusual_flags(ep);
	return 0;
}

static int ep_bind_av(struct sl_rdm_ep *ep, struct sl_rdm_av *av)
{
	if (av->domain != ep->domain)
		return -FI_EDOMAIN;
	if (ep->av)
		return -FI_EINVAL;
	ep->av = av;
	DL_APPEND2(av->eps, ep, prev_of_av, next_of_av);
	return 0;
}

/* An RDM endpoint has no events, so binding an EQ does nothing. */
static int ep_bind_locked(struct sl_rdm_ep *ep, struct fid *other,
			  uint64_t flags)
{
	const struct sl_waitable *waitable = sl_waitable_of(other);

	if (sl_is_eq(other) || sl_is_eq_pair(other))
		return 0;
	/* rxm takes a counter at any time. */
	if (ep->enabled && !sl_rdm_cntr_of(other))
		return -FI_EOPBADSTATE;
	if (sl_rdm_av_of(other))
		return ep_bind_av(ep, sl_rdm_av_of(other));
	if (!waitable) {
		SL_WARN(FI_LOG_EP_CTRL,
			"this endpoint cannot be bound to that object\n");
		return -FI_EINVAL;
	}
	if (waitable->progress != ep->progress)
		return -FI_EDOMAIN;
	return sl_rdm_cq_of(other)
		       ? ep_bind_cq(ep, sl_rdm_cq_of(other), flags)
		       : ep_bind_cntr(ep, sl_rdm_cntr_of(other), flags);
}

static int ep_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct sl_rdm_ep *ep = ep_of(fid);
	int ret;

	if (!other)
		return -FI_EINVAL;
	sl_domain_lock(&ep->domain->domain);
	ret = ep_bind_locked(ep, other, flags);
	sl_domain_unlock(&ep->domain->domain);
	return ret;
}

static void ep_leave_waitables(struct sl_rdm_ep *ep)
{
	struct sl_waitable *waitables[WAITABLES_MAX];
	size_t count = ep_waitables(ep, waitables);

	while (count--)
		sl_waitable_remove_ep(waitables[count], ep);
}

static int ep_start(struct sl_rdm_ep *ep)
{
	struct sl_waitable *waitables[WAITABLES_MAX];
	size_t count = ep_waitables(ep, waitables);
	int ret = 0;

	ep_list_unusual_flags(ep);
	for (size_t i = 0; i < count && !ret; i++)
		ret = sl_waitable_add_ep(waitables[i], ep);
	if (!ret && rdma_listen(ep->listener, SOMAXCONN))
		ret = sl_errno();
	if (!ret && ep->domain->auto_progress)
		ret = sl_rdm_thread_start(ep);
	if (ret)
		ep_leave_waitables(ep);
	ep->enabled = !ret;
	ep->takes_receives = !ret && ep->rx_cq;
	return ret;
}

static int ep_control(struct fid *fid, int command, void *arg)
{
	struct sl_rdm_ep *ep = ep_of(fid);
	int ret;

	if (command != FI_ENABLE)
		return -FI_ENOSYS;
	if (ep->enabled)
		return 0;
	if (!ep->av)
		return -FI_ENOAV;
	if (!ep->tx_cq && !ep->rx_cq &&
	    !ep_waitables(ep, (struct sl_waitable *[WAITABLES_MAX]){0}))
		return -FI_ENOCQ;
	sl_domain_lock(&ep->domain->domain);
	ret = ep_start(ep);
	sl_domain_unlock(&ep->domain->domain);
	return ret;
}

/* The last two mean nothing without buffered receives, but rxm takes them. */
static size_t *ep_option(struct sl_rdm_ep *ep, int level, int name)
{
	if (level != FI_OPT_ENDPOINT)
		return NULL;
	switch (name) {
	case FI_OPT_MIN_MULTI_RECV:
		return &ep->min_multi_recv;
	case FI_OPT_BUFFERED_MIN:
		return &ep->buffered_min;
	case FI_OPT_BUFFERED_LIMIT:
		return &ep->buffered_limit;
	default:
		return NULL;
	}
}

static int ep_getopt(fid_t fid, int level, int name, void *value, size_t *len)
{
	const size_t *option = ep_option(ep_of(fid), level, name);

	if (!option)
		return -FI_ENOPROTOOPT;
	*(size_t *) value = *option;
	*len = sizeof(size_t);
	return 0;
}

static int ep_setopt(fid_t fid, int level, int name, const void *value,
		     size_t len)
{
	struct sl_rdm_ep *ep = ep_of(fid);
	size_t *option = ep_option(ep, level, name);

	if (!option)
		return -FI_ENOPROTOOPT;
	if (len < sizeof(size_t))
		return -FI_EINVAL;
	sl_progress_lock(ep->progress);
	*option = *(const size_t *) value;
	sl_progress_unlock(ep->progress);
	return 0;
}

static int ep_getname(fid_t fid, void *addr, size_t *addrlen)
{
	const struct sockaddr *name = rdma_get_local_addr(ep_of(fid)->listener);
	size_t room = *addrlen;

	*addrlen = sl_ip_size(name);
	if (room)
		memcpy(addr, name, MIN(room, *addrlen));
	return room < *addrlen ? -FI_ETOOSMALL : 0;
}

static bool ip_is_whole(const void *addr, size_t len)
{
	return addr && len >= sizeof(struct sockaddr) && sl_ip_size(addr) &&
	       len >= sl_ip_size(addr);
}

static int ep_setname(fid_t fid, void *addr, size_t addrlen)
{
	struct sl_rdm_ep *ep = ep_of(fid);

	if (ep->enabled)
		return -FI_EOPBADSTATE;
	return ip_is_whole(addr, addrlen) ? sl_rdm_cm_bind(ep, addr)
					  : -FI_EINVAL;
}

static void ep_count(struct fid *fid, struct fi_sl_stats *stats)
{
	struct sl_rdm_ep *ep = ep_of(fid);
	struct sl_rdm_conn *conn;

	*stats = ep->stats;
	DL_FOREACH(ep->conns, conn) {
		struct fi_sl_stats part = {0};

		sl_rdm_conn_count(conn, &part);
		sl_stats_add(stats, &part, false);
	}
	sl_rq_count(&ep->srq.rq, stats);
	stats->cq_polls = ep->cq.polls;
	stats->cq_entries = ep->cq.entries;
	stats->cq_device_cqs = ep->cq.hw_cqs.count;
	stats->rdm_native = 1;
}

static int ep_get_path(struct fid *fid, fi_addr_t dest, struct fi_sl_path *path)
{
	struct sl_rdm_ep *ep = ep_of(fid);
	const struct sl_rdm_peer *peer =
		dest < ep->slot_count ? ep->slots[dest].peer : NULL;

	if (!ep->av || !sl_rdm_av_at(ep->av, dest))
		return -FI_ENOENT;
	return peer && peer->conn && peer->conn->has_qp
		       ? sl_conn_get_path(&peer->conn->base, path)
		       : -FI_ENOTCONN;
}

static int ep_open_ops(struct fid *fid, const char *name, uint64_t flags,
		       void **ops, void *context)
{
	return sl_ext_open_ops(&ep_of(fid)->ext, name, flags, ops);
}

static void ep_close_cq(struct sl_rdm_ep *ep)
{
	sl_async_remove_sleeper(&ep->sleeper);
	if (ep->hw_cq)
		sl_hw_cqs_release(&ep->cq.hw_cqs, ep->hw_cq, ep->wr_total);
	sl_cq_cleanup(&ep->cq);
}

/*
 * One device CQ has room for the shared receive queue and for all the sends
 * that the endpoint lets out. So an empty poll costs the same with any number
 * of peers.
 */
static int ep_open_queues(struct sl_rdm_ep *ep, size_t tx_size)
{
	const struct ibv_device_attr *device = &ep->progress->device;
	uint32_t half = MAX(device->max_cqe - CQ_SLACK, 2) / 2;
	uint32_t rx_depth = MIN(RX_DEPTH_IN_WINDOWS * ep->domain->config.window,
				MIN(half, (uint32_t) device->max_srq_wr));
	int ret;

	ep->wr_total = ep->wr_room = MIN(MAX(tx_size, TX_SIZE_MIN), half);
	ep->signal_below = ep->wr_total / 2 + 1;
	ret = sl_cq_init(
		&ep->cq, ep->progress,
		&(struct sl_cq_attr){.size = rx_depth + ep->wr_total + CQ_SLACK,
				     .waits = true});
	if (ret)
		return ret;
	ret = sl_wake_watch(&ep->cq.wake, ep->cm_channel->fd);
	if (!ret)
		ret = sl_hw_cqs_reserve(&ep->cq.hw_cqs, ep->progress,
					ep->wr_total, &ep->hw_cq);
	if (!ret)
		ret = sl_rdm_receives_open(ep, rx_depth);
	if (ret)
		ep_close_cq(ep);
	return ret;
}

/* As fi_endpoint(3) allows, the operations that are left make no entries. */
static void ep_unbind(struct sl_rdm_ep *ep)
{
	struct sl_waitable *waitables[WAITABLES_MAX];
	size_t count = ep_waitables(ep, waitables);

	while (count--)
		waitables[count]->users--;
	ep->tx_cq = ep->rx_cq = NULL;
	memset(ep->cntrs, 0, sizeof(ep->cntrs));
	ep_list_unusual_flags(ep);
	if (ep->av)
		DL_DELETE2(ep->av->eps, ep, prev_of_av, next_of_av);
}

/* The pools free their items whole, so a leak checker would not see these. */
static void ep_assert_idle(const struct sl_rdm_ep *ep)
{
	SL_ASSERT(ep->wr_room == ep->wr_total && !ep->connecting);
	SL_ASSERT(!sl_pool_in_use(&ep->wrs));
	SL_ASSERT(!sl_pool_in_use(&ep->bounce_buffers));
	SL_ASSERT(sl_pool_in_use(&ep->reqs) ==
		  sl_match_count_recvs(&ep->tagged) +
			  sl_match_count_recvs(&ep->untagged));
}

static int ep_close(struct fid *fid)
{
	struct sl_rdm_ep *ep = ep_of(fid);
	struct sl_domain *domain = &ep->domain->domain;
	struct sl_rdm_conn *conn;

	sl_domain_lock(domain);
	ep_leave_waitables(ep);
	sl_domain_unlock(domain);
	sl_rdm_thread_stop(ep);
	sl_rdm_linger(ep);

	sl_domain_lock(domain);
	ep_unbind(ep);
	ep->closing = ep->srq.closing = true;
	DL_FOREACH(ep->conns, conn)
		conn->drops_packets = true;
	while (ep->conns)
		sl_rdm_conn_close(ep->conns);
	ep_assert_idle(ep);
	sl_ext_stop(&ep->ext);
	sl_rdm_receives_close(ep);
	ep_close_cq(ep);
	sl_domain_unlock(domain);

	sl_rdm_cm_close(ep);
	sl_rdm_messages_free(ep);
	sl_rdm_peers_free(ep);
	sl_op_pool_free(&ep->send_ops);
	sl_pool_cleanup(&ep->reqs);
	sl_pool_cleanup(&ep->wrs);
	sl_pool_cleanup(&ep->bounce_buffers);
	free(ep);
	return 0;
}

static struct fi_ops ep_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = ep_close,
	.bind = ep_bind,
	.control = ep_control,
	.ops_open = ep_open_ops,
};

static struct fi_ops_ep ep_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = sl_rdm_cancel,
	.getopt = ep_getopt,
	.setopt = ep_setopt,
	.tx_ctx = sl_no_tx_ctx,
	.rx_ctx = sl_no_rx_ctx,
	.rx_size_left = sl_no_size_left,
	.tx_size_left = sl_no_size_left,
};

static struct fi_ops_cm ep_cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = ep_setname,
	.getname = ep_getname,
	.getpeer = sl_no_getpeer,
	.connect = sl_no_connect,
	.listen = sl_no_listen,
	.accept = sl_no_accept,
	.reject = sl_no_reject,
	.shutdown = sl_no_shutdown,
	.join = sl_no_join,
};

static void ep_init(struct sl_rdm_ep *ep, struct sl_rdm_domain *domain,
		    const struct fi_info *info, void *context)
{
	size_t eager_size = domain->config.eager_size;
	struct ibv_pd *pd = domain->domain.progress.pd;

	ep->fid.fid = (struct fid){FI_CLASS_EP, context, &ep_fid_ops};
	sl_nosys_ep(&ep->fid);
	ep->fid.ops = &ep_ops;
	ep->fid.cm = &ep_cm_ops;
	ep->fid.msg = &sl_rdm_msg_ops;
	ep->fid.tagged = &sl_rdm_tagged_ops;
	ep->fid.rma = &sl_rdm_rma_ops;
	ep->fid.atomic = &sl_rdm_atomic_ops;

	ep->domain = domain;
	ep->progress = &domain->domain.progress;
	ep->tx_flags = info->tx_attr->op_flags;
	ep->rx_flags = info->rx_attr->op_flags;
	ep->directed = info->caps & FI_DIRECTED_RECV;
	ep->max_size = domain->max_size;
	ep->inject_size = ep->min_multi_recv = ep->buffered_limit = eager_size;
	ep->cm_interval_us = MIN(domain->config.cm_interval_us, INT32_MAX);
	ep->tos = domain->domain.tos;
	/*
	 * rxm looks some ids up without their connection, so ranks' should
	 * differ.
	 */
	ep->next_msg_id = (uint64_t) (sl_rdm_new_process_id() & INT32_MAX)
			  << 32;

	sl_op_list_init(&ep->ended);
	sl_pool_init(&ep->reqs, sizeof(struct sl_rdm_req), 256, NULL);
	sl_pool_init(&ep->wrs, sizeof(struct sl_rdm_wr), 128, pd);
	sl_pool_init(&ep->bounce_buffers,
		     SL_BOUNCE_OFFSET + sizeof(struct sl_packet) + eager_size,
		     16, pd);
	ep->send_ops.extra = sizeof(struct sl_rdm_copy);
	ep->ext = (struct sl_ext){.fid = &ep->fid.fid,
				  .count = ep_count,
				  .path = ep_get_path,
				  .report = &ep->report};
}

int sl_rdm_ep_open(struct fid_domain *domain_fid, struct fi_info *info,
		   struct fid_ep **fid, void *context)
{
	struct sl_rdm_domain *domain = sl_rdm_domain_of(&domain_fid->fid);
	struct sl_rdm_ep *ep;
	int ret;

	if (!info || !info->ep_attr || !info->tx_attr || !info->rx_attr ||
	    info->ep_attr->type != FI_EP_RDM ||
	    (info->src_addr && !ip_is_whole(info->src_addr, info->src_addrlen)))
		return -FI_EINVAL;
	ep = calloc(1, sizeof(*ep));
	if (!ep)
		return -FI_ENOMEM;
	ep_init(ep, domain, info, context);
	ret = sl_tclass_to_tos(info->tx_attr->tclass, &ep->tos);
	if (!ret)
		ret = sl_rdm_cm_open(ep, info->src_addr);
	if (ret)
		goto free_ep;

	sl_domain_lock(&domain->domain);
	ret = ep_open_queues(ep, info->tx_attr->size);
	if (!ret)
		sl_ext_start(&ep->ext, &domain->domain);
	sl_domain_unlock(&domain->domain);
	if (ret)
		goto close_cm;
	*fid = &ep->fid;
	return 0;

close_cm:
	sl_rdm_cm_close(ep);
free_ep:
	free(ep);
	return ret;
}
