/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Who is measured, and under which loads. */
#ifndef PLAN_H
#define PLAN_H

#include "subject.h"

struct contender {
	const char *name;
	const struct subject *subject;
	const char *variant;
	size_t size_max;
	/* The sections that measure it, as for listed(). */
	const char *sections;
	/* The environment variable that it is opened with, if any. */
	const char *setting, *value;
};

enum work {
	MESSAGES,
	CHAINED_MESSAGES, /* both the receives and the sends are chained */
	CHAINED_SENDS,	  /* the receives are posted one by one */
	READS_ALONE,
	EMPTY_READS,
};

/* One row of a table. */
struct point {
	const char *section;
	const char *name;
	/* The contenders that it measures, as for listed(). NULL means all. */
	const char *contenders;
	struct load load;
	enum work work;
	enum fi_threading threading; /* as in struct setup */
	enum usage usage;
	int connections; /* they only ever grow; 0 leaves them */
	bool tallied;	 /* whether the calls into the driver are counted */
};

/* Both end in an entry without a name. */
extern const struct contender contenders[];
extern const struct point points[];

/* Returns whether @list, which has commas or is "all", includes @name. */
bool listed(const char *list, const char *name);

bool takes_part(const struct contender *contender, const struct point *point);

#endif /* PLAN_H */
