/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The stress test of connections and datagrams. Each worker is a thread with
 * links between hosts 0 and 1, and with its own CQs and EQs, so that it knows
 * the order of what it reads. Workers share the fabrics, the domains and the
 * faults.
 */
#ifndef STRESS_H
#define STRESS_H

#include "frame.h"

/* The client's side is 0, and each is on the host of its number. */
#define SIDES HOSTS
#define LINKS 4
#define CQS 2
#define RING 128     /* the most operations that a queue has open */
#define MAX_SIZE 400 /* above the inject size */

enum op_kind {
	OP_RECEIVE,
	OP_MESSAGE, /* anything that takes a receive of the peer */
	OP_WRITE,
	OP_READ,
	OP_ADD,
};

/* Its address is the operation's context. */
struct op {
	struct queue *queue;
	bool open;
	enum op_kind kind;
	bool quiet;  /* makes no entry if it succeeds */
	bool inject; /* nor if it fails */
	bool bad;    /* cannot succeed */
	uint32_t tag, size;
	uint64_t flags; /* that its entry must have */
	uint8_t data[sizeof(struct ibv_grh) + MAX_SIZE];
	uint8_t window[MAX_SIZE]; /* what the peer's RMA reaches */
};

/* The operations that were accepted, and have not ended, in order. */
struct queue {
	struct end *end; /* NULL for a shared receive queue */
	struct op ops[RING];
	uint32_t head, tail;
	uint32_t depth;
	bool selective, failed;
};

struct end {
	struct link *link;
	struct side *side;
	struct end *peer;
	struct fid_ep *ep;
	fi_addr_t address; /* of the peer */
	struct fid_mr *mr; /* of the whole link */
	struct queue tx, rx;
	bool shared_rx, up, over;
	uint32_t sent, confirmed, received; /* counts of messages */
	uint32_t adds;
	uint64_t counter; /* that the peer adds to */
};

struct link {
	struct end ends[SIDES];
	uint32_t serial;
	int index;
	bool doomed; /* the worker has done something that breaks it */
	bool down;   /* and the provider has said so */
};

struct side {
	struct worker *worker;
	struct site *site;
	struct fid_eq *eq;
	struct fid_av *av;
	struct fid_cq *cqs[CQS];
	bool waits[CQS];
	struct fid_ep *srx;
	struct fid_mr *srx_mr;
	struct queue shared;
};

struct worker {
	uint64_t random;
	struct side sides[SIDES];
	struct fid_pep *pep;
	struct link *links[LINKS];
	uint32_t last_serial;
	struct tally tally;
};

/* main.c. These change only between rounds. */
extern bool datagrams; /* instead of connections */
extern bool pooled;    /* FI_OFI_SL_RX_POOL is set */

static inline uint32_t roll(struct worker *worker, uint32_t limit)
{
	return draw(&worker->random, limit);
}

static inline bool may_fail(const struct link *link)
{
	return fault_mode != NO_FAULTS || link->doomed;
}

/* What precedes a message in its receive buffer. */
static inline uint32_t prefix_size(void)
{
	return datagrams ? sizeof(struct ibv_grh) : 0;
}

static inline uint32_t length_of(const struct queue *queue)
{
	return queue->tail - queue->head;
}

static inline struct op *op_at(struct queue *queue, uint32_t position)
{
	return &queue->ops[position % RING];
}

static inline struct queue *receives_of(struct end *end)
{
	return end->shared_rx ? &end->side->shared : &end->rx;
}

static inline uint32_t count_open(struct queue *queue)
{
	uint32_t open = 0;

	for (uint32_t at = queue->head; at != queue->tail; at++)
		open += op_at(queue, at)->open;
	return open;
}

/*
 * model.c. All about a message follows from its tag, which names its link and
 * its place there, and is its remote CQ data or its first four bytes.
 */
enum message_form {
	FORM_PLAIN,
	FORM_WITH_DATA,
	FORM_WRITE_WITH_DATA
};

uint32_t message_tag(const struct end *sender, uint32_t number);
enum message_form message_form(uint32_t tag);
uint32_t message_size(uint32_t tag);
void fill(uint8_t *data, uint32_t tag, uint32_t size);
uint8_t *window_of(const struct op *op);

void model_success(struct side *side, const struct fi_cq_data_entry *entry);
void model_error(struct side *side, const struct fi_cq_err_entry *entry);
/* Both endpoints are closed, and all entries read. */
void model_finish(struct link *link);

/* post.c: each returns whether the operation was accepted. */
bool post_send(struct end *end, bool must_report);
bool post_receive(struct end *end);

/* side.c */
void side_open(struct side *side);
void side_close(struct side *side);
struct fid_mr *side_register(struct side *side, void *memory, size_t size);
/* Returns false if the CQ is empty. */
bool side_read(struct side *side, int cq);
void side_drain(struct side *side);

/* link.c */
void link_open(struct worker *worker, int index);
void link_read_events(struct side *side);
void link_shut_down(struct end *end);
void link_close_end(struct end *end);
void link_close(struct link *link);

/* worker.c */
void worker_run(struct worker *worker, unsigned int steps);

#endif /* STRESS_H */
