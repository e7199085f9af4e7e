/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The statistics file is a memfd, which a reader opens through /proc/PID/fd. So
 * the kernel decides who may read it, and it ends with the process.
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/log.h"
#include "base/stats_file.h"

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
static struct sl_stats_file *stats_file;
static int stats_file_fd = -1;
static struct stat stats_file_identity;
static unsigned int users, forks;
static uint32_t first_free_qp;

/* The program may have closed the descriptor, and used its number again. */
static void stats_file_close_fd(void)
{
	int fd = stats_file_fd;
	struct stat file;

	stats_file_fd = -1;
	if (fd >= 0 && !fstat(fd, &file) &&
	    file.st_dev == stats_file_identity.st_dev &&
	    file.st_ino == stats_file_identity.st_ino)
		close(fd);
}

/*
 * What the child has inherited goes on counting, but in private memory. This
 * avoids mmap(), in which libfabric's memory hooks take a lock that another
 * thread may have held at the fork.
 */
static void stats_file_after_fork_in_child(void)
{
#ifdef SYS_mmap2
	long call = SYS_mmap2;
#else
	long call = SYS_mmap;
#endif

	if (stats_file)
		syscall(call, stats_file, sizeof(*stats_file),
			PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1L, 0L);
	stats_file_close_fd();
	stats_file = NULL;
	users = 0;
	forks++;
	lock = (struct sl_mutex){0};
}

static void stats_file_watch_forks(void)
{
	pthread_atfork(NULL, NULL, stats_file_after_fork_in_child);
}

/* If a write found no memory for its page, the process would get SIGBUS. */
static bool pages_populate(void *start, size_t size)
{
	size_t offset = (uintptr_t) start % sysconf(_SC_PAGESIZE);

	return !madvise((char *) start - offset, offset + size,
			MADV_POPULATE_WRITE) ||
	       errno == EINVAL;
}

static int stats_file_create_fd(void)
{
	unsigned int flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;

	stats_file_fd =
		memfd_create(SL_STATS_FILE_NAME, flags | MFD_NOEXEC_SEAL);
	if (stats_file_fd < 0 && errno == EINVAL)
		stats_file_fd = memfd_create(SL_STATS_FILE_NAME, flags);
	return stats_file_fd < 0 || fstat(stats_file_fd, &stats_file_identity)
		       ? sl_errno()
		       : 0;
}

static int stats_file_map(void)
{
	struct sl_stats_file *mapped;
	struct rlimit limit;

	/* A file that outgrows the limit raises SIGXFSZ. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) &&
	    limit.rlim_cur < sizeof(*stats_file))
		return -EFBIG;
	if (ftruncate(stats_file_fd, sizeof(*stats_file)) ||
	    fcntl(stats_file_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW))
		return sl_errno();
	mapped = mmap(NULL, sizeof(*stats_file), PROT_READ | PROT_WRITE,
		      MAP_SHARED, stats_file_fd, 0);
	if (mapped == MAP_FAILED)
		return sl_errno();
	if (!pages_populate(mapped, sizeof(mapped->header))) {
		munmap(mapped, sizeof(*mapped));
		return -FI_ENOMEM;
	}
	fcntl(stats_file_fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE);
	mapped->header.version = SL_STATS_FILE_VERSION;
	mapped->header.pid = getpid();
	atomic_thread_fence(memory_order_release); /* The magic comes last. */
	mapped->header.magic = SL_STATS_FILE_MAGIC;
	first_free_qp = 0;
	stats_file = mapped;
	return 0;
}

/* A file that cannot be mapped stays open, to show that ofi_sl is in use. */
static void stats_file_open(void)
{
	int ret = stats_file_create_fd();

	if (ret) {
		sl_alert(FI_LOG_DOMAIN,
			 "fi_sl top will say that this process goes round "
			 "ofi_sl, since memfd_create failed: %s",
			 strerror(-ret));
		return;
	}
	ret = stats_file_map();
	if (ret)
		SL_WARN(FI_LOG_DOMAIN,
			"fi_sl top will have no figures for this process: %s\n",
			strerror(-ret));
}

static void stats_file_close(void)
{
	struct sl_stats_file *mapped = stats_file;

	stats_file = NULL;
	stats_file_close_fd();
	if (mapped)
		munmap(mapped, sizeof(*mapped));
}

/* Makes the entry at @index of a table usable, if it has not been used yet. */
static bool table_extend(void *table, size_t entry_size, uint32_t room,
			 uint32_t *count, uint32_t index)
{
	if (index < *count)
		return true;
	if (index >= room ||
	    !pages_populate((char *) table + index * entry_size, entry_size)) {
		stats_file->header.has_overflowed = true;
		return false;
	}
	*count = index + 1;
	return true;
}

static struct sl_figures *stats_file_take_figures(void)
{
	uint32_t *count = &stats_file->header.domain_count, index = 0;

	while (index < MIN(*count, SL_STATS_FILE_DOMAINS) &&
	       stats_file->domains[index].is_used)
		index++;
	return table_extend(stats_file->domains, sizeof(*stats_file->domains),
			    SL_STATS_FILE_DOMAINS, count, index)
		       ? &stats_file->domains[index]
		       : NULL;
}

void sl_stats_file_join(struct sl_stats_file_user *user, const char *device)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct sl_figures *figures;

	pthread_once(&once, stats_file_watch_forks);
	sl_mutex_lock(&lock);
	if (!users++)
		stats_file_open();
	figures = stats_file ? stats_file_take_figures() : NULL;
	if (!figures)
		figures = &user->unlisted;
	figures->is_used = true;
	snprintf(figures->device, sizeof(figures->device), "%s", device);
	user->figures = figures;
	user->forks = forks;
	sl_mutex_unlock(&lock);
}

void sl_stats_file_leave(struct sl_stats_file_user *user)
{
	sl_mutex_lock(&lock);
	user->figures->is_used = false;
	if (user->forks == forks && !--users)
		stats_file_close();
	sl_mutex_unlock(&lock);
}

static bool stats_file_holds(const void *entry)
{
	return stats_file &&
	       (uintptr_t) entry - (uintptr_t) stats_file < sizeof(*stats_file);
}

static struct sl_stats_file_qp *stats_file_take_qp(void)
{
	uint32_t *count = &stats_file->header.qp_count;

	while (first_free_qp < MIN(*count, SL_STATS_FILE_QPS) &&
	       stats_file->qps[first_free_qp].domain)
		first_free_qp++;
	return table_extend(stats_file->qps, sizeof(*stats_file->qps),
			    SL_STATS_FILE_QPS, count, first_free_qp)
		       ? &stats_file->qps[first_free_qp]
		       : NULL;
}

struct sl_stats_file_qp *sl_stats_file_add_qp(struct sl_stats_file_user *user)
{
	struct sl_stats_file_qp *qp = NULL;

	sl_mutex_lock(&lock);
	if (stats_file_holds(user->figures))
		qp = stats_file_take_qp();
	if (qp)
		qp->domain = user->figures - stats_file->domains + 1;
	sl_mutex_unlock(&lock);
	return qp;
}

void sl_stats_file_remove_qp(struct sl_stats_file_qp *qp)
{
	sl_mutex_lock(&lock);
	if (stats_file_holds(qp)) {
		*qp = (struct sl_stats_file_qp){0};
		first_free_qp = MIN(first_free_qp, qp - stats_file->qps);
	}
	sl_mutex_unlock(&lock);
}

void sl_stats_file_note_failure(const struct sl_stats_file_failure *failure)
{
	sl_mutex_lock(&lock);
	if (stats_file) {
		struct sl_stats_file_failure *last =
			&stats_file->header.last_failure;

		stats_file->header.failures++;
		if (failure->is_alarming || !last->is_alarming)
			*last = *failure;
	}
	sl_mutex_unlock(&lock);
}
