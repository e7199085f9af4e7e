/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>

#include "base/clock.h"
#include "path/gid.h"
#include "path/source/sa.h"

/*
 * A transaction ID is the question's serial number and then the attempt's. The
 * kernel refuses to send an ID that is still awaiting its reply.
 */
#define ATTEMPT_BITS 8
#define SERIAL_MASK (UINT32_MAX >> ATTEMPT_BITS)

struct sl_transaction {
	UT_hash_handle hh;
	uint32_t serial;
	unsigned attempts;
	struct sl_path_request *question;
};

static struct sl_transaction *begin(struct sl_sa *sa,
				    struct sl_path_request *question)
{
	struct sl_transaction *transaction = calloc(1, sizeof(*transaction));
	struct sl_path_query *query = &question->query;

	if (!transaction)
		return NULL;
	/*
	 * A reply meant for an earlier owner of the QP number must not match.
	 */
	if (!sa->serial)
		sa->serial = (uint32_t) sl_now_ms() * 2654435761U;
	transaction->serial = sa->serial++ & SERIAL_MASK;
	transaction->question = question;
	HASH_ADD(hh, sa->transactions, serial, sizeof(uint32_t), transaction);
	if (!transaction->hh.tbl) {
		free(transaction);
		return NULL;
	}
	if (sl_gid_is_zero(&query->sgid) && !query->slid)
		query->sgid = sa->gid;
	return transaction;
}

int sl_sa_ask(struct sl_asker *asker, struct sl_path_request *question,
	      int wait, struct sl_reason *why)
{
	struct sl_sa *sa = container_of(asker, struct sl_sa, asker);
	struct sl_transaction *transaction;
	struct umad_sa_packet mad;
	int ret;

	if (!question->ticket)
		question->ticket = begin(sa, question);
	transaction = question->ticket;
	if (!transaction)
		return sl_fail(why, -FI_ENOMEM, "out of memory");

	sl_mad_build(&mad, &question->query,
		     transaction->serial << ATTEMPT_BITS |
			     (uint8_t) transaction->attempts);
	ret = sa->send(sa, &mad, MAX(sl_time_left(question->deadline), wait));
	transaction->attempts += !ret;
	if (ret != -FI_ENETDOWN)
		return ret;
	/* Waited out like silence, after which the worker looks for an SM. */
	question->cause = "the port has no subnet manager";
	return -FI_EALREADY;
}

void sl_sa_drop(struct sl_asker *asker, struct sl_path_request *question)
{
	struct sl_sa *sa = container_of(asker, struct sl_sa, asker);
	struct sl_transaction *transaction = question->ticket;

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

	switch (sl_mad_parse(data, len, &transaction->question->query,
			     &reply)) {
	case SL_REPLY_PATH:
		sl_question_answer(transaction->question, &reply.record);
		break;
	case SL_REPLY_REFUSED:
		sl_question_fail(transaction->question, reply.error,
				 reply.cause);
		break;
	case SL_REPLY_RETRY:
		sl_question_retry(transaction->question, reply.error,
				  reply.cause);
		break;
	}
	return true;
}
