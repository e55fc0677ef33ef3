#include "safetensors.h"

#include <string.h>

#define MOST_DIGITS 18 /* so that a number fits an int64 */
#define TAKE_WORD(s, word) take_bytes(s, word, sizeof(word) - 1)

typedef struct {
    const uint8_t *at, *end;
} scanner;

/* The next byte after white space, or -1 at the end. */
static int peek(scanner *s) {
    while (s->at < s->end && (*s->at == ' ' || *s->at == '\n' || *s->at == '\r' || *s->at == '\t')) s->at++;
    return s->at < s->end ? *s->at : -1;
}

static bool take(scanner *s, int byte) {
    if (peek(s) != byte) return false;
    s->at++;
    return true;
}

static bool take_bytes(scanner *s, const char *bytes, size_t size) {
    if (peek(s) < 0 || (size_t)(s->end - s->at) < size || memcmp(s->at, bytes, size)) return false;
    s->at += size;
    return true;
}

static bool take_string(scanner *s, bool *has_escapes) {
    *has_escapes = false;
    if (!take(s, '"')) return false;
    while (s->at < s->end && *s->at >= ' ') {
        uint8_t byte = *s->at++;
        if (byte == '"') return true;
        if (byte == '\\' && s->at < s->end) {
            s->at++;
            *has_escapes = true;
        }
    }
    return false;
}

static bool take_number(scanner *s, int64_t *number) {
    peek(s);
    const uint8_t *first = s->at;
    for (*number = 0; s->at < s->end && *s->at >= '0' && *s->at <= '9'; s->at++) {
        if (s->at - first == MOST_DIGITS) return false;
        *number = *number * 10 + (*s->at - '0');
    }
    return s->at > first && (*first != '0' || s->at == first + 1);
}

/* How many numbers the list has, or -1 if it is no list of at most `most` whole numbers. */
static int take_numbers(scanner *s, int64_t *numbers, int most) {
    int count = 0;
    if (!take(s, '[')) return -1;
    if (take(s, ']')) return 0;
    do {
        if (count == most || !take_number(s, &numbers[count++])) return -1;
    } while (take(s, ','));
    return take(s, ']') ? count : -1;
}

static int take_type(scanner *s, const pio_label *labels) {
    bool has_escapes;
    pio_label label = {0};
    peek(s);
    const uint8_t *quote = s->at;
    if (!take_string(s, &has_escapes)) return -1;
    size_t size = (size_t)(s->at - quote) - 2;
    if (!size || size > sizeof label) return -1;
    memcpy(label, quote + 1, size);
    for (int type = 0; type < PIO_TYPE_COUNT; type++)
        if (!memcmp(labels[type], label, sizeof label)) return type;
    return -1;
}

static bool take_tensor(scanner *s, const pio_label *labels, pio_record *record) {
    int type = -1, rank = -1, offset_count = -1;
    int64_t offsets[2];
    for (int field = 0; field < 3; field++) { /* if one comes twice, another stays missing */
        if (!take(s, field ? ',' : '{')) return false;
        if (TAKE_WORD(s, "\"dtype\"")) type = take(s, ':') ? take_type(s, labels) : -1;
        else if (TAKE_WORD(s, "\"shape\"")) rank = take(s, ':') ? take_numbers(s, record->dims, PIO_MAX_RANK) : -1;
        else if (TAKE_WORD(s, "\"data_offsets\"")) offset_count = take(s, ':') ? take_numbers(s, offsets, 2) : -1;
    }
    if (!take(s, '}') || type < 0 || rank < 0 || offset_count != 2 || offsets[0] > offsets[1]) return false;
    record->type = (uint8_t)type;
    record->rank = (uint8_t)rank;
    record->start = (uint64_t)offsets[0];
    record->header_size = record->lists = record->text_size = 0;
    if (pio_count_elements(record)) return false;
    return record->count * pio_width(record->type) == (uint64_t)(offsets[1] - offsets[0]);
}

/* Up to the comma or bracket that ends it. */
static bool skip_value(scanner *s) {
    bool has_escapes;
    for (size_t depth = 0;;) {
        int byte = peek(s);
        bool closes = byte == '}' || byte == ']';
        if (byte < 0) return false;
        if (!depth && (closes || byte == ',')) return true;
        if (byte != '"') s->at++;
        else if (!take_string(s, &has_escapes)) return false;
        if (closes) depth--;
        if (byte == '{' || byte == '[') depth++;
    }
}

pio_member_kind pio_next_member(const uint8_t *text, size_t size, size_t position, const pio_label *labels,
                                pio_member *member) {
    scanner s = {text + position, text + size};
    if (!position && !take(&s, '{')) return PIO_MEMBER_BAD;
    if (take(&s, '}')) return peek(&s) < 0 ? PIO_MEMBER_END : PIO_MEMBER_BAD;
    if (position && !take(&s, ',')) return PIO_MEMBER_BAD;
    peek(&s);
    member->name = (size_t)(s.at - text);
    if (!take_string(&s, &member->has_escapes)) return PIO_MEMBER_BAD;
    member->name_end = (size_t)(s.at - text);
    if (!take(&s, ':')) return PIO_MEMBER_BAD;
    member->value = (size_t)(s.at - text);
    bool is_tensor = take_tensor(&s, labels, &member->record);
    if (!is_tensor) {
        s.at = text + member->value;
        if (!skip_value(&s)) return PIO_MEMBER_BAD;
    }
    member->value_end = (size_t)(s.at - text);
    return is_tensor ? PIO_MEMBER_TENSOR : PIO_MEMBER_OTHER;
}
