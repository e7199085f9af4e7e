/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Rebinds the functions that a loaded ELF object imports. */
#ifndef SL_IMPORTS_H
#define SL_IMPORTS_H

#include "base/log.h"

struct sl_import {
	const char *name;
	void (*replacement)(void);
	bool required;
};

/*
 * Points @imports at their replacements in each loaded object whose file name
 * starts with one of @objects, a list that ends with NULL. If a required
 * import is in none of them, nothing is changed and @why names it.
 */
int sl_imports_rebind(const char *const *objects,
		      const struct sl_import *imports, size_t count,
		      struct sl_reason *why);

#endif /* SL_IMPORTS_H */
