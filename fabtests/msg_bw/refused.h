/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The options of fabtests' fi_msg_bw that this program refuses, and why. */
#ifndef REFUSED_H
#define REFUSED_H

/* getopt() must know these letters, or it would refuse them with no reason. */
#define REFUSED_LETTERS "a:C:D:Hi:KkM:O:o:QRr"

/* Exits with EXIT_USAGE if the option @key with the value @text is one. */
void refused_check(int key, const char *text);

#endif /* REFUSED_H */
