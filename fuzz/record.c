/* Record headers, and scanning a file through windows as the reader does. */
#include "record.h"
#include "harness.h"

static void check_header(const uint8_t *data, size_t size, bool selected_rows) {
    pio_record record;
    pio_fault fault;
    pio_status status = pio_parse_header(data, size, selected_rows, &record, &fault);
    if (status != PIO_OK) {
        assert(fault.offset <= size && (status != PIO_SHORT || fault.value > size));
        return;
    }
    int64_t bytes = (int64_t)pio_width(record.type);
    assert(bytes && record.header_size <= size && record.rank <= PIO_MAX_RANK);
    for (int axis = 0; axis < record.rank; axis++)
        assert(record.dims[axis] >= 0 && !__builtin_mul_overflow(bytes, record.dims[axis], &bytes));
    assert((uint64_t)bytes == record.count * pio_width(record.type));
    assert(pio_parse_header(data, record.header_size - 1, selected_rows, &record, &fault) == PIO_SHORT);
}

/* Where the scan stops. Small windows end at their allocation's end. */
static uint64_t scan(const uint8_t *data, size_t size, size_t least, size_t capacity) {
    pio_record records[4];
    uint64_t position = 0, wanted = 1;
    while (wanted && position < size) {
        size_t length = (size_t)pio_min(wanted > least ? wanted : least, size - position);
        uint8_t *bytes = copy_of(data + position, length);
        pio_window window = {bytes, length, position, size};
        size_t found = pio_scan_records(&window, &position, records, capacity, &wanted);
        assert(position <= size && (found || !wanted || wanted > length));
        free(bytes);
    }
    return position;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_header(data, size, false);
    check_header(data, size, true);
    assert(scan(data, size, size, 4) == scan(data, size, size % 61, 1));
    return 0;
}
