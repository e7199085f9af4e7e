/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Appends a record to a file as one line of JSON. The plug-in links no JSON
 * library: it is loaded into other people's programs, where jansson's names
 * clash with json-c's before jansson 2.14.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/record.h"

/* A file's name may be in any encoding, so this writes only ASCII. */
static void line_add_text(FILE *out, const char *name, const char *text)
{
	fprintf(out, ",\"%s\":\"", name);
	for (; *text; text++) {
		unsigned char c = *text;

		if (c == '\n')
			fputs("\\n", out);
		else if (c < ' ' || c > '~' || c == '"' || c == '\\')
			fprintf(out, "\\u%04x", c);
		else
			fputc(c, out);
	}
	fputc('"', out);
}

static void line_add_optional(FILE *out, const char *name, long long value)
{
	if (value < 0)
		fprintf(out, ",\"%s\":null", name);
	else
		fprintf(out, ",\"%s\":%lld", name, value);
}

static void line_write_record(FILE *out, const struct sl_record *record,
			      const struct sl_origin *origin)
{
	static const char *const types[] = {
		[SL_RECORD_WARNING] = "warning",
		[SL_RECORD_REPORT] = "report",
		[SL_RECORD_STATS] = "stats",
	};
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	fprintf(out, "{\"time\":%lld.%03ld", (long long) now.tv_sec,
		now.tv_nsec / 1000000);
	line_add_text(out, "host", origin->host);
	line_add_optional(out, "pid", origin->pid);
	line_add_optional(out, "rank", origin->launch.rank);
	line_add_optional(out, "job", origin->launch.job);
	line_add_text(out, "type", types[record->type]);
	for (size_t i = 0; i < record->field_count; i++) {
		const struct sl_record_field *field = &record->fields[i];

		if (field->text)
			line_add_text(out, field->name, field->text);
		else
			fprintf(out, ",\"%s\":%" PRIu64, field->name,
				field->number);
	}
	if (record->type != SL_RECORD_STATS)
		line_add_text(out, "text", record->text);
	fputs("}\n", out);
}

/* All users may share the folder, so another may have made the file. */
static int file_check(int fd, size_t growth)
{
	struct rlimit limit;
	struct stat file;

	if (fstat(fd, &file) || getrlimit(RLIMIT_FSIZE, &limit))
		return sl_errno();
	if (!S_ISREG(file.st_mode) || file.st_uid != geteuid() ||
	    file.st_nlink != 1)
		return -EEXIST;
	/* A file that outgrows the limit raises SIGXFSZ. */
	return file.st_size + growth > limit.rlim_cur ? -EFBIG : 0;
}

/* The file is opened for each line, so it may be moved away at any time. */
static int file_append(const char *name, const char *line, size_t size)
{
	int fd = open(name,
		      O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK |
			      O_NOCTTY | O_CLOEXEC,
		      0600);
	int ret;

	if (fd < 0)
		return sl_errno();
	ret = file_check(fd, size);
	errno = ENOSPC; /* A short write sets none. */
	if (!ret && write(fd, line, size) != (ssize_t) size)
		ret = sl_errno();
	close(fd);
	return ret;
}

int sl_record_append_json(const struct sl_record *record,
			  const struct sl_origin *origin, const char *folder)
{
	char *name, *line = NULL;
	int ret = -FI_ENOMEM;
	bool is_whole;
	size_t size;
	FILE *out;

	if (asprintf(&name, "%s/" SL_NAME ".%s.%u.%d.jsonl", folder,
		     origin->host, geteuid(), origin->pid) < 0)
		return ret;
	out = open_memstream(&line, &size);
	if (out) {
		line_write_record(out, record, origin);
		is_whole = !ferror(out);
		if (!fclose(out) && is_whole && line)
			ret = file_append(name, line, size);
	}
	free(line);
	free(name);
	return ret;
}
