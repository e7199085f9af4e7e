/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The controls of the simulated adapter; see docs/testing.md.
 *
 * Every host is one device of this process. Hosts count from 0 and ports from
 * 1. All calls are thread-safe. A misuse that would hang or corrupt a real
 * system ends the process with a message.
 */
#ifndef SIM_H
#define SIM_H

#include <stdbool.h>
#include <stdint.h>

#include <infiniband/sa.h>
#include <infiniband/verbs.h>

#define SIM_MAX_HOSTS 250
#define SIM_MAX_PORTS 2
#define SIM_PKEYS 4

/* The fabric. Zero gives the default. */
struct sim_config {
	int hosts;	       /* 4; under OpenSM, those of its fabric */
	int ports;	       /* 2; under OpenSM, 1 */
	int lmc;	       /* 0; at most 3 */
	int max_cqe;	       /* 4,194,303 */
	int max_qp_wr;	       /* 32,768 */
	int cm_timeout_ms;     /* 500, until an unanswered CM message fails */
	int unread_timeout_ms; /* the same if it has arrived, and is not read;
				  never */
	bool slow_routes;  /* rdma_resolve_route() waits at least a minute */
	bool no_resize_cq; /* ibv_resize_cq() is not supported */
	bool wr_calls;	   /* connected QPs can send with the ibv_wr_ calls */
	bool unprivileged; /* no CAP_NET_RAW, and no access to umad */
};

/* Optional. It must precede every other call, fi_getinfo() included. */
void sim_setup(const struct sim_config *config);

int sim_hosts(void);
const char *sim_device_name(int host);
/* The IPoIB address: 127.(100 + port).0.(1 + host). */
const char *sim_address(int host, int port);
union ibv_gid sim_gid(int host, int port);
uint16_t sim_lid(int host, int port);

/*
 * These three raise the port event that a device would. Entry 0 of a partition
 * table starts as 0xffff, the others as empty.
 */
void sim_set_link(int host, int port, bool up);
void sim_set_lid(int host, int port, uint16_t lid);
void sim_set_pkey(int host, int port, int index, uint16_t pkey);

/* As on a virtual port, no address handle or MAD may then lack a GRH. */
void sim_require_grh(int host, int port, bool required);

/* Sets the vendor that ibv_query_device() gives. It starts as 0. */
void sim_set_vendor(int host, uint32_t vendor_id);

/* Writes ports/PORT/counters/NAME under the device's ibdev_path. */
void sim_set_counter(int host, int port, const char *name, uint64_t value);

/*
 * As if the host's process died: its peers are disconnected, and its present
 * QPs and listeners answer no more. Its objects must still be closed.
 */
void sim_kill(int host);

/* Asynchronous events. A fatal one also breaks its QP or CQ. */
void sim_raise_port_event(int host, int port, enum ibv_event_type type);
/* With @qp_num 0, on all QPs of the host. */
void sim_raise_qp_event(int host, uint32_t qp_num, enum ibv_event_type type);
/* IBV_EVENT_CQ_ERR, on all CQs of the host. */
void sim_raise_cq_error(int host);

/* While held, new completions take room in their CQs but cannot be polled. */
void sim_hold_completions(int host, bool hold);
/*
 * The next @count polls of the host find nothing, as if its device were slow.
 */
void sim_delay_completions(int host, unsigned int count);
/* While held, posted sends stay in their queues. */
void sim_hold_sends(int host, bool hold);

enum sim_queue {
	SIM_SEND_QUEUE,
	SIM_RECV_QUEUE
};

/*
 * The @nth request that the host executes from such a queue, counting from 1,
 * ends with @status, and its QP fails as on a device. 0 disarms. Returns
 * whether the failure armed before was still waiting.
 */
bool sim_fail_completion(int host, enum sim_queue queue, unsigned int nth,
			 enum ibv_wc_status status);

/*
 * From the @nth request that the host executes on a connection, the peer
 * carries out up to @count, but no acknowledgement or read response comes back.
 * That QP then fails with "retry exceeded". It disarms and returns as above.
 */
bool sim_lose_acknowledgements(int host, unsigned int nth, unsigned int count);

enum sim_call {
	/* Any context, PD, MR, channel, CQ, SRQ, QP, AH or CM id. */
	SIM_CALL_ALLOCATE,
	SIM_CALL_MODIFY_QP,
	/* Each request of a chain counts. */
	SIM_CALL_POST_SEND,
	SIM_CALL_POST_RECV,
	SIM_CALL_POLL_CQ,
	/* A connection's request, reply or confirmation is lost silently. */
	SIM_CALL_CM_MESSAGE,
	SIM_CALL_KINDS
};

/*
 * The @nth such call on any host fails with @error, once. 0 disarms. Returns
 * whether the failure armed before was still waiting.
 */
bool sim_fail_call(enum sim_call call, unsigned int nth, int error);

struct sim_counts {
	uint64_t polls, send_doorbells, recv_doorbells;
	uint64_t sends, signaled_sends;
	uint64_t wr_doorbells;	 /* send doorbells from ibv_wr_complete() */
	uint64_t rnr_retries;	 /* RNR NAKs that this host's sends got */
	uint64_t ack_timeouts;	 /* sends that nobody acknowledged in time */
	uint64_t lost_datagrams; /* came here and found no receive */
	uint64_t refused_posts;	 /* found their queue full */
	uint64_t empty_buffers;	 /* in receives; 2 GiB long to some adapters */
	uint64_t cq_overruns;
	uint64_t connect_requests;
	/* QPs destroyed while they could still take from a shared queue. */
	uint64_t hasty_destroys;
	/* The state now. */
	uint64_t posted_receives, qps, cqs, mrs, ahs;
};

struct sim_counts sim_counts(int host);
/* The ids of the connection manager that exist now, on all hosts. */
unsigned int sim_cm_ids(void);

struct sim_packet {
	uint16_t slid, dlid;
	uint16_t pkey;
	uint8_t sl, path_bits, rate, port, traffic_class;
	bool global, datagram;
};

/* What one host has sent towards another, whether or not it was accepted. */
struct sim_flow {
	uint64_t messages;
	uint16_t sls; /* a bit for each SL used, also by acknowledgements */
	struct sim_packet last; /* of the last message */
};

struct sim_flow sim_flow(int from, int to);
void sim_clear_flows(void);

/* How the subnet administrator behaves. Zero is a prompt and healthy one. */
struct sim_sa {
	unsigned int latency_us;
	/* The share of queries lost or answered with BUSY, at random. */
	unsigned int drop_percent, busy_percent;
	/* The same for the next so many queries. */
	unsigned int drop_next, busy_next;
	bool frozen;  /* queries wait until this is cleared */
	bool stopped; /* the SM's host answers that nothing serves the query */
	bool duplicate; /* each reply comes twice */
	bool foreign;	/* after one with another transaction ID and SL */
	/* Queries about a destination for which this is true are lost. */
	bool (*ignores)(int to);

	/*
	 * The rest is for the built-in SA. @sl returns the SL, or -1 for
	 * "no such path". Neither function may call into the adapter.
	 */
	int (*sl)(int from, int to, const struct ibv_path_record *asked);
	uint8_t path_bits;  /* added to both LIDs, unless the query has them */
	uint8_t hop_limit;  /* above 1, as for a path through a router */
	uint8_t mtu;	    /* the code; that of 4096 bytes */
	enum ibv_rate rate; /* 100 Gb/s */
};

void sim_set_sa(const struct sim_sa *behaviour);

/* The built-in SA's default: never 0, and not the same in both directions. */
static inline int sim_default_sl(int from, int to)
{
	return 1 + (from + 2 * to) % 7;
}

struct sim_sa_counts {
	uint64_t queries, dropped, busy;
	uint64_t in_flight, max_in_flight;
};

struct sim_sa_counts sim_sa_counts(void);
void sim_clear_sa_counts(void);

/*
 * A bit for each SL that the SA has given for this pair since its counts were
 * cleared. Some routing engines have several valid answers.
 */
uint16_t sim_sa_sls(int from, int to);

/* Asks the SA, past all faults and counts. The SL, or -1 without a path. */
int sim_sa_sl(int from, int to);

#endif /* SIM_H */
