/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The file in /dev/shm that one user's processes share for one port, and the
 * FIFO beside it. The last process to close them removes them.
 *
 * The file is an array of blocks, each with a version and a checksum. It is
 * never mapped, so truncating it raises no signal. Its locks belong to the
 * descriptor and end with the process. No call waits for a lock, because its
 * holder may be stopped.
 */
#ifndef SL_NODE_FILE_H
#define SL_NODE_FILE_H

#include <sys/types.h>

#include "base/log.h"

/* Raise this with any change to the blocks or to the use of the locks. */
#define SL_NODE_VERSION 1
#define SL_NODE_DATA_SIZE 240

/*
 * Locks are on ranges of offsets, which have nothing to do with the blocks
 * there. These are the offsets in use.
 */
enum {
	SL_NODE_LOCK_OPEN,  /* is shared by all that have the file open */
	SL_NODE_LOCK_WATCH, /* see watch.h */
	SL_NODE_LOCK_CLAIMS /* this and all higher ones; see cache.c */
};

struct sl_node_block {
	uint64_t version;
	uint8_t data[SL_NODE_DATA_SIZE];
	uint64_t checksum;
};

struct sl_node_file {
	int fd, fifo;
	char path[128], fifo_path[136];
};

/* Opens or creates the file for @name, with room for this many @blocks. */
int sl_node_file_open(struct sl_node_file *file, const char *name,
		      size_t blocks, struct sl_reason *why);
void sl_node_file_close(struct sl_node_file *file);

/* A block that is missing, damaged or of another version reads as zeros. */
void sl_node_file_read(const struct sl_node_file *file, size_t first,
		       struct sl_node_block *blocks, size_t count);
bool sl_node_file_write(const struct sl_node_file *file, size_t index,
			const void *data, size_t size);

/*
 * @type is F_RDLCK, F_WRLCK or F_UNLCK. Returns -FI_EAGAIN if another
 * descriptor's lock is in the way.
 */
int sl_node_file_lock(const struct sl_node_file *file, short type,
		      int64_t start, int64_t length);

/* Returns whether another descriptor has a lock on @offset. */
bool sl_node_file_is_locked(const struct sl_node_file *file, int64_t offset);

/* Returns a hash that is the same in every process. */
uint64_t sl_node_hash(const void *data, size_t size);

#endif /* SL_NODE_FILE_H */
