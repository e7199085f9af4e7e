/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls that post, peek at and cancel receives. */
#include "rdm/deliver.h"
#include "rdm/send.h"

#define UNTAGGED (FI_MSG | FI_RECV)
#define TAGGED (FI_TAGGED | FI_RECV)

static int recv_describe(struct sl_rdm_ep *ep, const struct fi_msg_tagged *msg,
			 struct sl_match_recv *match)
{
	struct sl_rdm_peer *peer = NULL;
	int ret = 0;

	if (!ep->enabled)
		return -FI_EOPBADSTATE;
	if (!ep->rx_cq)
		return -FI_ENOCQ;
	if (ep->directed && msg->addr != FI_ADDR_UNSPEC)
		ret = sl_rdm_peer_at(ep, msg->addr, &peer);
	match->source = peer ? peer->number : SL_ANY_SOURCE;
	match->tag = msg->tag;
	match->ignore = msg->ignore;
	return ret;
}

static int recv_new(struct sl_rdm_ep *ep, const struct fi_msg_tagged *msg,
		    uint32_t op_flags, struct sl_rdm_req **made)
{
	struct sl_rdm_req *req = sl_pool_get(&ep->reqs);
	int ret;

	if (!req)
		return -FI_ENOMEM;
	ret = sl_iov_init(&req->buffers, msg->msg_iov,
			  ep->domain->mr_local ? msg->desc : NULL,
			  msg->iov_count, SIZE_MAX);
	if (ret) {
		sl_pool_put(&ep->reqs, &req->item);
		return ret;
	}
	req->context = msg->context;
	req->flags = op_flags;
	req->len = sl_iov_len(&req->buffers);
	*made = req;
	return 0;
}

static ssize_t recv_any(struct sl_rdm_ep *ep, const struct fi_msg_tagged *msg,
			uint32_t op_flags)
{
	struct sl_rdm_req *req;
	int ret;

	if ((op_flags & FI_MULTI_RECV) && msg->iov_count != 1) {
		SL_WARN(FI_LOG_EP_DATA, "FI_MULTI_RECV takes one buffer\n");
		return -FI_EINVAL;
	}
	ret = recv_new(ep, msg, op_flags, &req);
	if (ret)
		return ret;
	ret = recv_describe(ep, msg, &req->match);
	if (!ret)
		ret = sl_rdm_post_receive(ep, req);
	if (ret)
		sl_pool_put(&ep->reqs, &req->item);
	return ret;
}

/*
 * Makes the usual receive. Returns NULL, changing nothing, if it needs
 * recv_any().
 */
SL_INLINE struct sl_rdm_req *recv_try_new(struct sl_rdm_ep *ep, void *buf,
					  size_t len, void *desc, fi_addr_t src,
					  uint64_t tag, uint64_t ignore,
					  void *context, uint32_t op_flags)
{
	uint32_t source = SL_ANY_SOURCE;
	struct sl_rdm_req *req;

	if (sl_unlikely(!ep->takes_receives || !ep->reqs.free ||
			(op_flags & FI_MULTI_RECV)))
		return NULL;
	if (src != FI_ADDR_UNSPEC && ep->directed) {
		if (sl_unlikely(src >= ep->slot_count || !ep->slots[src].peer))
			return NULL;
		source = ep->slots[src].peer->number;
	}

	req = sl_pool_take(&ep->reqs);
	req->match.tag = tag;
	req->match.ignore = ignore;
	req->match.source = source;
	req->context = context;
	req->flags = op_flags;
	req->len = len;
	req->buffers.count = 1;
	req->buffers.iov[0] = (struct iovec){buf, len};
	req->buffers.desc[0] = desc;
	return req;
}

SL_INLINE bool recv_try(struct sl_rdm_ep *ep, void *buf, size_t len, void *desc,
			fi_addr_t src, uint64_t tag, uint64_t ignore,
			void *context, uint32_t op_flags)
{
	struct sl_match *match = sl_rdm_match(ep, op_flags);
	struct sl_rdm_req *req = recv_try_new(ep, buf, len, desc, src, tag,
					      ignore, context, op_flags);

	if (!req)
		return false;
	/* Only a multi-receive buffer can make sl_rdm_post_receive() fail. */
	if (match->messages && sl_match_find_msg(match, &req->match))
		sl_rdm_post_receive(ep, req);
	else
		sl_match_add_recv(match, &req->match);
	return true;
}

static SL_NOINLINE ssize_t recv_buffer_any(struct sl_rdm_ep *ep, void *buf,
					   size_t len, void *desc,
					   fi_addr_t src, uint64_t tag,
					   uint64_t ignore, void *context,
					   uint32_t op_flags)
{
	struct iovec iov = {buf, len};
	struct fi_msg_tagged msg = {&iov, &desc,  1,	   src,
				    tag,  ignore, context, 0};

	return recv_any(ep, &msg, op_flags);
}

SL_INLINE uint32_t recv_op_flags(uint32_t entry_flags, uint64_t flags)
{
	if (entry_flags & FI_MSG)
		entry_flags |= flags & FI_MULTI_RECV;
	return sl_rdm_op_flags(entry_flags, flags);
}

SL_INLINE ssize_t recv_buffer(struct fid_ep *fid, void *buf, size_t len,
			      void *desc, fi_addr_t src, uint64_t tag,
			      uint64_t ignore, void *context,
			      uint32_t entry_flags)
{
	struct sl_rdm_ep *ep = sl_rdm_ep_of(fid);
	uint32_t op_flags = recv_op_flags(entry_flags, ep->rx_flags);
	ssize_t ret = 0;

	sl_progress_lock(ep->progress);
	if (!recv_try(ep, buf, len, desc, src, tag, ignore, context, op_flags))
		ret = recv_buffer_any(ep, buf, len, desc, src, tag, ignore,
				      context, op_flags);
	sl_progress_unlock(ep->progress);
	return ret;
}

static ssize_t recv_vector(struct sl_rdm_ep *ep,
			   const struct fi_msg_tagged *msg, uint32_t op_flags)
{
	ssize_t ret = 0;

	sl_progress_lock(ep->progress);
	if (msg->iov_count != 1 ||
	    !recv_try(ep, msg->msg_iov->iov_base, msg->msg_iov->iov_len,
		      msg->desc && ep->domain->mr_local ? *msg->desc : NULL,
		      msg->addr, msg->tag, msg->ignore, msg->context, op_flags))
		ret = recv_any(ep, msg, op_flags);
	sl_progress_unlock(ep->progress);
	return ret;
}

static void recv_add_peek_entry(struct sl_rdm_ep *ep,
				const struct sl_rdm_msg *found, void *context,
				size_t len)
{
	sl_rdm_cq_add_success(
		ep->rx_cq,
		(struct fi_cq_tagged_entry){.op_context = context,
					    .flags = found->flags | FI_RECV,
					    .len = len,
					    .data = found->data,
					    .tag = found->match.tag},
		found->peer->user_id);
}

/* A receive without buffers or entries takes the message, so its send ends. */
static int recv_discard(struct sl_rdm_ep *ep, struct sl_rdm_msg *found,
			void *context, bool is_claimed)
{
	struct sl_rdm_req *req;
	int ret = recv_new(ep, &(struct fi_msg_tagged){0},
			   TAGGED | SL_OP_NO_COMPLETION | SL_OP_NO_ERROR_ENTRY,
			   &req);

	if (ret)
		return ret;
	recv_add_peek_entry(ep, found, context, 0);
	if (!is_claimed)
		sl_rdm_claim(ep, found);
	sl_rdm_receive_claimed(ep, req, found);
	return 0;
}

static int recv_peek(struct sl_rdm_ep *ep, const struct fi_msg_tagged *msg,
		     uint64_t flags)
{
	struct fi_context *context = msg->context;
	struct sl_match_recv wanted;
	struct sl_match_msg *match;
	struct sl_rdm_msg *found;
	int ret = recv_describe(ep, msg, &wanted);

	if (ret)
		return ret;
	sl_rdm_progress(ep);
	match = sl_match_find_msg(&ep->tagged, &wanted);
	if (!match) {
		sl_rdm_cq_add_entry(ep->rx_cq,
				    &(struct sl_rdm_entry){
					    .base = {.op_context = context,
						     .flags = TAGGED,
						     .tag = msg->tag},
					    .err = FI_ENOMSG,
					    .prov_errno = -FI_ENOMSG,
				    });
		return 0;
	}
	found = container_of(match, struct sl_rdm_msg, match);
	if (flags & FI_DISCARD)
		return recv_discard(ep, found, context, false);
	if (flags & FI_CLAIM) {
		context->internal[0] = found;
		sl_rdm_claim(ep, found);
	}
	recv_add_peek_entry(ep, found, context, found->size);
	return 0;
}

static int recv_claimed(struct sl_rdm_ep *ep, const struct fi_msg_tagged *msg,
			uint64_t flags)
{
	struct fi_context *context = msg->context;
	struct sl_rdm_msg *found = context->internal[0];
	struct sl_rdm_req *req;
	int ret;

	if (!found || !ep->claimed) {
		SL_WARN(FI_LOG_EP_DATA, "the context has claimed no message\n");
		return -FI_EINVAL;
	}
	if (flags & FI_DISCARD)
		return recv_discard(ep, found, context, true);
	ret = recv_new(ep, msg, recv_op_flags(TAGGED, flags), &req);
	if (!ret)
		sl_rdm_receive_claimed(ep, req, found);
	return ret;
}

static ssize_t rdm_recv(struct fid_ep *fid, void *buf, size_t len, void *desc,
			fi_addr_t src, void *context)
{
	return recv_buffer(fid, buf, len, desc, src, 0, 0, context, UNTAGGED);
}

static ssize_t rdm_recvv(struct fid_ep *fid, const struct iovec *iov,
			 void **desc, size_t count, fi_addr_t src,
			 void *context)
{
	struct fi_msg_tagged msg = {iov, desc, count, src, 0, 0, context, 0};
	struct sl_rdm_ep *ep = sl_rdm_ep_of(fid);

	return recv_vector(ep, &msg, recv_op_flags(UNTAGGED, ep->rx_flags));
}

static ssize_t rdm_recvmsg(struct fid_ep *fid, const struct fi_msg *msg,
			   uint64_t flags)
{
	struct fi_msg_tagged tagged = {msg->msg_iov, msg->desc, msg->iov_count,
				       msg->addr,    0,		0,
				       msg->context, 0};
	struct sl_rdm_ep *ep = sl_rdm_ep_of(fid);

	return recv_vector(
		ep, &tagged,
		recv_op_flags(UNTAGGED, flags | ep->rx_forced_flags));
}

static SL_NOINLINE ssize_t trecv_any(struct fid_ep *fid, void *buf, size_t len,
				     void *desc, fi_addr_t src, uint64_t tag,
				     uint64_t ignore, void *context)
{
	return recv_buffer(fid, buf, len, desc, src, tag, ignore, context,
			   TAGGED);
}

/*
 * Without a lock and without waiting messages, a receive makes no call at all.
 */
static ssize_t rdm_trecv(struct fid_ep *fid, void *buf, size_t len, void *desc,
			 fi_addr_t src, uint64_t tag, uint64_t ignore,
			 void *context)
{
	struct sl_rdm_ep *ep = sl_rdm_ep_of(fid);
	struct sl_rdm_req *req = NULL;

	if (!ep->progress->locking && !ep->tagged.messages)
		req = recv_try_new(ep, buf, len, desc, src, tag, ignore,
				   context,
				   recv_op_flags(TAGGED, ep->rx_flags));
	if (!req)
		return trecv_any(fid, buf, len, desc, src, tag, ignore,
				 context);
	sl_match_add_recv(&ep->tagged, &req->match);
	return 0;
}

static ssize_t rdm_trecvv(struct fid_ep *fid, const struct iovec *iov,
			  void **desc, size_t count, fi_addr_t src,
			  uint64_t tag, uint64_t ignore, void *context)
{
	struct fi_msg_tagged msg = {iov, desc,	 count,	  src,
				    tag, ignore, context, 0};
	struct sl_rdm_ep *ep = sl_rdm_ep_of(fid);

	return recv_vector(ep, &msg, recv_op_flags(TAGGED, ep->rx_flags));
}

static ssize_t rdm_trecvmsg(struct fid_ep *fid, const struct fi_msg_tagged *msg,
			    uint64_t flags)
{
	struct sl_rdm_ep *ep = sl_rdm_ep_of(fid);
	int ret;

	flags |= ep->rx_forced_flags;
	if (!(flags & (FI_PEEK | FI_CLAIM)))
		return recv_vector(ep, msg, recv_op_flags(TAGGED, flags));
	if ((flags & FI_CLAIM) && !msg->context) {
		SL_WARN(FI_LOG_EP_DATA, "FI_CLAIM needs a struct fi_context\n");
		return -FI_EINVAL;
	}
	sl_progress_lock(ep->progress);
	ret = flags & FI_PEEK ? recv_peek(ep, msg, flags)
			      : recv_claimed(ep, msg, flags);
	sl_progress_unlock(ep->progress);
	return ret;
}

static bool recv_has_context(const struct sl_match_recv *recv,
			     const void *context)
{
	return container_of(recv, struct sl_rdm_req, match)->context == context;
}

/* Only a receive that has matched nothing can be cancelled. */
ssize_t sl_rdm_cancel(struct fid *fid, void *context)
{
	struct sl_rdm_ep *ep = container_of(fid, struct sl_rdm_ep, fid.fid);
	struct sl_match_recv *found;

	sl_progress_lock(ep->progress);
	found = sl_match_find_recv_if(&ep->tagged, recv_has_context, context);
	if (!found)
		found = sl_match_find_recv_if(&ep->untagged, recv_has_context,
					      context);
	if (found)
		sl_rdm_cancel_receive(
			ep, container_of(found, struct sl_rdm_req, match));
	sl_progress_unlock(ep->progress);
	return 0;
}

struct fi_ops_msg sl_rdm_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = rdm_recv,
	.recvv = rdm_recvv,
	.recvmsg = rdm_recvmsg,
	.send = sl_rdm_send,
	.sendv = sl_rdm_sendv,
	.sendmsg = sl_rdm_sendmsg,
	.inject = sl_rdm_inject,
	.senddata = sl_rdm_senddata,
	.injectdata = sl_rdm_injectdata,
};

struct fi_ops_tagged sl_rdm_tagged_ops = {
	.size = sizeof(struct fi_ops_tagged),
	.recv = rdm_trecv,
	.recvv = rdm_trecvv,
	.recvmsg = rdm_trecvmsg,
	.send = sl_rdm_tsend,
	.sendv = sl_rdm_tsendv,
	.sendmsg = sl_rdm_tsendmsg,
	.inject = sl_rdm_tinject,
	.senddata = sl_rdm_tsenddata,
	.injectdata = sl_rdm_tinjectdata,
};
