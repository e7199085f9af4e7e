/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Builds a SubnAdmGet(PathRecord) MAD, and parses its reply. */
#ifndef SL_MAD_H
#define SL_MAD_H

#include <infiniband/umad_sa.h>

#include "path/path.h"

enum sl_reply_kind {
	SL_REPLY_PATH,
	SL_REPLY_REFUSED, /* asking again would not help */
	SL_REPLY_RETRY,
	SL_REPLY_NO_SA, /* the SM's host answered, but no SA runs there */
};

struct sl_reply {
	struct ibv_path_record record;
	int error;
	const char *cause; /* is a constant string */
};

void sl_mad_build(struct umad_sa_packet *mad, const struct sl_path_query *query,
		  uint32_t tid);

/*
 * Returns false unless @data is an SA's reply about a PathRecord. @tid gets
 * only the low half of the transaction ID, because the kernel overwrites the
 * high half.
 */
bool sl_mad_identify(const void *data, size_t len, uint32_t *tid);

/* Parses and checks a reply that sl_mad_identify() matched with @query. */
enum sl_reply_kind sl_mad_parse(const void *data, size_t len,
				const struct sl_path_query *query,
				struct sl_reply *reply);

#endif /* SL_MAD_H */
