/* Text of protocol 2 against a plain decoder: every string of the bytes at which the rules change, in every room. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

static const uint8_t EDGES[] = {0x00, 0x7F, 0x80, 0xBF, 0xC0, 0xC1, 0xC2, 0xC3, 0xC4, 0xFF};
enum { EDGE_COUNT = sizeof EDGES, LONGEST = 4, PADDING = 40 };

static size_t plain_decode(const uint8_t *text, size_t size, uint8_t *target) {
    size_t count = 0;
    for (size_t at = 0; at < size; at++) {
        uint8_t byte = text[at];
        if (byte < 0x80) target[count++] = byte;
        else if ((byte != 0xC2 && byte != 0xC3) || ++at == size || text[at] >> 6 != 2) return PIO_NOT_TEXT;
        else target[count++] = (uint8_t)(byte << 6 | (text[at] & 0x3F));
    }
    return count;
}

static int differs(const uint8_t *text, size_t size, size_t room) {
    uint8_t expected[LONGEST + 2 * PADDING], *found = malloc(room);
    size_t count = plain_decode(text, size, expected);
    if (count > room) count = PIO_NOT_TEXT;
    int wrong = pio_decode_text(text, size, found, room) != count;
    wrong |= count != PIO_NOT_TEXT && memcmp(found, expected, count);
    free(found);
    return wrong;
}

int main(void) {
    int failures = 0;
    for (size_t length = 1, strings = EDGE_COUNT; length <= LONGEST; length++, strings *= EDGE_COUNT)
        for (size_t number = 0; number < strings; number++)
            for (size_t before = 0; before <= PADDING; before++) { /* so that it meets each lane of a vector */
                size_t after = before % 2 * PADDING, size = before + length + after;
                uint8_t *text = memset(malloc(size), 'a', size);
                for (size_t i = 0, digits = number; i < length; i++, digits /= EDGE_COUNT)
                    text[before + i] = EDGES[digits % EDGE_COUNT];
                for (size_t room = size; room + 3 >= size && room; room--) failures += differs(text, size, room);
                free(text);
            }
    printf("text: %d failures\n", failures);
    return failures != 0;
}
