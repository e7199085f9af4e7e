/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Parses the command line of fi_msg_bw; see fi_msg_bw(1). */
#ifndef OPTIONS_H
#define OPTIONS_H

#include "conn.h"
#include "values.h"

struct options {
	/* traffic_conn_config() adds the depth and the buffer size. */
	struct conn_config conn;
	/* This is NULL without -b or -E. */
	const char *oob_port;
	bool oob_sync;
	struct list sizes;
	struct list read_counts;
	/* If this is 0, the count depends on the message size. */
	size_t iterations;
	size_t warmup;
	size_t window;
	bool verify;
	bool more;
	bool latency;
	bool loopback;
	bool json;
	bool yaml;
	/* This is empty without --pin-core. */
	cpu_set_t cpus;
	char **arguments;
};

/* Exits after --help or --version, and with EXIT_USAGE after a mistake. */
void options_parse(struct options *options, int argc, char **argv);

size_t options_iterations(const struct options *options, size_t size);
const char *options_threading_name(enum fi_threading threading);
const char *options_completion_name(enum fi_wait_obj wait_obj);

#endif /* OPTIONS_H */
