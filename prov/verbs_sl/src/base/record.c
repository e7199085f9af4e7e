/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/record.h"

#define ORIGIN_MAX (HOST_NAME_MAX + 80)
#define ORIGIN_LINE "\n  process:  %s\n"

/* fi_log() cuts off what is longer. */
#define LIBFABRIC_LOG_MAX 1023

static struct sl_mutex lock; /* guards the next two */
static struct sl_log_targets chosen = {.to_stderr = true};
static bool folder_has_failed;

static void record_after_fork_in_child(void)
{
	lock = (struct sl_mutex){0};
}

static void record_watch_forks(void)
{
	pthread_atfork(NULL, NULL, record_after_fork_in_child);
}

static void record_lock(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, record_watch_forks);
	sl_mutex_lock(&lock);
}

void sl_record_set_targets(const struct sl_log_targets *targets)
{
	record_lock();
	if (strcmp(chosen.folder, targets->folder) != 0)
		folder_has_failed = false;
	chosen = *targets;
	sl_mutex_unlock(&lock);
}

static void origin_format(const struct sl_origin *origin, char text[ORIGIN_MAX])
{
	int used = snprintf(text, ORIGIN_MAX, "host=%s pid=%d", origin->host,
			    origin->pid);

	if (origin->launch.rank >= 0)
		used += snprintf(text + used, ORIGIN_MAX - used, " rank=%lld",
				 origin->launch.rank);
	if (origin->launch.job >= 0)
		snprintf(text + used, ORIGIN_MAX - used, " job=%lld",
			 origin->launch.job);
}

/*
 * Scripts read these lines, so the origin has a last line of its own, and
 * libfabric's log gets fixed names for the function. One call prints a record,
 * so that several ranks' records do not mix.
 */
static void record_print(const struct sl_record *record, const char *origin,
			 bool to_stderr)
{
	if (record->type == SL_RECORD_STATS) {
		if (to_stderr)
			fprintf(stderr, SL_NAME " stats: %s" ORIGIN_LINE,
				record->text, origin);
	} else if (fi_log_enabled(&sl_prov, FI_LOG_WARN, record->subsystem)) {
		fi_log(&sl_prov, FI_LOG_WARN, record->subsystem,
		       record->is_quiet ? "report_log" : "sl_alert", __LINE__,
		       "%.*s" ORIGIN_LINE,
		       (int) (LIBFABRIC_LOG_MAX - sizeof(ORIGIN_LINE) -
			      strlen(origin)),
		       record->text, origin);
	} else if (to_stderr && !record->is_quiet) {
		fprintf(stderr, SL_NAME ": %s" ORIGIN_LINE, record->text,
			origin);
	}
}

/* Turns each line break and its indentation into "; ". */
static size_t text_join_lines(const char *text, char *line, size_t room)
{
	size_t used = 0;

	for (; *text && used + 2 <= room; text++) {
		if (*text == '\n') {
			line[used++] = ';';
			line[used++] = ' ';
			text += strspn(text + 1, " ");
		} else if ((unsigned char) *text < ' ' || *text == '\x7f') {
			line[used++] = '?';
		} else {
			line[used++] = *text;
		}
	}
	return used;
}

/*
 * syslog() would use the program's name, mask and options, and would block for
 * as long as the daemon does not read. So this sends the datagram itself.
 */
static bool record_send_to_syslog(const struct sl_record *record,
				  const char *origin)
{
	struct sockaddr_un address = {AF_UNIX, "/dev/log"};
	bool is_stats = record->type == SL_RECORD_STATS;
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	char line[4096];
	size_t used;
	bool sent;

	if (fd < 0)
		return false;
	used = snprintf(line, sizeof(line), "<%d>" SL_NAME "[%d]: %s %s",
			LOG_USER | (is_stats ? LOG_INFO : LOG_WARNING),
			getpid(), origin, is_stats ? "stats: " : "");
	used += text_join_lines(record->text, line + used, sizeof(line) - used);
	sent = sendto(fd, line, used, MSG_NOSIGNAL,
		      (struct sockaddr *) &address, sizeof(address)) >= 0;
	close(fd);
	return sent;
}

static void record_tell_of_folder(const char *folder, int error,
				  const char *origin)
{
	struct sl_reason why;
	bool is_known;

	record_lock();
	is_known = folder_has_failed;
	folder_has_failed = true;
	sl_mutex_unlock(&lock);
	if (is_known)
		return;
	sl_fail(&why, error,
		"cannot write to FI_OFI_SL_LOG's folder %.300s: %s", folder,
		strerror(-error));
	record_print(&(struct sl_record){.text = why.text}, origin, true);
}

void sl_record_write(const struct sl_record *record)
{
	int saved_errno = errno, ret = 0;
	struct sl_origin origin = sl_origin_get();
	struct sl_log_targets targets;
	char origin_text[ORIGIN_MAX];

	record_lock();
	targets = chosen;
	sl_mutex_unlock(&lock);
	origin_format(&origin, origin_text);

	if (*targets.folder)
		ret = sl_record_append_json(record, &origin, targets.folder);
	if (ret)
		record_tell_of_folder(targets.folder, ret, origin_text);
	if (targets.to_syslog && !record->is_quiet &&
	    !record_send_to_syslog(record, origin_text))
		ret = -FI_EIO;
	record_print(record, origin_text, targets.to_stderr || ret);
	errno = saved_errno;
}
