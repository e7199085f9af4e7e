/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The unit tests of the path module share these helpers. */
#ifndef UNIT_PATH_COMMON_H
#define UNIT_PATH_COMMON_H

#include <infiniband/umad_sa.h>

#include "path/file/table.h"

#include "support/test.h"

/* Returns the GID fe80::@n. */
static inline union ibv_gid gid(uint64_t n)
{
	return (union ibv_gid){
		.global = {htobe64(0xfe80ULL << 48), htobe64(n)}};
}

/* Makes a query from fe80::1 to fe80::@to, as in start(QUERY(2, .pkey = 5)). */
#define QUERY(to, ...)                                                         \
	(&(struct sl_path_query){.sgid = gid(1), .dgid = gid(to), __VA_ARGS__})

static inline struct ibv_path_record *record_of(struct umad_sa_packet *mad)
{
	return (struct ibv_path_record *) mad->data;
}

/* Turns a query into an SA's reply. A LID is the end of its port's GID. */
void mad_answer(struct umad_sa_packet *mad, int sl);
void mad_refuse(struct umad_sa_packet *mad, uint16_t status);

/*
 * Returns the name of a file that holds @size bytes of @text during the test.
 */
const char *file_with(const char *text, size_t size);

#endif /* UNIT_PATH_COMMON_H */
