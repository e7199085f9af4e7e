/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Decodes UTF-8 in the same way in every locale. */
#ifndef CLI_UTF8_H
#define CLI_UTF8_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Decodes one character and moves @text past it. If no valid character starts
 * at @text, it skips one byte and returns that byte, negated.
 */
int32_t cli_next_char(const char **text);

/*
 * Returns true if a terminal would act on @c instead of showing it, or if @c
 * is an invalid byte from cli_next_char().
 */
bool cli_is_control(int32_t c);

#endif /* CLI_UTF8_H */
