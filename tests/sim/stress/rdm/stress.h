/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The stress test of RDM. Each worker is a thread with a few endpoints, its
 * members, which send to each other and to themselves. Workers share the
 * domains and the faults, and make progress on each other's endpoints.
 */
#ifndef STRESS_RDM_H
#define STRESS_RDM_H

#include <sys/param.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_tagged.h>

#include "sim/stress/frame.h"

#define MEMBERS 3 /* a member's number is its address in every vector */
#define ANYONE (-1)
#define OPS 24 /* the most sends, and receives, that a member has open */
#define MAX_MESSAGES 600 /* between two calls of settle_all() */
#define MAX_SIZE 20000
#define MAX_PIECES 4
#define GAP 8	 /* the bytes after each piece, which must not change */
#define CELLS 24 /* the most elements of an atomic */

/* A message with this bit in its tag has remote CQ data. */
#define TAG_WITH_DATA 1

enum op_kind {
	OP_SEND,
	OP_WRITE,
	OP_READ,
	OP_ADD,
	OP_RECEIVE,
	OP_MULTI_RECEIVE,
	OP_PEEK,
	OP_CLAIM,   /* its peek has not been answered */
	OP_CLAIMED, /* the provider has nothing to do for it */
	OP_DISCARD,
};

struct buffer {
	struct iovec pieces[MAX_PIECES];
	size_t count, size;
	uint8_t bytes[MAX_SIZE + MAX_PIECES * GAP];
};

/* Its address is the operation's context. */
struct op {
	struct fi_context context;
	struct member *member;
	bool open;
	enum op_kind kind;
	uint64_t flags; /* that its entry must have */
	int peer;	/* or ANYONE */
	struct buffer buffer;

	/* These are for what is sent. */
	bool quiet;  /* makes no entry if it succeeds */
	bool inject; /* nor if it fails */
	struct message *message;
	uint32_t pattern;
	bool fetches, compares, is_fence;
	uint64_t adds_before, least_before;
	uint64_t results[CELLS];

	/* These are for receives. */
	uint64_t tag, ignore;
	uint64_t serial;
	bool cancel_asked, was_cancelled;
	bool cancelled_late; /* when no message was on its way */
	bool is_taken; /* a younger receive has got a message that fits it */
	size_t peeked_size;
	size_t filled, filled_to; /* of a multi-receive buffer */
	bool has_hole;
};

/* A message's id is its remote CQ data, or else its first four bytes. */
struct message {
	uint32_t id, size;
	int from, to;
	uint64_t kind; /* FI_MSG, FI_TAGGED, or FI_RMA for a write with data */
	uint64_t tag;
	bool has_data;
	bool succeeded; /* so its sender has been told */
	bool orphaned;	/* its receiver has closed since it was sent */
	bool received;
	/* These are places in the order of receives; see place_of(). */
	uint64_t place, latest_place;
};

/* What the peers' RMA and atomics reach. */
struct target {
	uint64_t cells[MEMBERS][CELLS];
	uint8_t windows[MEMBERS][OPS][MAX_SIZE];
};

/* What one member has sent to another. */
struct flow {
	bool shaken; /* an end has hung up since they last settled */
	bool used, fenced;
	uint32_t width;		   /* of its atomics */
	uint64_t adds, least_adds; /* the bounds on its cells */
};

struct member {
	struct worker *worker;
	struct site *site;
	int number, host;
	struct fid_av *av;
	struct fid_cq *cqs[2]; /* for sends and receives; may be one */
	struct fid_mr *mr;     /* of the whole member */
	void *descs[MAX_PIECES];

	struct fid_ep *ep;		    /* NULL while it is down */
	struct fid_cntr *tx_cntr, *rx_cntr; /* both or neither */
	bool selective;
	unsigned int host_deaths;		      /* when it was opened */
	uint64_t posted, failed, injected, delivered; /* for the counters */
	uint64_t last_serial;
	uint32_t spoilt; /* receives that failed since it last settled */

	struct flow flows[MEMBERS];
	struct op sends[OPS], receives[OPS];
	uint32_t next_send, next_receive;
	struct target target;
};

struct worker {
	uint64_t random;
	int number;
	struct worker *neighbour; /* NULL unless any thread may use its CQs */
	bool sleeps;		  /* on its CQs, when it waits */
	bool all_arrived;	  /* no message is on its way */
	/*
	 * It has held a host's sends, or taken its link down, for some steps.
	 */
	int outage_host;
	uint32_t outage_steps;
	bool link_is_down;
	struct member members[MEMBERS];
	struct message messages[MAX_MESSAGES];
	uint32_t first_id, message_count;
	struct tally tally;
};

/* main.c. These change only between rounds. */
extern uint32_t eager_size;
extern bool hosts_die;
extern bool replays_breaks; /* a round without other faults has break_one() */

static inline uint32_t roll(struct worker *worker, uint32_t limit)
{
	return draw(&worker->random, limit);
}

static inline struct member *peer_of(const struct op *op)
{
	return &op->member->worker->members[op->peer];
}

static inline uint8_t *window_of(const struct op *op)
{
	return peer_of(op)
		->target.windows[op->member->number][op - op->member->sends];
}

/* breaks.c: all that a broken connection excuses. */
bool may_fail(const struct member *member, int peer);
bool may_be_lost(const struct worker *worker, const struct message *message);
void breaks_note(struct member *member, int peer);
void breaks_note_close(struct member *member);
/* Breaks or moves some connection. This excuses nothing. */
void break_one(struct worker *worker);
void kill_host(int host);
unsigned int host_deaths(int host);

/* buffer.c */
void patterns_init(void);
void pattern_write(uint8_t *to, uint32_t pattern, size_t size);
bool pattern_is_at(const uint8_t *at, uint32_t pattern, size_t size);
/* Cuts @size bytes into @count pieces, and blanks them. */
void buffer_lay_out(struct worker *worker, struct buffer *buffer, size_t size,
		    size_t count);
void buffer_fill(struct buffer *buffer, uint32_t pattern);
void buffer_blank(struct buffer *buffer);
/* Copies the first @len bytes out. All the others must still be blank. */
void buffer_take(struct buffer *buffer, uint8_t *to, size_t len);
uint32_t random_size(struct worker *worker);

/* model.c. A successful @entry has no err. */
void model_entry(struct member *member, const struct fi_cq_err_entry *entry,
		 fi_addr_t source);
/* A quiet operation is known to have ended, and has made no entry. */
void model_quiet_end(struct op *op);
/* Nothing is open, and no message waits. */
void model_settled(struct worker *worker);

/* send.c: each returns whether the operation was accepted. */
bool post_send(struct member *member, int peer);
bool post_fence(struct member *member, int peer);
uint64_t random_tag(struct worker *worker);

/* receive.c */
bool post_receive(struct member *member);
/* Returns NULL if it was refused. */
struct op *post_catch_all(struct member *member, uint64_t kind);
/* Cancels a receive, or takes the message that it has claimed. */
void hasten_receive(struct op *op);

/* member.c */
void member_open(struct member *member);
void member_close(struct member *member);
void member_start(struct member *member);
void member_stop(struct member *member);
/* Removes @peer from its vector, and inserts it again. */
void member_forget(struct member *member, int peer);
bool member_is_dead(const struct member *member);
/* Returns false if the CQ is empty. */
bool member_read(struct member *member, int cq);
bool member_drain(struct member *member);
/* Returns a closed one of @ops, or NULL. The last @reserved are left alone. */
struct op *member_free_op(struct member *member, struct op *ops, uint32_t *next,
			  uint32_t reserved);

/* settle.c: ends every operation, and receives every message. */
void settle_all(struct worker *worker);

/* worker.c */
void worker_run(struct worker *worker, unsigned int steps);

#endif /* STRESS_RDM_H */
