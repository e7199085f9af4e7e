/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "base/clock.h"
#include "path/gid.h"
#include "path/source/sa.h"

/*
 * A transaction ID holds the request's serial number and the attempt's number.
 * Each attempt needs its own ID, because the kernel refuses to send one that
 * still awaits a reply.
 */
#define ATTEMPT_BITS 8
#define SERIAL_MASK (UINT32_MAX >> ATTEMPT_BITS)

struct sl_transaction {
	UT_hash_handle hh;
	uint32_t serial;
	unsigned attempts;
	struct sl_path_request *request;
};

static struct sl_transaction *
transaction_create(struct sl_sa *sa, struct sl_path_request *request)
{
	struct sl_transaction *transaction = calloc(1, sizeof(*transaction));
	struct sl_path_query *query = &request->query;

	if (!transaction)
		return NULL;
	/*
	 * Start at a random serial number, so that a reply to an earlier owner
	 * of this QP number does not match.
	 */
	if (!sa->serial)
		sa->serial = (uint32_t) sl_now_ms() * 2654435761U;
	transaction->serial = sa->serial++ & SERIAL_MASK;
	transaction->request = request;
	HASH_ADD(hh, sa->transactions, serial, sizeof(uint32_t), transaction);
	if (!transaction->hh.tbl) {
		free(transaction);
		return NULL;
	}
	if (sl_gid_is_zero(&query->sgid) && !query->slid)
		query->sgid = sa->gid;
	return transaction;
}

int sl_sa_send_query(struct sl_source *source, struct sl_path_request *request,
		     int wait, struct sl_reason *why)
{
	struct sl_sa *sa = container_of(source, struct sl_sa, source);
	struct sl_transaction *transaction;
	struct umad_sa_packet mad;
	int ret;

	if (!request->priv)
		request->priv = transaction_create(sa, request);
	transaction = request->priv;
	if (!transaction)
		return sl_fail(why, -FI_ENOMEM, "out of memory");

	sl_mad_build(&mad, &request->query,
		     transaction->serial << ATTEMPT_BITS |
			     (uint8_t) transaction->attempts);
	ret = sa->send(sa, &mad, MAX(sl_time_left(request->deadline), wait));
	transaction->attempts += !ret;
	if (ret != -FI_ENETDOWN)
		return ret;
	/* Let the attempt time out. The worker then looks for a new SM. */
	request->cause = "the port has no subnet manager";
	return -FI_EALREADY;
}

void sl_sa_release(struct sl_source *source, struct sl_path_request *request)
{
	struct sl_sa *sa = container_of(source, struct sl_sa, source);
	struct sl_transaction *transaction = request->priv;

	HASH_DEL(sa->transactions, transaction);
	free(transaction);
}

bool sl_sa_receive(struct sl_sa *sa, const void *data, size_t len)
{
	struct sl_transaction *transaction;
	struct sl_reply reply;
	uint32_t tid, serial;

	if (!sl_mad_identify(data, len, &tid))
		return false;
	serial = tid >> ATTEMPT_BITS;
	HASH_FIND(hh, sa->transactions, &serial, sizeof(serial), transaction);
	if (!transaction || (uint8_t) tid >= transaction->attempts)
		return false;

	switch (sl_mad_parse(data, len, &transaction->request->query, &reply)) {
	case SL_REPLY_PATH:
		sl_path_request_complete(transaction->request, &reply.record);
		break;
	case SL_REPLY_REFUSED:
		sl_path_request_fail(transaction->request, reply.error,
				     reply.cause);
		break;
	case SL_REPLY_RETRY:
		sl_path_request_retry(transaction->request, reply.error,
				      reply.cause);
		break;
	case SL_REPLY_NO_SA:
		/* As after silence, the worker waits and looks for a new SM. */
		transaction->request->error = reply.error;
		transaction->request->cause = reply.cause;
		break;
	}
	return true;
}
