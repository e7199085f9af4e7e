/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Locks need 63-bit offsets, on 32-bit systems too. */
#undef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/lock.h"
#include "path/node/file.h"

#define FOLDER "/dev/shm"
#define MODE (S_IRUSR | S_IWUSR)
#define OPEN_FLAGS (O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

/* The last user may be removing the file just as another process opens it. */
#define OPEN_TRIES 20
#define OPEN_PAUSE_US 5000

/* This is FNV-1a, with a last step that carries the high bits down. */
uint64_t sl_node_hash(const void *data, size_t size)
{
	const uint8_t *bytes = data;
	uint64_t hash = 0xcbf29ce484222325;

	for (size_t i = 0; i < size; i++) {
		/* The analyser cannot follow the bytes of a wider number. */
		/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinary*) */
		hash = (hash ^ bytes[i]) * 0x100000001b3;
	}
	return hash ^ hash >> 32;
}

static uint64_t block_checksum(const struct sl_node_block *block)
{
	return sl_node_hash(block, offsetof(struct sl_node_block, checksum));
}

void sl_node_file_read(const struct sl_node_file *file, size_t first,
		       struct sl_node_block *blocks, size_t count)
{
	ssize_t size = pread(file->fd, blocks, count * sizeof(*blocks),
			     (off_t) (first * sizeof(*blocks)));
	size_t whole = size < 0 ? 0 : size / sizeof(*blocks);

	for (size_t i = 0; i < count; i++) {
		if (i >= whole || blocks[i].version != SL_NODE_VERSION ||
		    blocks[i].checksum != block_checksum(&blocks[i]))
			blocks[i] = (struct sl_node_block){0};
	}
}

bool sl_node_file_write(const struct sl_node_file *file, size_t index,
			const void *data, size_t size)
{
	struct sl_node_block block = {.version = SL_NODE_VERSION};

	SL_ASSERT(size <= sizeof(block.data));
	memcpy(block.data, data, size);
	block.checksum = block_checksum(&block);
	return pwrite(file->fd, &block, sizeof(block),
		      (off_t) (index * sizeof(block))) == sizeof(block);
}

int sl_node_file_lock(const struct sl_node_file *file, short type,
		      int64_t start, int64_t length)
{
	struct flock lock = {.l_type = type, .l_start = start, .l_len = length};

	if (!fcntl(file->fd, F_OFD_SETLK, &lock))
		return 0;
	return errno == EACCES ? -FI_EAGAIN : sl_errno();
}

bool sl_node_file_is_locked(const struct sl_node_file *file, int64_t offset)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = offset, .l_len = 1};

	return !fcntl(file->fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

static bool fd_has_name(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_nlink;
}

/* Returns NULL if only this user can have written to @fd, or else why not. */
static const char *fd_check(int fd, mode_t type)
{
	struct stat status;

	if (fstat(fd, &status) || (status.st_mode & S_IFMT) != type)
		return "it is of the wrong type";
	if (status.st_uid != geteuid())
		return "it belongs to another user";
	if (status.st_mode & (S_IRWXG | S_IRWXO))
		return "other users have access to it";
	return status.st_nlink > 1 ? "it has a second name" : NULL;
}

/* Returns a descriptor, or an error. */
static int path_open(const char *path, mode_t type, struct sl_reason *why)
{
	const char *fault;
	int fd;

	/* If this fails, the file either exists or cannot be opened. */
	if (type == S_IFIFO)
		mkfifo(path, MODE);
	fd = open(path, OPEN_FLAGS | (type == S_IFREG ? O_CREAT : 0), MODE);
	if (fd < 0)
		return sl_fail(why, sl_errno(), "%s: %s", path,
			       errno == ELOOP ? "it is a symbolic link"
					      : strerror(errno));
	fault = fd_check(fd, type);
	if (!fault)
		return fd;
	close(fd);
	return sl_fail(why, -FI_EACCES, "%s: %s", path, fault);
}

/* Once this has succeeded, no other process removes the file or the FIFO. */
static int file_open_locked(struct sl_node_file *file, struct sl_reason *why)
{
	int ret;

	file->fd = path_open(file->path, S_IFREG, why);
	if (file->fd < 0)
		return file->fd;
	ret = sl_node_file_lock(file, F_RDLCK, SL_NODE_LOCK_OPEN, 1);
	if (!ret && !fd_has_name(file->fd))
		ret = -FI_EAGAIN;
	if (!ret)
		return 0;
	close(file->fd);
	return sl_fail(why, ret, "cannot lock %s: %s", file->path,
		       strerror(-ret));
}

int sl_node_file_open(struct sl_node_file *file, const char *name,
		      size_t blocks, struct sl_reason *why)
{
	int ret;

	SL_ASSERT_MAY_BLOCK();
	snprintf(file->path, sizeof(file->path),
		 FOLDER "/" SL_NAME "-paths%d-%u-%s", SL_NODE_VERSION,
		 geteuid(), name);
	snprintf(file->fifo_path, sizeof(file->fifo_path), "%s.fifo",
		 file->path);
	ret = file_open_locked(file, why);
	for (int i = 1; ret == -FI_EAGAIN && i < OPEN_TRIES; i++) {
		usleep(OPEN_PAUSE_US);
		ret = file_open_locked(file, why);
	}
	if (ret)
		return ret;

	file->fifo = path_open(file->fifo_path, S_IFIFO, why);
	if (file->fifo < 0) {
		ret = file->fifo;
		goto close_file;
	}
	/* Others would wait in vain for a process that cannot write. */
	ret = -posix_fallocate(file->fd, 0,
			       (off_t) (blocks * sizeof(struct sl_node_block)));
	if (!ret)
		return 0;
	sl_fail(why, ret, "%s: %s", file->path, strerror(-ret));
close_file:
	sl_node_file_close(file);
	return ret;
}

void sl_node_file_close(struct sl_node_file *file)
{
	/*
	 * Unlock first, so that one of two processes that close together gets
	 * the write lock. A forked child would also keep the locks otherwise.
	 */
	sl_node_file_lock(file, F_UNLCK, 0, 0);
	if (!sl_node_file_lock(file, F_WRLCK, SL_NODE_LOCK_OPEN, 1)) {
		if (file->fifo >= 0 && fd_has_name(file->fifo))
			unlink(file->fifo_path);
		if (fd_has_name(file->fd))
			unlink(file->path);
		sl_node_file_lock(file, F_UNLCK, 0, 0);
	}
	if (file->fifo >= 0)
		close(file->fifo);
	close(file->fd);
}
