#include "record.h"

#include <string.h>

#define SMALLEST_HEADER 22
#define TRY(call) do { pio_status status_ = (call); if (status_ != PIO_OK) return status_; } while (0)

enum { FIELD_TYPE = 1, FIELD_DIMS = 2 };
enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

typedef struct {
    const uint8_t *data;
    size_t size, pos;
    size_t field; /* where the last number began */
    pio_fault *fault;
} cursor;

static pio_status fail(cursor *c, pio_status status, uint64_t value) {
    c->fault->offset = c->field;
    c->fault->value = value;
    return status;
}

/* Callers keep count below 2^63, so the sum cannot wrap. */
static pio_status skip(cursor *c, uint64_t count) {
    if (count > c->size - c->pos) return fail(c, PIO_SHORT, c->pos + count);
    c->pos += (size_t)count;
    return PIO_OK;
}

static pio_status fixed(cursor *c, size_t width, uint64_t *value) {
    c->field = c->pos;
    *value = 0;
    TRY(skip(c, width));
    memcpy(value, c->data + c->field, width);
    return PIO_OK;
}

static pio_status varint(cursor *c, size_t end, uint64_t *value) {
    c->field = c->pos;
    *value = 0;
    for (int shift = 0; shift < 64 && c->pos < end; shift += 7) {
        uint8_t byte = c->data[c->pos++];
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return PIO_OK;
    }
    return fail(c, PIO_BAD_DESC, 0);
}

static pio_status version(cursor *c) {
    uint64_t value;
    TRY(fixed(c, 4, &value));
    return value ? fail(c, PIO_BAD_VERSION, value) : PIO_OK;
}

static pio_status dim(cursor *c, size_t end, pio_record *record) {
    uint64_t value;
    TRY(varint(c, end, &value));
    if (value > INT64_MAX) return fail(c, PIO_BAD_DIM, value);
    if (record->rank == PIO_MAX_RANK) return fail(c, PIO_BAD_RANK, PIO_MAX_RANK + 1);
    record->dims[record->rank++] = (int64_t)value;
    return PIO_OK;
}

/* Fields come in any order, dims may be packed, and unknown fields (padding among them) are skipped. */
static pio_status tensor_desc(cursor *c, size_t end, pio_record *record) {
    bool typed = false;
    record->rank = 0;
    while (c->pos < end) {
        uint64_t tag, value, length = 0;
        TRY(varint(c, end, &tag));
        if (tag == (FIELD_DIMS << 3 | WIRE_VARINT)) {
            TRY(dim(c, end, record));
            continue;
        }
        if (tag >> 3 == 0) return fail(c, PIO_BAD_DESC, 0);
        switch (tag & 7) {
        case WIRE_VARINT:
            TRY(varint(c, end, &value));
            if (tag >> 3 != FIELD_TYPE) break;
            if (!pio_width(value)) return fail(c, PIO_BAD_TYPE, value);
            record->type = (uint8_t)value;
            typed = true;
            break;
        case WIRE_FIXED64: length = 8; break;
        case WIRE_FIXED32: length = 4; break;
        case WIRE_BYTES: TRY(varint(c, end, &length)); break;
        default: return fail(c, PIO_BAD_DESC, 0);
        }
        if (length > end - c->pos) return fail(c, PIO_BAD_DESC, 0);
        size_t field_end = c->pos + (size_t)length;
        while (tag == (FIELD_DIMS << 3 | WIRE_BYTES) && c->pos < field_end) TRY(dim(c, field_end, record));
        c->pos = field_end;
    }
    return typed ? PIO_OK : fail(c, PIO_NO_TYPE, 0);
}

uint64_t pio_count_elements(pio_record *record) {
    uint64_t product = 1;
    record->count = 1;
    for (int axis = 0; axis < record->rank; axis++) {
        uint64_t size = (uint64_t)record->dims[axis];
        if (size && (size | product) >> 29 && product > PIO_MAX_ELEMENTS / size) return size;
        product *= size ? size : 1;
        record->count *= size;
    }
    return 0;
}

static pio_status count_elements(cursor *c, pio_record *record) {
    uint64_t excess = pio_count_elements(record);
    return excess ? fail(c, PIO_TOO_LARGE, excess) : PIO_OK;
}

static pio_status lod_levels(cursor *c, uint64_t levels) {
    if (levels > PIO_MAX_LOD_LEVELS) return fail(c, PIO_BAD_LOD_LEVELS, levels);
    for (; levels; levels--) {
        uint64_t bytes;
        TRY(fixed(c, 8, &bytes));
        if (bytes % 8 || bytes / 8 > PIO_MAX_ROWS) return fail(c, PIO_BAD_LOD_SIZE, bytes);
        TRY(skip(c, bytes));
    }
    return PIO_OK;
}

static pio_status rows_and_height(cursor *c, uint64_t rows) {
    return rows > PIO_MAX_ROWS ? fail(c, PIO_BAD_ROW_COUNT, rows) : skip(c, 8 * rows + 8);
}

pio_status pio_parse_header(const uint8_t *data, size_t size, bool selected_rows, pio_record *record,
                            pio_fault *fault) {
    cursor c = {data, size, 0, 0, fault};
    uint64_t lists, desc_size;
    TRY(version(&c));
    TRY(fixed(&c, 8, &lists));
    TRY(selected_rows ? rows_and_height(&c, lists) : lod_levels(&c, lists));
    TRY(version(&c));
    TRY(fixed(&c, 4, &desc_size));
    if (desc_size > PIO_MAX_DESC_BYTES) return fail(&c, PIO_BAD_DESC_SIZE, desc_size);
    size_t desc_start = c.pos;
    TRY(skip(&c, desc_size));
    record->lists = (uint32_t)lists;
    record->text_size = 0;
    record->header_size = c.pos;
    c.pos = desc_start;
    TRY(tensor_desc(&c, (size_t)record->header_size, record));
    return count_elements(&c, record);
}

size_t pio_scan_records(const pio_window *window, uint64_t *position, pio_record *records, size_t capacity,
                        uint64_t *wanted) {
    size_t found = 0;
    for (*wanted = SMALLEST_HEADER; found < capacity && *position - window->start < window->size; found++) {
        size_t at = (size_t)(*position - window->start);
        pio_record *record = &records[found];
        pio_fault fault;
        pio_status status = pio_parse_header(window->data + at, window->size - at, false, record, &fault);
        if (status != PIO_OK) {
            *wanted = status == PIO_SHORT ? fault.value : 0;
            break;
        }
        uint64_t size = record->header_size + record->count * pio_width(record->type);
        if (size > window->file_size - *position) {
            *wanted = 0;
            break;
        }
        record->start = *position;
        *position += size;
    }
    if (*wanted > window->file_size - *position) *wanted = 0;
    return found;
}
