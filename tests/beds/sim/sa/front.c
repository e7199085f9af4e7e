/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Carries queries to an SA and replies back, with delays, faults and counts. */
#include "sa/sa.h"

enum stage {
	FROZEN,
	DELAYED,
	AT_OPENSM
};

struct query {
	struct sim_mad mad;
	__be64 tid;
	uint32_t serial;
	enum stage stage;
	bool counted;
	struct sim_port *port;
	sim_reply_fn *reply;
	uint64_t requester;
	struct sim_timer timer;
	struct query *prev, *next;
};

static struct sim_sa sa;
static struct sim_sa_counts counts;
static uint16_t sls[SIM_MAX_HOSTS][SIM_MAX_HOSTS];
static struct query *queries;
static uint32_t last_serial;

/* The same losses in every run, for the same order of queries. */
static bool happens(unsigned int percent, unsigned int *next)
{
	static unsigned short seed[3] = {1, 2, 3};

	if (*next) {
		--*next;
		return true;
	}
	return percent && (unsigned int) nrand48(seed) % 100 < percent;
}

static int sl_of(const struct sim_mad *reply)
{
	return reply->header.status ? -1
				    : be16toh(reply->path.qosclass_sl) & 0xf;
}

static void note(const struct sim_mad *reply)
{
	const struct sim_port *from = sim_port_by_gid(&reply->path.sgid);
	const struct sim_port *to = sim_port_by_gid(&reply->path.dgid);

	if (from && to && sl_of(reply) >= 0)
		sls[from->host->index][to->host->index] |= 1U << sl_of(reply);
}

static void deliver(const struct query *query, const struct sim_mad *reply)
{
	if (query->port->up || !query->counted)
		query->reply(query->port, query->requester, reply);
}

static void finish(struct query *query)
{
	struct sim_mad *reply = &query->mad;

	DL_DELETE(queries, query);
	counts.in_flight -= query->counted;
	reply->header.tid = query->tid;
	note(reply);
	if (query->counted && sa.foreign) {
		struct sim_mad other = *reply;

		other.header.tid ^= htobe64(0x40000000);
		other.path.qosclass_sl ^= htobe16(0x8);
		deliver(query, &other);
	}
	deliver(query, reply);
	if (query->counted && sa.duplicate)
		deliver(query, reply);
	free(query);
}

static void refuse(struct query *query, uint16_t status)
{
	query->mad.header.method = UMAD_METHOD_GET_RESP;
	query->mad.header.status = htobe16(status);
	finish(query);
}

static void serve(struct sim_timer *timer)
{
	struct query *query = SIM_OWNER(timer, struct query, timer);
	struct umad_hdr *header = &query->mad.header;

	if (query->counted && sa.stopped) {
		refuse(query, UMAD_STATUS_ATTR_NOT_SUPPORTED);
		return;
	}
	if (query->counted && happens(sa.busy_percent, &sa.busy_next)) {
		counts.busy++;
		refuse(query, UMAD_STATUS_BUSY);
		return;
	}
	/* Requesters on different hosts may have chosen the same ID. */
	header->tid = htobe64(query->serial);
	query->stage = AT_OPENSM;
	if (sim_opensm_send(&query->mad))
		return;
	sim_builtin_answer(&query->mad, &sa);
	finish(query);
}

static void delay(struct query *query)
{
	query->stage = DELAYED;
	sim_timer_start(&query->timer,
			query->counted ? sa.latency_us * 1000ULL : 0, serve);
}

void sim_sa_answered(const struct sim_mad *reply)
{
	struct query *query;

	DL_SEARCH_SCALAR(queries, query, serial,
			 (uint32_t) be64toh(reply->header.tid));
	if (query && query->stage == AT_OPENSM) {
		query->mad = *reply;
		finish(query);
	}
}

static struct query *enter(struct sim_port *port, const struct sim_mad *mad,
			   sim_reply_fn *reply, uint64_t requester)
{
	struct query *query = sim_alloc(sizeof(*query));

	query->mad = *mad;
	query->tid = mad->header.tid;
	query->serial = ++last_serial;
	query->port = port;
	query->reply = reply;
	query->requester = requester;
	DL_APPEND(queries, query);
	return query;
}

void sim_sa_ask(struct sim_port *port, const struct sim_mad *query,
		sim_reply_fn *reply, uint64_t requester)
{
	const struct sim_port *to = sim_query_destination(query);
	struct query *entered;

	if (!port->up || query->header.mgmt_class != UMAD_CLASS_SUBN_ADM)
		return;
	counts.queries++;
	if (happens(sa.drop_percent, &sa.drop_next) ||
	    (to && sa.ignores && sa.ignores(to->host->index))) {
		counts.dropped++;
		return;
	}
	entered = enter(port, query, reply, requester);
	entered->counted = true;
	if (++counts.in_flight > counts.max_in_flight)
		counts.max_in_flight = counts.in_flight;
	if (!sa.frozen)
		delay(entered);
}

void sim_set_sa(const struct sim_sa *behaviour)
{
	struct query *query;

	sim_enter();
	sa = *behaviour;
	DL_FOREACH(queries, query) {
		if (query->stage == FROZEN && !sa.frozen)
			delay(query);
	}
	sim_unlock();
}

struct sim_sa_counts sim_sa_counts(void)
{
	struct sim_sa_counts copy;

	sim_enter();
	copy = counts;
	sim_unlock();
	return copy;
}

void sim_clear_sa_counts(void)
{
	struct query *query;

	sim_enter();
	DL_FOREACH(queries, query)
		query->counted &= query->stage != AT_OPENSM;
	counts = (struct sim_sa_counts){0};
	DL_FOREACH(queries, query)
		counts.in_flight += query->counted;
	memset(sls, 0, sizeof(sls));
	sim_unlock();
}

uint16_t sim_sa_sls(int from, int to)
{
	uint16_t given;

	sim_enter();
	given = sls[sim_host(from)->index][sim_host(to)->index];
	sim_unlock();
	return given;
}

void sim_path_query(struct sim_mad *mad, const union ibv_gid *from,
		    const union ibv_gid *to)
{
	*mad = (struct sim_mad){
		.header = {.base_version = UMAD_BASE_VERSION,
			   .mgmt_class = UMAD_CLASS_SUBN_ADM,
			   .class_version = UMAD_SA_CLASS_VERSION,
			   .method = UMAD_METHOD_GET,
			   .attr_id = htobe16(UMAD_SA_ATTR_PATH_REC)},
		.mask = htobe64(SIM_ASK_SGID | SIM_ASK_DGID |
				SIM_ASK_REVERSIBLE | SIM_ASK_PATH_COUNT),
		.path = {.sgid = *from,
			 .dgid = *to,
			 .reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1},
	};
}

struct oracle {
	unsigned int pending;
	int sl;
};

static void tell_oracle(struct sim_port *port, uint64_t requester,
			const struct sim_mad *reply)
{
	struct oracle *oracle = (struct oracle *) (uintptr_t) requester;

	oracle->sl = sl_of(reply);
	oracle->pending = 0;
	sim_settled();
}

int sim_sa_sl(int from, int to)
{
	struct oracle oracle = {.pending = 1};
	struct sim_mad mad;

	sim_enter();
	sim_path_query(&mad, &sim_port(from, 1)->gid, &sim_port(to, 1)->gid);
	delay(enter(sim_port(from, 1), &mad, tell_oracle, (uintptr_t) &oracle));
	sim_await_zero(&oracle.pending, "the SA");
	sim_unlock();
	return oracle.sl;
}
