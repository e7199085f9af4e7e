/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads, writes and checks the numeric fields of a PathRecord. */
#ifndef SL_RECORD_H
#define SL_RECORD_H

#include "path/path.h"

/* The rate codes in use end in the twenties. This allows for faster links. */
#define SL_RATE_MAX 31

enum sl_record_field {
	SL_RECORD_SL,
	SL_RECORD_SLID,
	SL_RECORD_DLID,
	SL_RECORD_PKEY,
	SL_RECORD_MTU, /* an enum ibv_mtu */
	SL_RECORD_RATE,
	SL_RECORD_PKT_LIFE,
	SL_RECORD_QOS_CLASS,
	SL_RECORD_SERVICE_ID,
	SL_RECORD_TCLASS,
	SL_RECORD_FLOW_LABEL,
	SL_RECORD_HOP_LIMIT,
	SL_RECORD_HOP_FLOW, /* the flow label and the hop limit as one number */
};

/*
 * Values are in host order. The MTU, the rate and the packet lifetime each
 * share a byte with a selector. Get leaves the selector out, and set makes it
 * "exactly".
 */
uint64_t sl_record_get(const struct ibv_path_record *record,
		       enum sl_record_field field);
void sl_record_set(struct ibv_path_record *record, enum sl_record_field field,
		   uint64_t value);

/* Makes all three selectors "exactly". */
void sl_record_set_selectors(struct ibv_path_record *record);

/*
 * Gives an SA's @record exact selectors, and the service ID and QoS class of
 * @query. It may be saved in a path file, so it must name what it is for.
 */
void sl_record_finish(struct ibv_path_record *record,
		      const struct sl_path_query *query);

/* Lowers Omni-Path's MTUs of 8 and 10 KiB to 4096, the most that verbs has. */
void sl_record_limit_mtu(struct ibv_path_record *record);

/* Removes an "exactly" selector from @value, if @field has a selector. */
uint64_t sl_record_strip_selector(enum sl_record_field field, uint64_t value);

/*
 * Returns NULL if @record is a valid answer to @query, or else a constant
 * string that says why it is not. Every source checks its answers with this.
 */
const char *sl_record_check(const struct ibv_path_record *record,
			    const struct sl_path_query *query);

#endif /* SL_RECORD_H */
