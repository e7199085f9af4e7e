/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the benchmark measures: a sender and a receiver, driven by one thread
 * through one API.
 *
 * Each call handles a whole window, so that the loop around the API is all
 * that the program adds to a count. Any failure ends the process. Nothing is
 * ever closed, because stock rxm 1.17 can crash when it closes an endpoint.
 */
#ifndef SUBJECT_H
#define SUBJECT_H

#include <stdbool.h>
#include <stddef.h>

#include <rdma/fabric.h>

#define WINDOW_MAX 256
#define CONNECTIONS_MAX 1000

struct load {
	size_t size;
	int window;
	int read; /* the completions that each read asks for */
};

#define BYSTANDERS 1000

/* How the tagged subjects are used. */
enum usage {
	PLAIN,
	AS_MPI, /* CQ data, an ignore mask, directed receives, no descriptors */
	OTHERS_POSTED,	/* beside BYSTANDERS receives with other tags */
	OTHERS_WAITING, /* beside BYSTANDERS messages with other tags */
};

struct setup {
	const char *address;
	const char *variant; /* the subject's own to interpret */
	/* Or 0 to ask for FI_THREAD_DOMAIN, and take any. */
	enum fi_threading threading;
	enum usage usage;
	size_t size_max;
};

/* A pair is what open() returned. Calls that an API has no use for are NULL. */
struct subject {
	/* A larger window would wait for flow control. */
	int window_max;
	bool has_read_count;
	bool has_threading;

	void *(*open)(const struct setup *setup);
	/*
	 * Opens the peers that grow() will need, whose memory does not count.
	 */
	void (*open_peers)(void *pair, int connections);
	/* Adds connections on the same CQs. MSG messages take them in turn. */
	void (*grow)(void *pair, int connections);
	/* Each of these posts a window of receives, then a window of sends. */
	void (*post)(void *pair, const struct load *load);
	void (*post_chained)(void *pair, const struct load *load);
	void (*post_chained_sends)(void *pair, const struct load *load);
	/*
	 * Reads each end until it has finished the window or has nothing
	 * ready. Returns true once both have finished.
	 */
	bool (*drain)(void *pair, const struct load *load);
	/* Makes load->window reads of the receiver's CQ, which is empty. */
	void (*read_empty)(void *pair, const struct load *load);
};

extern const struct subject subject_ibverbs, subject_ibverbs_wr;
extern const struct subject subject_msg;
extern const struct subject subject_rdm;
extern const struct subject subject_ucx;

/* Zeroed, page-aligned and resident, for free(). */
void *allocate(size_t size);

/*
 * To be called on each turn of a wait, with a counter that starts at zero.
 * Ends the process if the wait lasts for minutes.
 */
void keep_waiting(unsigned int *turns);

#endif /* SUBJECT_H */
