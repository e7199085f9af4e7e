/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <errno.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "device.h"

#undef ibv_reg_mr

struct fake_cq {
	struct ibv_cq ibv;
	struct ibv_wc wcs[FAKE_RECORDS];
	size_t made, polled;
};

struct fake_device fake;

static void *object_new(size_t size)
{
	void *object = calloc(1, size);

	REQUIRE(object);
	fake.objects++;
	return object;
}

static int object_free(void *object)
{
	fake.objects--;
	free(object);
	return 0;
}

/* Posting */

static struct fake_request *queue_slot(struct fake_queue *queue, size_t ahead)
{
	REQUIRE(queue->posted + ahead < FAKE_RECORDS);
	REQUIRE(queue->posted + ahead - queue->done < queue->depth);
	return &queue->requests[queue->posted + ahead];
}

static int queue_take_fault(struct fake_queue *queue)
{
	int err = queue->fault.err;

	queue->fault = (struct fake_fault){0};
	return err;
}

static bool queue_refuses(struct fake_queue *queue)
{
	return queue->fault.err && !queue->fault.queued &&
	       !queue->fault.after--;
}

static void request_set_buffers(struct fake_request *request,
				const struct ibv_sge *sges, int count)
{
	size_t len = 0;

	REQUIRE(count <= FAKE_SGES);
	request->num_sge = count;
	for (int i = 0; i < count; i++) {
		request->sges[i] = sges[i];
		if (!(request->flags & IBV_SEND_INLINE))
			continue;
		REQUIRE(len + sges[i].length <= FAKE_INLINE);
		memcpy(request->data + len, (void *) sges[i].addr,
		       sges[i].length);
		len += sges[i].length;
	}
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr,
		     struct ibv_send_wr **refused)
{
	struct fake_queue *queue = &((struct fake_qp *) qp)->sends;

	queue->doorbells++;
	for (; wr && !queue_refuses(queue); wr = wr->next) {
		struct fake_request *request = queue_slot(queue, 0);

		*request = (struct fake_request){.wr_id = wr->wr_id,
						 .opcode = wr->opcode,
						 .flags = wr->send_flags};
		request_set_buffers(request, wr->sg_list, wr->num_sge);
		queue->posted++;
	}
	if (!wr && !queue->fault.queued)
		return 0;
	*refused = wr;
	return queue_take_fault(queue);
}

static int queue_post_recv(struct fake_queue *queue, struct ibv_recv_wr *wr,
			   struct ibv_recv_wr **refused)
{
	queue->doorbells++;
	for (; wr && !queue_refuses(queue); wr = wr->next) {
		struct fake_request *request = queue_slot(queue, 0);

		*request = (struct fake_request){.wr_id = wr->wr_id};
		request_set_buffers(request, wr->sg_list, wr->num_sge);
		queue->posted++;
	}
	if (!wr)
		return 0;
	*refused = wr;
	return queue_take_fault(queue);
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr,
		     struct ibv_recv_wr **refused)
{
	return queue_post_recv(&((struct fake_qp *) qp)->receives, wr, refused);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr,
			 struct ibv_recv_wr **refused)
{
	return queue_post_recv(&((struct fake_srq *) srq)->receives, wr,
			       refused);
}

static void wr_start(struct ibv_qp_ex *ex)
{
	REQUIRE(!((struct fake_qp *) ex)->staged);
}

static void wr_send(struct ibv_qp_ex *ex)
{
	struct fake_qp *qp = (struct fake_qp *) ex;

	*queue_slot(&qp->sends, qp->staged++) =
		(struct fake_request){.wr_id = ex->wr_id,
				      .opcode = IBV_WR_SEND,
				      .flags = ex->wr_flags & ~IBV_SEND_INLINE,
				      .by_wr_calls = true};
}

static struct fake_request *last_staged(struct ibv_qp_ex *ex)
{
	struct fake_qp *qp = (struct fake_qp *) ex;

	return queue_slot(&qp->sends, qp->staged - 1);
}

static void wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t addr,
		       uint32_t len)
{
	request_set_buffers(last_staged(ex), &(struct ibv_sge){addr, len, lkey},
			    1);
}

static void wr_set_inline_data(struct ibv_qp_ex *ex, void *buf, size_t len)
{
	last_staged(ex)->flags |= IBV_SEND_INLINE;
	wr_set_sge(ex, 0, (uintptr_t) buf, len);
}

static int wr_complete(struct ibv_qp_ex *ex)
{
	struct fake_qp *qp = (struct fake_qp *) ex;

	qp->sends.doorbells++;
	if (!qp->sends.fault.err || qp->sends.fault.queued)
		qp->sends.posted += qp->staged;
	qp->staged = 0;
	return queue_take_fault(&qp->sends);
}

/* Completing */

static int poll_cq(struct ibv_cq *ibv, int want, struct ibv_wc *wc)
{
	struct fake_cq *cq = (struct fake_cq *) ibv;
	int got = 0;

	while (got < want && cq->polled < cq->made)
		wc[got++] = cq->wcs[cq->polled++];
	return got;
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	return 0;
}

static struct fake_request *queue_shift(struct fake_queue *queue)
{
	REQUIRE(queue->done < queue->posted);
	return &queue->requests[queue->done++];
}

/* The length is one that means nothing, unless the caller sets it. */
static struct ibv_wc *complete(struct fake_qp *qp, struct ibv_cq *ibv,
			       const struct fake_request *request,
			       enum ibv_wc_status status)
{
	struct fake_cq *cq = (struct fake_cq *) ibv;

	REQUIRE(cq->made < FAKE_RECORDS);
	REQUIRE(cq->made - cq->polled < (size_t) ibv->cqe);
	cq->wcs[cq->made] = (struct ibv_wc){.wr_id = request->wr_id,
					    .status = status,
					    .byte_len = 0xbad,
					    .qp_num = qp->ex.qp_base.qp_num};
	qp->in_error |= status != IBV_WC_SUCCESS;
	return &cq->wcs[cq->made++];
}

struct fake_queue *fake_receives(struct fake_qp *qp)
{
	struct fake_srq *srq = (struct fake_srq *) qp->ex.qp_base.srq;

	return srq ? &srq->receives : &qp->receives;
}

void fake_finish_sends(struct fake_qp *qp, size_t count)
{
	while (count--) {
		const struct fake_request *request = queue_shift(&qp->sends);

		if (request->flags & IBV_SEND_SIGNALED)
			complete(qp, qp->ex.qp_base.send_cq, request,
				 IBV_WC_SUCCESS);
	}
}

void fake_fail_send(struct fake_qp *qp, enum ibv_wc_status status)
{
	complete(qp, qp->ex.qp_base.send_cq, queue_shift(&qp->sends), status);
}

void fake_fail_receive(struct fake_qp *qp, enum ibv_wc_status status)
{
	complete(qp, qp->ex.qp_base.recv_cq, queue_shift(fake_receives(qp)),
		 status);
}

void fake_flush(struct fake_qp *qp)
{
	REQUIRE(qp->in_error);
	while (qp->sends.done < qp->sends.posted)
		fake_fail_send(qp, IBV_WC_WR_FLUSH_ERR);
	while (qp->receives.done < qp->receives.posted)
		fake_fail_receive(qp, IBV_WC_WR_FLUSH_ERR);
}

struct ibv_wc *fake_deliver(struct fake_qp *qp, const char *text)
{
	const struct fake_request *request = queue_shift(fake_receives(qp));
	struct ibv_wc *wc =
		complete(qp, qp->ex.qp_base.recv_cq, request, IBV_WC_SUCCESS);
	size_t left = strlen(text);

	wc->opcode = IBV_WC_RECV;
	wc->byte_len = left;
	for (int i = 0; i < request->num_sge; i++) {
		size_t part = MIN(left, request->sges[i].length);

		memcpy((void *) request->sges[i].addr, text, part);
		text += part;
		left -= part;
	}
	REQUIRE(!left);
	return wc;
}

/* Objects */

static struct ibv_device device = {.name = "fake"};
static struct ibv_context device_context = {
	.device = &device,
	.ops = {.poll_cq = poll_cq,
		.req_notify_cq = req_notify_cq,
		.post_send = post_send,
		.post_recv = post_recv,
		.post_srq_recv = post_srq_recv},
};
static struct ibv_pd domain = {.context = &device_context};

void fake_reset(void)
{
	fake = (struct fake_device){.pd = &domain, .max_cqe = FAKE_RECORDS};
}

struct fake_qp *fake_create_qp(const struct ibv_qp_init_attr *attr,
			       bool has_wr_calls)
{
	static uint32_t number;
	struct fake_qp *qp = object_new(sizeof(*qp));

	qp->ex = (struct ibv_qp_ex){
		.qp_base = {.context = &device_context,
			    .send_cq = attr->send_cq,
			    .recv_cq = attr->recv_cq,
			    .srq = attr->srq,
			    .qp_num = ++number,
			    .qp_type = attr->qp_type},
		.wr_start = wr_start,
		.wr_send = wr_send,
		.wr_set_sge = wr_set_sge,
		.wr_set_inline_data = wr_set_inline_data,
		.wr_complete = wr_complete,
	};
	qp->sends.depth = attr->cap.max_send_wr;
	qp->receives.depth = attr->cap.max_recv_wr;
	qp->has_wr_calls = has_wr_calls;
	return qp;
}

void fake_destroy_qp(struct fake_qp *qp)
{
	object_free(qp);
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	struct fake_qp *ours = (struct fake_qp *) qp;

	return ours->has_wr_calls ? &ours->ex : NULL;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	((struct fake_qp *) qp)->in_error = attr->qp_state == IBV_QPS_ERR;
	return 0;
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
		 struct ibv_qp_init_attr *init_attr)
{
	return ENOSYS;
}

int ibv_query_device(struct ibv_context *context,
		     struct ibv_device_attr *device_attr)
{
	*device_attr = (struct ibv_device_attr){.max_cqe = fake.max_cqe,
						.max_qp_wr = FAKE_RECORDS,
						.max_srq = 1,
						.max_srq_wr = FAKE_RECORDS};
	return 0;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe,
			     void *cq_context, struct ibv_comp_channel *channel,
			     int comp_vector)
{
	struct fake_cq *cq;

	REQUIRE(cqe <= fake.max_cqe);
	if (fake.cannot_create_cq) {
		errno = ENOMEM;
		return NULL;
	}
	cq = object_new(sizeof(*cq));
	cq->ibv.context = context;
	cq->ibv.cqe = MAX(cqe, fake.least_cqe);
	return &cq->ibv;
}

int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	REQUIRE(cqe <= fake.max_cqe);
	if (fake.cannot_resize)
		return EOPNOTSUPP;
	fake.resizes++;
	cq->cqe = cqe;
	return 0;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	return object_free(cq);
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct ibv_comp_channel *channel = object_new(sizeof(*channel));

	channel->fd = eventfd(0, EFD_CLOEXEC);
	return channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	close(channel->fd);
	return object_free(channel);
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq,
		     void **cq_context)
{
	errno = EAGAIN;
	return -1;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd,
			       struct ibv_srq_init_attr *srq_init_attr)
{
	struct fake_srq *srq = object_new(sizeof(*srq));

	srq->ibv.context = pd->context;
	srq->receives.depth = srq_init_attr->attr.max_wr;
	return &srq->ibv;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
	return object_free(srq);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length,
			  int access)
{
	if (fake.cannot_register) {
		errno = ENOMEM;
		return NULL;
	}
	return object_new(sizeof(struct ibv_mr));
}

/* The header chooses this one in a build without optimisation. */
struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
				uint64_t iova, unsigned int access)
{
	return ibv_reg_mr(pd, addr, length, (int) access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	return object_free(mr);
}
