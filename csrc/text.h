/* Bytes as pickle's protocol 2 stores them: each is a character of Latin-1, in UTF-8. */
#ifndef PIO_TEXT_H
#define PIO_TEXT_H

#include "types.h"

#define PIO_NOT_TEXT SIZE_MAX

/* How many bytes were written, or PIO_NOT_TEXT if the text is not whole characters of Latin-1 or needs more room. */
size_t pio_decode_text(const uint8_t *text, size_t size, uint8_t *target, size_t room);

#endif
