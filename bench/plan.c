/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <string.h>

#include "plan.h"

#define KIB ((size_t) 1024)
#define MIB (KIB * KIB)

const struct contender contenders[] = {
	{"raw", &subject_ibverbs, NULL, MIB, "all", NULL, NULL},
	{"raw-single", &subject_ibverbs, "single", MIB, "message,overhead",
	 NULL, NULL},
	{"raw-wr", &subject_ibverbs_wr, NULL, 8, "overhead", NULL, NULL},
	{"verbs", &subject_msg, "verbs", MIB, "all", NULL, NULL},
	{"ofi_sl", &subject_msg, "verbs;ofi_sl", MIB, "all", NULL, NULL},
	{"pool", &subject_msg, "verbs;ofi_sl", 64 * KIB, "size",
	 "FI_OFI_SL_RX_POOL", "128x65536"},
	{"rxm", &subject_rdm, "verbs;ofi_rxm", MIB, "all", NULL, NULL},
	{"rdm", &subject_rdm, "verbs;ofi_sl", MIB, "all", NULL, NULL},
	{"ucx", &subject_ucx, "rc_verbs", MIB, "all", NULL, NULL},
	{0},
};

#define POINT(section_, name_, work_, size, window, read)                      \
	.section = (section_), .name = (name_), .work = (work_),               \
	.load = {(size), (window), (read)}

#define OVERHEAD(name, work)                                                   \
	POINT("overhead", name, work, 8, 64, 64),                              \
		.tallied = true,                                               \
		.contenders = "raw-single,raw-wr,verbs,ofi_sl"
#define TAGGED(name, window)                                                   \
	POINT("tagged", name, MESSAGES, 8, window, window),                    \
		.contenders = "rxm,rdm,ucx"
#define READ(count) POINT("read", #count, MESSAGES, 8, 256, count)
#define SIZE(name, size, window) POINT("size", name, MESSAGES, size, window, 64)
#define LATENCY(name, size) POINT("latency", name, MESSAGES, size, 1, 1)
#define THREADING(name, level)                                                 \
	POINT("threading", name, MESSAGES, 8, 64, 64), .threading = (level)
#define CONNECTIONS(count)                                                     \
	POINT("connections", #count, MESSAGES, 8, 64, 64),                     \
		.connections = (count), .contenders = "verbs,ofi_sl"
#define IDLE(count)                                                            \
	POINT("idle", #count, EMPTY_READS, 8, 64, 64),                         \
		.connections = (count), .contenders = "verbs,ofi_sl"
#define PEERS(count)                                                           \
	POINT("peers", #count, EMPTY_READS, 8, 64, 64),                        \
		.connections = (count), .contenders = "rdm"

const struct point points[] = {
	{POINT("message", "send", MESSAGES, 8, 64, 64), .tallied = true},
	{POINT("message", "more", CHAINED_MESSAGES, 8, 64, 64),
	 .tallied = true},
	{POINT("message", "read-64", READS_ALONE, 8, 64, 64)},
	{POINT("message", "read-1", READS_ALONE, 8, 64, 1)},
	{POINT("message", "empty-64", EMPTY_READS, 8, 64, 64)},
	{POINT("message", "empty-1", EMPTY_READS, 8, 64, 1)},
	{READ(1)},
	{READ(4)},
	{READ(16)},
	{READ(64)},
	{READ(256)},
	{SIZE("8", 8, 64)},
	{SIZE("256", 256, 64)},
	{SIZE("4k", 4 * KIB, 64)},
	{SIZE("64k", 64 * KIB, 16)},
	{SIZE("1m", MIB, 2)},
	{LATENCY("8", 8)},
	{LATENCY("256", 256)},
	{LATENCY("4k", 4 * KIB)},
	{LATENCY("64k", 64 * KIB)},
	{LATENCY("1m", MIB)},
	{TAGGED("send", 64)},
	{TAGGED("one", 1)},
	{TAGGED("safe", 64), .threading = FI_THREAD_SAFE},
	{TAGGED("mpi", 64), .usage = AS_MPI},
	{TAGGED("posted", 64), .usage = OTHERS_POSTED},
	{TAGGED("waiting", 64), .usage = OTHERS_WAITING},
	{OVERHEAD("send", MESSAGES)},
	{OVERHEAD("chained", CHAINED_SENDS)},
	{OVERHEAD("safe", MESSAGES), .threading = FI_THREAD_SAFE},
	{THREADING("domain", FI_THREAD_DOMAIN)},
	{THREADING("completion", FI_THREAD_COMPLETION)},
	{THREADING("safe", FI_THREAD_SAFE)},
	{CONNECTIONS(1)},
	{IDLE(1)},
	{CONNECTIONS(10)},
	{IDLE(10)},
	{CONNECTIONS(100)},
	{IDLE(100)},
	{CONNECTIONS(1000)},
	{IDLE(1000)},
	{PEERS(1)},
	{PEERS(10)},
	{PEERS(100)},
	{PEERS(1000)},
	{0},
};

bool listed(const char *list, const char *name)
{
	if (!strcmp(list, "all"))
		return true;
	while (*list) {
		size_t length = strcspn(list, ",");

		if (length == strlen(name) && !strncmp(list, name, length))
			return true;
		list += length + (list[length] == ',');
	}
	return false;
}

bool takes_part(const struct contender *contender, const struct point *point)
{
	const struct subject *subject = contender->subject;
	bool reads_differ =
		point->work == READS_ALONE || !strcmp(point->section, "read");

	if (!listed(contender->sections, point->section) ||
	    (point->contenders && !listed(point->contenders, contender->name)))
		return false;
	return point->load.size <= contender->size_max &&
	       (point->work != CHAINED_MESSAGES || subject->post_chained) &&
	       (point->work != CHAINED_SENDS || subject->post_chained_sends) &&
	       (point->work != EMPTY_READS || subject->read_empty) &&
	       (!reads_differ || subject->has_read_count) &&
	       (!point->threading || subject->has_threading) &&
	       (!point->connections || subject->grow);
}
