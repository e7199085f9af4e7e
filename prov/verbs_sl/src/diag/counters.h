/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Describes port counters, reads those of a local port, and compares two
 * snapshots. Nothing here keeps state, allocates, or resets a counter.
 */
#ifndef SL_COUNTERS_H
#define SL_COUNTERS_H

#include "base/common.h"

/* A symptom is the kind of fault that a rising counter suggests. */
enum sl_symptom {
	SL_SYMPTOM_NONE,       /* traffic, or a fault on another link */
	SL_SYMPTOM_LINK,       /* this port's cable or transceiver */
	SL_SYMPTOM_CONGESTION, /* congestion, or a credit loop */
	SL_SYMPTOM_REFUSED,    /* a packet's route, partition or size */
	SL_SYMPTOM_RETRY,      /* packets lost somewhere on the way */
	SL_SYMPTOM_NO_BUFFER,  /* a receiver with no receive posted */
	SL_SYMPTOM_REQUEST,    /* a bad length or key */
};

enum sl_counter_id {
	/* These are InfiniBand's standard counters. Switches have them too. */
	SL_LINK_DOWNED,
	SL_LINK_RECOVERIES,
	SL_SYMBOL_ERRORS,
	SL_RCV_ERRORS,
	SL_LINK_INTEGRITY_ERRORS,
	SL_BUFFER_OVERRUNS,
	SL_INACTIVE_DISCARDS,
	SL_XMIT_DISCARDS,
	SL_HOQ_DISCARDS,
	SL_LIFETIME_DISCARDS,
	SL_XMIT_WAIT,
	SL_MTU_DISCARDS,
	SL_RELAY_ERRORS,
	SL_XMIT_CONSTRAINT_ERRORS,
	SL_RCV_CONSTRAINT_ERRORS,
	SL_REMOTE_PHYSICAL_ERRORS,
	SL_VL15_DROPPED,
	SL_XMIT_DATA,
	SL_RCV_DATA,
	/* The drivers' counters follow, and are named only in the table. */
	SL_STANDARD_COUNTERS,
	SL_COUNTERS = SL_STANDARD_COUNTERS + 25
};

struct sl_counter {
	const char *name;
	const char *file; /* is under ports/N; NULL if snapshots skip it */
	uint8_t bits;	  /* it stops at 2^bits - 1; 0 if it wraps instead */
	enum sl_symptom symptom;
	const char *meaning;
};

/* The table has SL_COUNTERS rows. */
extern const struct sl_counter sl_counter_table[];

/* The masks have a bit for each row. A zeroed snapshot holds no counter. */
struct sl_counters {
	uint64_t present;
	uint64_t saturated;
	uint64_t value[SL_COUNTERS];
};

static inline bool sl_counter_present(const struct sl_counters *counters,
				      int id)
{
	return counters->present >> id & 1;
}

static inline bool sl_counter_saturated(const struct sl_counters *counters,
					int id)
{
	return counters->saturated >> id & 1;
}

/* Records a reading of a counter that stops at 2^@bits - 1. */
void sl_counter_set(struct sl_counters *counters, int id, uint64_t value,
		    unsigned int bits);

/*
 * Reads the port's counters from sysfs, under the @ibdev_path of its struct
 * ibv_device. Each file can cost a firmware command, so keep this off the data
 * path, and share one snapshot between connections that start together.
 */
void sl_counters_read(struct sl_counters *counters, const char *ibdev_path,
		      int port);

/*
 * Returns how much a counter rose, or 0 unless both snapshots have it. A
 * counter that fell was reset or has wrapped, so its new value is returned.
 * Here and below, a NULL @before stands for all zeros.
 */
uint64_t sl_counter_rise(const struct sl_counters *before,
			 const struct sl_counters *after, int id);

/* Returns whether any counter with @symptom rose. */
bool sl_counters_show(const struct sl_counters *before,
		      const struct sl_counters *after, enum sl_symptom symptom);

/*
 * Writes a list such as "LinkDowned +1, PortRcvErrors +125 (saturated)", which
 * includes the counters that are too full to rise. An empty list is "none",
 * or "unknown" if no counter could be read. A list that does not fit ends in
 * "...". Returns the number of counters in the whole list.
 */
int sl_counters_describe(const struct sl_counters *before,
			 const struct sl_counters *after, char *buf,
			 size_t len);

#endif /* SL_COUNTERS_H */
