/* The members of a safetensors header, which is one JSON object. */
#ifndef PIO_SAFETENSORS_H
#define PIO_SAFETENSORS_H

#include "record.h"

typedef enum {
    PIO_MEMBER_TENSOR, /* a description in the usual form, whose size agrees with its offsets */
    PIO_MEMBER_OTHER,  /* any other value. Only its brackets and quotes have been checked. */
    PIO_MEMBER_END,    /* the object has closed, and only white space follows */
    PIO_MEMBER_BAD     /* the text is no JSON object */
} pio_member_kind;

typedef struct {
    size_t name, name_end;   /* with its quotes */
    size_t value, value_end; /* the next member is looked for from value_end */
    bool has_escapes;        /* in its name */
    pio_record record;       /* of a tensor: `start` is its first data offset */
} pio_member;

typedef char pio_label[8]; /* a `dtype`, padded with zeros */

/* The member that follows `position`, which is 0 for the first. There is a label for each of PIO_TYPE_COUNT codes. */
pio_member_kind pio_next_member(const uint8_t *text, size_t size, size_t position, const pio_label *labels,
                                pio_member *member);

#endif
