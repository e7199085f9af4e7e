/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * One domain and one CQ on the scripted device. After each test, every
 * operation must be back in the pool and every device object closed.
 *
 * Operations are numbered. Their ends are compared as text, in the order in
 * which they came: "0-2 ok, 3 failed, 4-5 flushed".
 */
#ifndef QUEUE_RIG_H
#define QUEUE_RIG_H

#include "device.h"
#include "queue/cq.h"
#include "queue/qp.h"

#define BUFFER_SIZE 32
#define LKEY 0x1234

struct rig {
	struct sl_progress progress;
	struct sl_cq cq;
	bool wr_calls;	  /* whether new QPs have the ibv_wr_ calls */
	size_t read_size; /* how many entries rig_read() asks for at once */
	uint32_t lkey;	  /* its address is the buffers' descriptor */
	char buffers[FAKE_RECORDS][BUFFER_SIZE];
	/* What was last read for each number. An error has only its length. */
	struct fi_cq_data_entry entries[FAKE_RECORDS];
	uint32_t lost_bytes; /* of the last error */
};

extern struct rig rig;

struct end {
	struct sl_qp qp;
	struct fake_qp *device;
	int failures; /* calls of the owner's failed() */
	bool closed;
};

int rig_setup(void **state);

#define RIG_TEST(function)                                                     \
	cmocka_unit_test_setup_teardown(function, rig_setup, test_end)
#define RIG_TEST_WITH(function, label, wr_calls)                               \
	{                                                                      \
#function " (" label ")", function, rig_setup, test_end,       \
			(void *) (wr_calls)                                    \
	}
#define POST_SEND_TEST(function) RIG_TEST_WITH(function, "ibv_post_send", 0)
#define WR_CALLS_TEST(function) RIG_TEST_WITH(function, "ibv_wr_send", 1)
#define BOTH_WAYS(function) POST_SEND_TEST(function), WR_CALLS_TEST(function)

/* end_open() is these two. Between them, the end has no device QP. */
struct end *end_new(size_t depth);
void end_connect(struct end *end);
struct end *end_open(size_t depth);

/* The device flushes what it still has. */
void end_close(struct end *end);

/* Makes the test the owner of the end's sends; see rig_handed_back(). */
struct end *end_own_sends(struct end *end);

/* Like an endpoint, these try the inline path first. */
ssize_t end_send(struct end *end, size_t i, uint64_t flags);
ssize_t rig_receive(struct sl_rq *rq, size_t i, bool more);

void end_sends(struct end *end, size_t first, size_t count, uint64_t flags);
void rig_receives(struct sl_rq *rq, size_t first, size_t count);

/* Gives FI_MORE to all but the last. */
void end_chain(struct end *end, size_t first, size_t count, uint64_t flags);

/* Delivers @count messages, without reading the CQ. */
void end_deliver(struct end *end, size_t count);

/* Returns the positions of the signalled sends, as in "3 7". */
const char *end_signals(const struct end *end);

/* Reads the CQ until it is empty, and returns its entries. */
const char *rig_read(void);

/* Does the same, and returns what the owner has got since the last call. */
const char *rig_handed_back(void);

#define ENTRIES(text) assert_string_equal(rig_read(), text)
#define HANDED_BACK(text) assert_string_equal(rig_handed_back(), text)
#define SIGNALS(end, text) assert_string_equal(end_signals(end), text)

static inline void *rig_context(size_t i)
{
	return rig.buffers[i];
}

#endif /* QUEUE_RIG_H */
