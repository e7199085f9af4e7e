/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The board is a memfd, which a reader opens through /proc/PID/fd. So the
 * kernel decides who may read it, and it ends with the process.
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/board.h"
#include "base/lock.h"
#include "base/log.h"

/* Older headers lack these, and older kernels refuse them. */
#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 0x8
#endif
#ifndef F_SEAL_FUTURE_WRITE
#define F_SEAL_FUTURE_WRITE 0x10
#endif
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

static struct sl_mutex lock; /* guards the rest */
static struct sl_board *board;
static int board_fd = -1;
static struct stat board_file;
static unsigned int users, forks;
static uint32_t first_free_qp;

/* The program may have closed the descriptor, and used its number again. */
static void board_close_fd(void)
{
	int fd = board_fd;
	struct stat file;

	board_fd = -1;
	if (fd >= 0 && !fstat(fd, &file) && file.st_dev == board_file.st_dev &&
	    file.st_ino == board_file.st_ino)
		close(fd);
}

/*
 * What the child has inherited goes on counting, but in private memory. This
 * avoids mmap(), in which libfabric's memory hooks take a lock that another
 * thread may have held at the fork.
 */
static void board_after_fork_in_child(void)
{
#ifdef SYS_mmap2
	long call = SYS_mmap2;
#else
	long call = SYS_mmap;
#endif

	if (board)
		syscall(call, board, sizeof(*board), PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1L, 0L);
	board_close_fd();
	board = NULL;
	users = 0;
	forks++;
	lock = (struct sl_mutex){0};
}

static void board_watch_forks(void)
{
	pthread_atfork(NULL, NULL, board_after_fork_in_child);
}

/* If a write found no memory for its page, the process would get SIGBUS. */
static bool pages_populate(void *start, size_t size)
{
	size_t offset = (uintptr_t) start % sysconf(_SC_PAGESIZE);

	return !madvise((char *) start - offset, offset + size,
			MADV_POPULATE_WRITE) ||
	       errno == EINVAL;
}

static int board_create_fd(void)
{
	unsigned int flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;

	board_fd = memfd_create(SL_BOARD_NAME, flags | MFD_NOEXEC_SEAL);
	if (board_fd < 0 && errno == EINVAL)
		board_fd = memfd_create(SL_BOARD_NAME, flags);
	return board_fd < 0 || fstat(board_fd, &board_file) ? sl_errno() : 0;
}

static int board_map(void)
{
	struct sl_board *mapped;
	struct rlimit limit;

	/* A file that outgrows the limit raises SIGXFSZ. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < sizeof(*board))
		return -EFBIG;
	if (ftruncate(board_fd, sizeof(*board)) ||
	    fcntl(board_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW))
		return sl_errno();
	mapped = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED,
		      board_fd, 0);
	if (mapped == MAP_FAILED)
		return sl_errno();
	if (!pages_populate(mapped, sizeof(mapped->header))) {
		munmap(mapped, sizeof(*mapped));
		return -FI_ENOMEM;
	}
	fcntl(board_fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE);
	mapped->header.version = SL_BOARD_VERSION;
	mapped->header.pid = getpid();
	atomic_thread_fence(memory_order_release); /* The magic comes last. */
	mapped->header.magic = SL_BOARD_MAGIC;
	first_free_qp = 0;
	board = mapped;
	return 0;
}

/* After a failure the empty file stays open, to show that ofi_sl is in use. */
static void board_open(void)
{
	int ret = board_create_fd();

	if (!ret)
		ret = board_map();
	if (ret)
		SL_WARN(FI_LOG_DOMAIN,
			"fi_sl top will have no figures for this process: %s\n",
			strerror(-ret));
}

static void board_close(void)
{
	struct sl_board *mapped = board;

	board = NULL;
	board_close_fd();
	if (mapped)
		munmap(mapped, sizeof(*mapped));
}

/* Makes the entry at @index of a table usable, if it has not been used yet. */
static bool table_reach(void *table, size_t entry_size, uint32_t room,
			uint32_t *count, uint32_t index)
{
	if (index < *count)
		return true;
	if (index >= room ||
	    !pages_populate((char *) table + index * entry_size, entry_size)) {
		board->header.has_overflowed = true;
		return false;
	}
	*count = index + 1;
	return true;
}

static struct sl_figures *board_take_figures(void)
{
	uint32_t *count = &board->header.domain_count, index = 0;

	while (index < MIN(*count, SL_BOARD_DOMAINS) &&
	       board->domains[index].is_used)
		index++;
	return table_reach(board->domains, sizeof(*board->domains),
			   SL_BOARD_DOMAINS, count, index)
		       ? &board->domains[index]
		       : NULL;
}

void sl_board_join(struct sl_board_user *user, const char *device)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct sl_figures *figures;

	pthread_once(&once, board_watch_forks);
	sl_mutex_lock(&lock);
	if (!users++)
		board_open();
	figures = board ? board_take_figures() : NULL;
	if (!figures)
		figures = &user->unlisted;
	figures->is_used = true;
	snprintf(figures->device, sizeof(figures->device), "%s", device);
	user->figures = figures;
	user->forks = forks;
	sl_mutex_unlock(&lock);
}

void sl_board_leave(struct sl_board_user *user)
{
	sl_mutex_lock(&lock);
	user->figures->is_used = false;
	if (user->forks == forks && !--users)
		board_close();
	sl_mutex_unlock(&lock);
}

static bool board_holds(const void *entry)
{
	return board && (uintptr_t) entry - (uintptr_t) board < sizeof(*board);
}

static struct sl_board_qp *board_take_qp(void)
{
	uint32_t *count = &board->header.qp_count;

	while (first_free_qp < MIN(*count, SL_BOARD_QPS) &&
	       board->qps[first_free_qp].domain)
		first_free_qp++;
	return table_reach(board->qps, sizeof(*board->qps), SL_BOARD_QPS, count,
			   first_free_qp)
		       ? &board->qps[first_free_qp]
		       : NULL;
}

struct sl_board_qp *sl_board_add_qp(struct sl_board_user *user)
{
	struct sl_board_qp *qp = NULL;

	sl_mutex_lock(&lock);
	if (board_holds(user->figures))
		qp = board_take_qp();
	if (qp)
		qp->domain = user->figures - board->domains + 1;
	sl_mutex_unlock(&lock);
	return qp;
}

void sl_board_remove_qp(struct sl_board_qp *qp)
{
	sl_mutex_lock(&lock);
	if (board_holds(qp)) {
		*qp = (struct sl_board_qp){0};
		first_free_qp = MIN(first_free_qp, qp - board->qps);
	}
	sl_mutex_unlock(&lock);
}

void sl_board_note_failure(const struct sl_board_failure *failure)
{
	sl_mutex_lock(&lock);
	if (board) {
		struct sl_board_failure *last = &board->header.last_failure;

		board->header.failures++;
		if (failure->is_alarming || !last->is_alarming)
			*last = *failure;
	}
	sl_mutex_unlock(&lock);
}
