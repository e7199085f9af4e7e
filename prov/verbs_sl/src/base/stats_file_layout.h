/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The statistics file is the shared memory in which a process counts what it
 * does, and which fi_sl top reads. Any change of this layout needs a new
 * version.
 */
#ifndef SL_STATS_FILE_LAYOUT_H
#define SL_STATS_FILE_LAYOUT_H

#include <stdatomic.h>
#include <stdint.h>

/* This is the name of its memfd. */
#define SL_STATS_FILE_NAME "ofi_sl"
#define SL_STATS_FILE_MAGIC 0x73746174736c735fULL
#define SL_STATS_FILE_VERSION 1

#define SL_STATS_FILE_DOMAINS 1024
#define SL_STATS_FILE_QPS 65536
#define SL_LEVELS 16

/* The kernel may list such a QP already. A real number has only 24 bits. */
#define SL_QP_BEING_MADE UINT32_MAX

/* The next domain that gets these goes on counting, so no total ever drops. */
struct sl_figures {
	/* The domain's progress lock guards these five. */
	uint64_t sent;	   /* requests given to the device */
	uint64_t received; /* receives that have succeeded */
	uint64_t credit_waits, dry, reconnects;

	uint32_t is_used;
	/* The connections and datagram addresses that are on each SL now. */
	_Atomic uint32_t peers[SL_LEVELS];
	char device[64];
	/* No two domains count in the same pair of cache lines. */
	char unused[84];
};

/* A QP is listed from before it is made until after it is destroyed. */
struct sl_stats_file_qp {
	uint32_t domain; /* its index plus 1, or 0 if the entry is free */
	/* This is 0 at first, then SL_QP_BEING_MADE, and then the QP's. */
	uint32_t number;
};

struct sl_stats_file_failure {
	int64_t time;	/* in seconds since the epoch; 0 if there was none */
	uint32_t cause; /* enum fi_sl_cause */
	uint32_t is_alarming;
	char peer[48];
	char text[160];
};

struct sl_stats_file_header {
	/* These three keep their places in every version. */
	uint64_t magic;
	uint32_t version;
	int32_t pid; /* in the process's own namespace */

	/* No entry at or beyond these indices has ever been used. */
	uint32_t domain_count, qp_count;
	uint32_t has_overflowed; /* some domain or QP is not listed */
	uint32_t failures;
	struct sl_stats_file_failure last_failure;
};

struct sl_stats_file {
	struct sl_stats_file_header header;
	struct sl_figures domains[SL_STATS_FILE_DOMAINS];
	struct sl_stats_file_qp qps[SL_STATS_FILE_QPS];
};

_Static_assert(sizeof(struct sl_stats_file_header) == 256 &&
		       sizeof(struct sl_figures) == 256,
	       "another layout needs another version");

#endif /* SL_STATS_FILE_LAYOUT_H */
