/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Parses the values of options. Given a bad one, a function whose name ends in
 * _parse names @flag and what it wants, and exits with EXIT_USAGE.
 */
#ifndef VALUES_H
#define VALUES_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

#define EXIT_USAGE 2
#define LIST_MAX 1024

#define KIB ((size_t) 1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)

struct list {
	size_t count;
	size_t value[LIST_MAX];
};

/* A list of keywords ends with one that has no name. */
struct keyword {
	const char *name;
	int value;
};

/* Prints @reason, unless it is NULL, and exits with EXIT_USAGE. */
_Noreturn void usage_fail(const char *reason);
_Noreturn void usage_fail_value(const char *flag, const char *text,
				const char *wanted);

size_t number_parse(const char *flag, const char *text, size_t min, size_t max);
const char *port_parse(const char *flag, const char *text, size_t min);
const char *name_parse(const char *flag, const char *text);
void sizes_parse(const char *text, struct list *sizes);
void cpus_parse(const char *flag, const char *text, cpu_set_t *cpus);

/* Returns the value of the keyword that @text is, in either case. */
int keyword_parse(const char *flag, const char *text,
		  const struct keyword *keywords);
const char *keyword_name(const struct keyword *keywords, int value);

/* Returns false unless @text is numbers in that range, with commas between. */
bool list_scan(const char *text, size_t min, size_t max, struct list *list);
size_t list_max(const struct list *list);

#endif /* VALUES_H */
