/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds a process's statistics file and sums it up. Root does this to any
 * user's processes, so neither the descriptor nor the contents are trusted.
 */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "survey.h"

#define STATS_FILE_LINK "/memfd:" SL_STATS_FILE_NAME " (deleted)"

/* A process has one statistics file, and perhaps some that it has inherited. */
#define CANDIDATES_MAX 16

static bool link_names_stats_file(int folder, const char *name)
{
	char target[sizeof(STATS_FILE_LINK)];

	return readlinkat(folder, name, target, sizeof(target)) ==
		       (ssize_t) strlen(STATS_FILE_LINK) &&
	       !memcmp(target, STATS_FILE_LINK, strlen(STATS_FILE_LINK));
}

/* All memfds are on one file system, which has nothing that can block. */
static bool fd_is_memfd(int fd)
{
	static struct stat own;
	struct statx file;

	if (!own.st_mode) {
		int memfd = memfd_create("fi_sl", MFD_CLOEXEC);

		if (memfd < 0)
			return false;
		fstat(memfd, &own);
		close(memfd);
	}
	return !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE,
		      &file) &&
	       S_ISREG(file.stx_mode) &&
	       makedev(file.stx_dev_major, file.stx_dev_minor) == own.st_dev;
}

/*
 * Any file can have a statistics file's name, and opening a FIFO or a device
 * has effects. O_PATH has none, and keeps hold of the file while it is checked.
 */
static int stats_file_open(int folder, const char *name)
{
	int held = openat(folder, name, O_PATH | O_CLOEXEC), fd = -1;
	char path[32];

	if (held < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", held);
	if (fd_is_memfd(held))
		fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	close(held);
	return fd;
}

/* A mapping would raise SIGBUS if the file shrank, so this copies. */
static bool stats_file_copy(int fd, void *to, size_t size, size_t offset)
{
	return pread(fd, to, size, (off_t) offset) == (ssize_t) size;
}

static void figures_add_domain(struct top_figures *sum,
			       const struct sl_figures *domain)
{
	sum->sent += domain->sent;
	sum->received += domain->received;
	sum->credit_waits += domain->credit_waits;
	sum->dry += domain->dry;
	sum->reconnects += domain->reconnects;
	for (int level = 0; level < SL_LEVELS; level++) {
		sum->peers_by_level[level] += domain->peers[level];
		sum->peers += domain->peers[level];
	}
}

static void figures_add_qp(struct top_figures *sum,
			   const struct top_kernel *kernel,
			   const struct sl_figures *domain, uint32_t number)
{
	sum->qps_being_made += number == SL_QP_BEING_MADE;
	if (!number || number == SL_QP_BEING_MADE)
		return;
	sum->qps++;
	for (size_t i = 0; i < kernel->device_count; i++) {
		const struct top_device *device = &kernel->devices[i];

		if (!strncmp(device->name, domain->device,
			     sizeof(domain->device))) {
			sum->keys[sum->key_count++] =
				top_key(device->index, number);
			return;
		}
	}
}

static bool figures_sum(struct top_figures *sum,
			const struct sl_stats_file *stats_file,
			const struct top_kernel *kernel)
{
	const struct sl_stats_file_header *header = &stats_file->header;
	struct sl_stats_file_failure *failure = &sum->last_failure;

	*sum = (struct top_figures){
		.read_at = sl_now_ms(),
		.failures = header->failures,
		.last_failure = header->last_failure,
		.has_overflowed = header->has_overflowed,
		.keys = calloc(header->qp_count + 1, sizeof(*sum->keys)),
	};
	if (!sum->keys)
		return false;
	failure->peer[sizeof(failure->peer) - 1] = '\0';
	failure->text[sizeof(failure->text) - 1] = '\0';
	failure->time = MAX(failure->time, 0);
	for (uint32_t i = 0; i < header->domain_count; i++)
		figures_add_domain(sum, &stats_file->domains[i]);
	for (uint32_t i = 0; i < header->qp_count; i++) {
		const struct sl_stats_file_qp *qp = &stats_file->qps[i];

		if (qp->domain && qp->domain <= header->domain_count)
			figures_add_qp(sum, kernel,
				       &stats_file->domains[qp->domain - 1],
				       qp->number);
	}
	qsort(sum->keys, sum->key_count, sizeof(*sum->keys), top_key_compare);
	return true;
}

static enum top_stats_file stats_file_read(int fd, pid_t thread,
					   const struct top_kernel *kernel,
					   struct top_figures *figures)
{
	static struct sl_stats_file stats_file;
	const struct sl_stats_file_header *header = &stats_file.header;
	struct top_status status;

	if (!stats_file_copy(fd, &stats_file.header, sizeof(*header), 0) ||
	    header->magic != SL_STATS_FILE_MAGIC)
		return TOP_STATS_FILE_INVALID;
	/* A child that was made without fork() still has its parent's file. */
	if (!top_proc_status(thread, &status) || header->pid != status.own_pid)
		return TOP_STATS_FILE_NONE;
	if (header->version != SL_STATS_FILE_VERSION ||
	    header->domain_count > SL_STATS_FILE_DOMAINS ||
	    header->qp_count > SL_STATS_FILE_QPS ||
	    !stats_file_copy(fd, stats_file.domains,
			     header->domain_count * sizeof(*stats_file.domains),
			     offsetof(struct sl_stats_file, domains)) ||
	    !stats_file_copy(fd, stats_file.qps,
			     header->qp_count * sizeof(*stats_file.qps),
			     offsetof(struct sl_stats_file, qps)) ||
	    !figures_sum(figures, &stats_file, kernel))
		return TOP_STATS_FILE_INVALID;
	return TOP_STATS_FILE_READ;
}

enum top_stats_file top_figures_read(pid_t thread,
				     const struct top_kernel *kernel,
				     struct top_figures *figures)
{
	enum top_stats_file best = TOP_STATS_FILE_NONE;
	int candidates = 0;
	struct dirent *entry;
	char path[32];
	DIR *folder;

	snprintf(path, sizeof(path), "/proc/%d/fd", thread);
	folder = opendir(path);
	if (!folder)
		return errno == ENOENT ? TOP_STATS_FILE_NONE
				       : TOP_STATS_FILE_HIDDEN;
	while (best != TOP_STATS_FILE_READ && best != TOP_STATS_FILE_HIDDEN &&
	       candidates < CANDIDATES_MAX && (entry = readdir(folder))) {
		enum top_stats_file found = TOP_STATS_FILE_INVALID;
		int fd;

		errno = 0;
		if (!link_names_stats_file(dirfd(folder), entry->d_name)) {
			/* The list may be open to one who may not follow it. */
			if (errno == EACCES || errno == EPERM)
				best = TOP_STATS_FILE_HIDDEN;
			continue;
		}
		candidates++;
		fd = stats_file_open(dirfd(folder), entry->d_name);
		if (fd >= 0) {
			found = stats_file_read(fd, thread, kernel, figures);
			close(fd);
		}
		if (found != TOP_STATS_FILE_NONE)
			best = found;
	}
	closedir(folder);
	return best;
}
