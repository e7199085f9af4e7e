/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The board is the shared memory in which a process counts what it does, and
 * which fi_sl top reads. Any change of this layout needs a new version.
 */
#ifndef SL_BOARD_LAYOUT_H
#define SL_BOARD_LAYOUT_H

#include <stdatomic.h>
#include <stdint.h>

/* This is the name of its memfd. */
#define SL_BOARD_NAME "ofi_sl"
#define SL_BOARD_MAGIC 0x6472616f626c735fULL
#define SL_BOARD_VERSION 1

#define SL_BOARD_DOMAINS 1024
#define SL_BOARD_QPS 65536
#define SL_LEVELS 16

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
struct sl_board_qp {
	uint32_t domain; /* its index plus 1, or 0 if the entry is free */
	uint32_t number; /* 0 until the device has made it */
};

struct sl_board_failure {
	int64_t time;	/* in seconds since the epoch; 0 if there was none */
	uint32_t cause; /* enum fi_sl_cause */
	uint32_t is_alarming;
	char peer[48];
	char text[160];
};

struct sl_board_header {
	/* These three keep their places in every version. */
	uint64_t magic;
	uint32_t version;
	int32_t pid; /* in the process's own namespace */

	/* No entry at or beyond these indices has ever been used. */
	uint32_t domain_count, qp_count;
	uint32_t has_overflowed; /* some domain or QP is not listed */
	uint32_t failures;
	struct sl_board_failure last_failure;
};

struct sl_board {
	struct sl_board_header header;
	struct sl_figures domains[SL_BOARD_DOMAINS];
	struct sl_board_qp qps[SL_BOARD_QPS];
};

_Static_assert(sizeof(struct sl_board_header) == 256 &&
		       sizeof(struct sl_figures) == 256,
	       "another layout needs another version");

#endif /* SL_BOARD_LAYOUT_H */
