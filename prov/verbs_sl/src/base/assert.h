/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Assertions. Only a build that is configured with --enable-debug checks them,
 * so a released provider never aborts. Other builds still compile the
 * condition, but do not evaluate it.
 */
#ifndef SL_ASSERT_H
#define SL_ASSERT_H

#if defined(ENABLE_DEBUG) && ENABLE_DEBUG
#include <assert.h>
#define SL_DEBUG 1
#define SL_ASSERT(condition) assert(condition)
#else
/* This turns off the assertions in utlist.h's macros. */
#ifndef NDEBUG
#define NDEBUG
#endif
#define SL_DEBUG 0
#define SL_ASSERT(condition) ((void) (0 && (condition)))
#endif

#endif /* SL_ASSERT_H */
