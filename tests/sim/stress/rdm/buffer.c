/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The data that is sent, and buffers in pieces. */
#include "stress.h"

#define BLANK 0xee
#define SHIFTS 4099

static uint8_t noise[MAX_SIZE + SHIFTS];
static uint8_t blanks[sizeof(((struct buffer *) NULL)->bytes)];

void patterns_init(void)
{
	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = (uint8_t) scramble(i);
	memset(blanks, BLANK, sizeof(blanks));
}

/* A pattern starts with its own number. */
void pattern_write(uint8_t *to, uint32_t pattern, size_t size)
{
	memcpy(to, noise + pattern % SHIFTS, size);
	memcpy(to, &pattern, MIN(size, sizeof(pattern)));
}

bool pattern_is_at(const uint8_t *at, uint32_t pattern, size_t size)
{
	size_t head = MIN(size, sizeof(pattern));

	return !memcmp(at, &pattern, head) &&
	       !memcmp(at + head, noise + pattern % SHIFTS + head, size - head);
}

static size_t buffer_extent(const struct buffer *buffer)
{
	return buffer->size + buffer->count * GAP;
}

void buffer_blank(struct buffer *buffer)
{
	memset(buffer->bytes, BLANK, buffer_extent(buffer));
}

void buffer_lay_out(struct worker *worker, struct buffer *buffer, size_t size,
		    size_t count)
{
	uint8_t *next = buffer->bytes;

	buffer->size = size;
	buffer->count = count;
	for (size_t i = 0; i < count; i++) {
		size_t len = size;

		if (i + 1 < count)
			len = roll(worker, 8) ? roll(worker, size + 1) : 0;
		buffer->pieces[i] = (struct iovec){next, len};
		next += len + GAP;
		size -= len;
	}
	buffer_blank(buffer);
}

void buffer_fill(struct buffer *buffer, uint32_t pattern)
{
	uint8_t whole[MAX_SIZE], *next = whole;

	pattern_write(whole, pattern, buffer->size);
	for (size_t i = 0; i < buffer->count; i++) {
		memcpy(buffer->pieces[i].iov_base, next,
		       buffer->pieces[i].iov_len);
		next += buffer->pieces[i].iov_len;
	}
}

void buffer_take(struct buffer *buffer, uint8_t *to, size_t len)
{
	MUST(len <= buffer->size);
	for (size_t i = 0; i < buffer->count; i++) {
		const struct iovec *piece = &buffer->pieces[i];
		size_t part = MIN(len, piece->iov_len);

		to = mempcpy(to, piece->iov_base, part);
		len -= part;
		MUST(!memcmp((uint8_t *) piece->iov_base + part, blanks,
			     piece->iov_len - part + GAP));
	}
}

/* Many are at or next to a size at which the provider changes its method. */
uint32_t random_size(struct worker *worker)
{
	uint32_t size;

	switch (roll(worker, 6)) {
	case 0:
		return roll(worker, 10);
	case 1:
	case 2:
		return roll(worker, 300);
	case 3:
		size = eager_size * (1 + roll(worker, 9)) - 1 + roll(worker, 3);
		return MIN(size, MAX_SIZE);
	case 4:
		return roll(worker, eager_size);
	default:
		return roll(worker, MIN(12 * eager_size, MAX_SIZE));
	}
}
