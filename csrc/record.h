/* Headers of dense and SelectedRows records. No length is used before it is checked. */
#ifndef PIO_RECORD_H
#define PIO_RECORD_H

#include "types.h"

#define PIO_MAX_RANK 9
#define PIO_MAX_LOD_LEVELS 64
#define PIO_MAX_ROWS UINT32_MAX
#define PIO_MAX_ELEMENTS (UINT64_C(1) << 58) /* they fit an array of any type */
#define PIO_MAX_DESC_BYTES 65536

typedef enum {
    PIO_OK,
    PIO_SHORT, /* value: the least number of bytes that the header can have */
    PIO_BAD_VERSION,
    PIO_BAD_LOD_LEVELS,
    PIO_BAD_LOD_SIZE,
    PIO_BAD_ROW_COUNT,
    PIO_BAD_DESC_SIZE,
    PIO_BAD_DESC,
    PIO_NO_TYPE,
    PIO_BAD_TYPE,
    PIO_BAD_RANK,
    PIO_BAD_DIM,
    PIO_TOO_LARGE
} pio_status;

typedef struct {
    uint64_t offset; /* of the field at fault, from the start of the record */
    uint64_t value;  /* what it held */
} pio_fault;

typedef struct {
    uint64_t start; /* set by pio_scan_records */
    uint64_t header_size;
    uint64_t count; /* of elements; count * width fits an int64 */
    int64_t dims[PIO_MAX_RANK];
    uint32_t lists; /* LoD levels, or rows of a SelectedRows */
    uint32_t text_size; /* 0, or that of the text as which a pickle stores the values */
    uint8_t type;
    uint8_t rank;
} pio_record;

/* Sets `count`. Returns 0, or the dim that takes the product of the non-zero ones past the limit, as NumPy counts. */
uint64_t pio_count_elements(pio_record *record);

pio_status pio_parse_header(const uint8_t *data, size_t size, bool selected_rows, pio_record *record, pio_fault *fault);

typedef struct {
    const uint8_t *data;
    size_t size;
    uint64_t start; /* of these bytes in the file */
    uint64_t file_size;
} pio_window;

/* Index the whole dense records from *position on whose headers lie in the window, and advance *position past them.
 * Returns how many. *wanted is then the least size of a window at *position that allows progress, or 0 if the record
 * there is bad or cut, or the file has ended. */
size_t pio_scan_records(const pio_window *window, uint64_t *position, pio_record *records, size_t capacity,
                        uint64_t *wanted);

#endif
