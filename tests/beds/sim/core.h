/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the stand-in libraries share: the fabric, the lock, timers, mailboxes
 * and the way to the SA. libibverbs holds it all.
 *
 * One lock guards the whole simulation. Everything here needs it held, unless
 * it says otherwise, and callbacks run under it.
 */
#ifndef SIM_CORE_H
#define SIM_CORE_H

#include <endian.h>
#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "sim.h"

#define SIM_OWNER(ptr, type, field)                                            \
	((type *) ((char *) (ptr) -offsetof(type, field)))
#define SIM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SIM_MS 1000000ULL
#define SIM_PKEY_FULL 0x8000
#define SIM_MAX_RD_ATOM 16

struct sim_port {
	struct sim_host *host;
	uint8_t number;
	bool up, requires_grh;
	uint16_t lid;
	uint16_t pkeys[SIM_PKEYS];
	union ibv_gid gid;
	struct in_addr ip;
	char ip_text[INET_ADDRSTRLEN];
};

struct sim_host {
	struct ibv_device device;
	int index;
	struct sim_port ports[SIM_MAX_PORTS];
	struct sim_context *contexts;
	struct sim_cq *cqs;
	struct sim_qp **qps; /* by slot, with gaps */
	uint32_t qp_slots;
	uint8_t qp_generation;
	uint32_t vendor_id;
	bool holds_completions, holds_sends;
	unsigned int empty_polls; /* still to come */
	struct {
		unsigned int countdown;
		enum ibv_wc_status status;
	} faults[2]; /* by enum sim_queue */
	struct {
		unsigned int countdown, count;
	} ack_loss;
	struct sim_counts counts;
	struct sim_flow flows[SIM_MAX_HOSTS];
};

/* fabric.c */
extern struct sim_config sim_config;

/* Takes the lock, and builds the fabric on first use. */
void sim_enter(void);
struct sim_host *sim_host(int index);
struct sim_port *sim_port(int host, int port);
/* These return NULL if there is none. */
struct sim_port *sim_port_of(struct sim_host *host, int number);
struct sim_port *sim_port_by_lid(uint16_t lid);
struct sim_port *sim_port_by_gid(const union ibv_gid *gid);
struct sim_port *sim_port_by_ip(struct in_addr ip);
/* Prefers full membership, as the kernel does; -1 if it is not there. */
int sim_pkey_index(const struct sim_port *port, uint16_t pkey);
uint16_t sim_sm_lid(void);

static inline uint8_t sim_path_bits(uint16_t lid)
{
	return lid & ((1U << sim_config.lmc) - 1);
}

static inline bool sim_pkeys_match(uint16_t a, uint16_t b)
{
	return (a & ~SIM_PKEY_FULL) && !((a ^ b) & ~SIM_PKEY_FULL) &&
	       ((a | b) & SIM_PKEY_FULL);
}

/* base.c */
extern pthread_mutex_t sim_mutex;

/*
 * ThreadSanitizer must not see the simulation, as it does not see a device:
 * this lock would order all threads, and so hide the races between them.
 */
#ifdef __SANITIZE_THREAD__
void AnnotateIgnoreSyncBegin(const char *file, int line);
void AnnotateIgnoreSyncEnd(const char *file, int line);
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);
#define SIM_HIDING(edge)                                                       \
	(AnnotateIgnoreSync##edge(__FILE__, __LINE__),                         \
	 AnnotateIgnoreWrites##edge(__FILE__, __LINE__))
#else
#define SIM_HIDING(edge) ((void) 0)
#endif

static inline void sim_lock(void)
{
	SIM_HIDING(Begin);
	pthread_mutex_lock(&sim_mutex);
}

static inline void sim_unlock(void)
{
	pthread_mutex_unlock(&sim_mutex);
	SIM_HIDING(End);
}

__attribute__((noreturn, format(printf, 1, 2))) void sim_die(const char *format,
							     ...);
/* Zeroed, and never NULL. */
void *sim_alloc(size_t size);
void *sim_grow(void *memory, size_t size);
void sim_start_thread(void *(*body)(void *) );
/* Waits until *@count is 0. Whoever lowers it calls sim_settled(). */
void sim_await_zero(const unsigned int *count, const char *what);
void sim_settled(void);

/* faults.c */
struct sim_call_fault {
	unsigned int countdown;
	int error;
};

extern struct sim_call_fault sim_call_faults[SIM_CALL_KINDS];

/* The error that this call has to fail with, or 0. */
static inline int sim_fault(enum sim_call call)
{
	struct sim_call_fault *fault = &sim_call_faults[call];

	return fault->countdown && !--fault->countdown ? fault->error : 0;
}

/* Called unlocked. Returns zeroed memory, or NULL and errno under a fault. */
void *sim_new_object(size_t size);

/* timer.c */
struct sim_timer {
	void (*expired)(struct sim_timer *timer);
	uint64_t due; /* 0 while it is not running */
	struct sim_timer *prev, *next;
};

void sim_timer_start(struct sim_timer *timer, uint64_t nanoseconds,
		     void (*expired)(struct sim_timer *));
void sim_timer_stop(struct sim_timer *timer);

/* mailbox.c: a queue whose descriptor is readable while it has letters. */
struct sim_letter {
	const void *about;
	struct sim_letter *prev, *next;
};

struct sim_mailbox {
	int fd;
	struct sim_letter *letters;
};

/* A letter is the first member of an allocation, which the mailbox may free. */
int sim_mailbox_open(struct sim_mailbox *box);
void sim_mailbox_close(struct sim_mailbox *box);
void sim_mailbox_put(struct sim_mailbox *box, struct sim_letter *letter);
/* Moves the letters about something to another mailbox, or frees them. */
void sim_mailbox_move(struct sim_mailbox *box, const void *about,
		      struct sim_mailbox *to);
/* Like read(): waits, unlocked, unless the descriptor is non-blocking. */
struct sim_letter *sim_mailbox_take(struct sim_mailbox *box);

/* sysfs.c */
void sim_sysfs_create(struct sim_host *host);
void sim_sysfs_count(struct sim_port *port, const char *name);

/* verbs/ */
void sim_port_event(struct sim_port *port, enum ibv_event_type type);
void sim_silence_qps(struct sim_host *host);
/* Gives a new QP the ibv_wr_ calls that a plain send needs. */
void sim_add_wr_calls(struct ibv_qp *qp);

#endif /* SIM_CORE_H */
