#include "text.h"

/* A byte from 0x80 on is stored as a lead, 0xC2 or 0xC3, which gives its top bits, and then 0x80 to 0xBF. */
static uint8_t is_lead(uint8_t byte) { return (byte & 0xFE) == 0xC2; }

/* Neither loop branches on a byte: in weights such a branch would be mispredicted every other time. */
size_t pio_decode_text(const uint8_t *text, size_t size, uint8_t *target, size_t room) {
    if (!size) return 0;
    uint8_t bad = (text[0] >= 0x80 && !is_lead(text[0])) | is_lead(text[size - 1]);
    for (size_t at = 1; at < size; at++) {
        uint8_t follows = (text[at] & 0xC0) == 0x80;
        bad |= (follows ^ is_lead(text[at - 1])) | ((text[at] >= 0xC0) ^ is_lead(text[at]));
    }
    if (bad) return PIO_NOT_TEXT;
    size_t at = 0, count = 0, top_bits = 0;
    while (at < size && count < room)
        for (size_t end = at + (size_t)pio_min(size - at, room - count); at < end; at++) {
            size_t byte = text[at];
            target[count] = (uint8_t)(byte | top_bits); /* what a lead writes is overwritten */
            top_bits = (0xC2 - byte) >> 8 & 0x40;       /* the subtractions borrow, where comparisons would stall */
            count += (byte - 0xC2) >> 8 & 1;
        }
    return at == size ? count : PIO_NOT_TEXT;
}
