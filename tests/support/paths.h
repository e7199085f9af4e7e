/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the tests of path resolution share. Most run once for each SA source. */
#ifndef SIM_PATHS_H
#define SIM_PATHS_H

#include <arpa/inet.h>
#include <stdio.h>

#include "hosts.h"

#define EACH_SOURCE(test)                                                      \
	SIM_TEST_WITH(test, "cm", "cm"), SIM_TEST_WITH(test, "umad", "umad"),  \
		SIM_TEST_WITH(test, "qp", "qp")

/* For a call like SET_SA(.frozen = true). */
#define SET_SA(...) sim_set_sa(&(struct sim_sa){__VA_ARGS__})

/* Begins a test whose *state is the name of a source. */
static inline void use_source(void **state)
{
	set_env("FI_OFI_SL_PATH_SOURCE", *state);
	/* An earlier test may have left queries behind. */
	WAIT_UNTIL(!sim_sa_counts().in_flight);
	sim_clear_sa_counts();
	sim_clear_flows();
}

/* All that @from has sent to @to, acknowledgements too, was on @sl. */
#define EXPECT_SL(from, to, sl) RETURNS(sim_flow(from, to).sls, 1L << (sl))
#define EXPECT_SA_SL(from, to) EXPECT_SL(from, to, sim_default_sl(from, to))

/*
 * The @count lookups made one after another since @start, a now_ms(), have cost
 * one query each. A stall may add one for each quarter of a second. Returns how
 * many there were.
 */
static inline uint64_t expect_queries(uint64_t count, int64_t start)
{
	uint64_t queries = sim_sa_counts().queries;

	assert_in_range(queries, count, count + (now_ms() - start) / 250);
	return queries;
}

/* For sim_sa.sl: after a re-sweep, and with no path to host 2. */
static inline int swept_sl(int from, int to,
			   const struct ibv_path_record *asked)
{
	return 8 + sim_default_sl(from, to);
}

static inline int none_to_host_2(int from, int to,
				 const struct ibv_path_record *asked)
{
	return to == 2 ? -1 : sim_default_sl(from, to);
}

/* For sim_sa.ignores. */
static inline bool is_host_2(int to)
{
	return to == 2;
}

static inline const char *gid_text(int host)
{
	return inet_ntop(AF_INET6, sim_gid(host, 1).raw,
			 scratch(INET6_ADDRSTRLEN), INET6_ADDRSTRLEN);
}

/* "to GID (SOURCE source)", as a failure names it. */
static inline const char *destination(int host, const char *source)
{
	char *text = scratch(128);

	snprintf(text, 128, "to %s (%s source)", gid_text(host), source);
	return text;
}

#endif /* SIM_PATHS_H */
