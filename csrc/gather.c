#include "gather.h"

#include <stdlib.h>
#include <string.h>

#define TILE 16 /* rows and columns: few enough lines to survive strides that map to one cache set */

void pio_simplify_layout(pio_layout *layout) {
    int rank = 0;
    for (int axis = 0; axis < layout->rank; axis++) {
        int64_t size = layout->dims[axis], stride = layout->strides[axis];
        if (size == 1) continue;
        if (rank && layout->strides[rank - 1] == size * stride) size *= layout->dims[--rank];
        layout->dims[rank] = size;
        layout->strides[rank++] = stride;
    }
    for (; rank < 2; rank++) {
        layout->dims[1] = rank ? layout->dims[0] : 1;
        layout->strides[1] = rank ? layout->strides[0] : 0;
        layout->dims[0] = 1;
        layout->strides[0] = 0;
    }
    layout->rank = rank;
}

typedef struct {
    int64_t rows, columns, row_stride, column_stride;
} matrix;

/* Inlined with a constant width, so that each memcpy is one move. */
static inline void copy_tiles(const uint8_t *source, matrix m, size_t width, uint8_t *target) {
    int64_t tile_columns = llabs(m.row_stride) < llabs(m.column_stride) && m.rows > 1 ? TILE : m.columns;
    for (int64_t top = 0; top < m.rows; top += 4 * TILE) {
        int64_t bottom = (int64_t)pio_min(top + 4 * TILE, m.rows);
        for (int64_t left = 0; left < m.columns; left += tile_columns) {
            int64_t length = (int64_t)pio_min(tile_columns, m.columns - left);
            for (int64_t row = top; row < bottom; row++) {
                const uint8_t *in = source + row * m.row_stride + left * m.column_stride;
                uint8_t *out = target + (row * m.columns + left) * width;
                for (int64_t i = 0; i < length; i++) memcpy(out + i * width, in + i * m.column_stride, width);
            }
        }
    }
}

static void copy_matrix(const uint8_t *source, matrix m, size_t width, uint8_t *target) {
    if (m.column_stride == (int64_t)width) {
        size_t length = (size_t)m.columns * width;
        for (int64_t row = 0; row < m.rows; row++) memcpy(target + row * length, source + row * m.row_stride, length);
        return;
    }
    switch (width) {
    case 1: copy_tiles(source, m, 1, target); break;
    case 2: copy_tiles(source, m, 2, target); break;
    case 4: copy_tiles(source, m, 4, target); break;
    case 8: copy_tiles(source, m, 8, target); break;
    default: copy_tiles(source, m, 16, target); break;
    }
}

static inline void reverse_parts(uint8_t *data, size_t size, size_t width) {
    for (uint8_t *part = data; part < data + size; part += width) {
        for (size_t i = 0; i < width / 2; i++) {
            uint8_t byte = part[i];
            part[i] = part[width - 1 - i];
            part[width - 1 - i] = byte;
        }
    }
}

void pio_gather(const uint8_t *source, const pio_layout *layout, uint64_t first, uint64_t count, uint8_t *target) {
    const int last = layout->rank - 1;
    const int64_t *dims = layout->dims, *strides = layout->strides;
    int64_t index[PIO_MAX_AXES], offset = 0;
    if (!count) return;
    for (int axis = last; axis >= 0; axis--) {
        index[axis] = (int64_t)(first % (uint64_t)dims[axis]);
        first /= (uint64_t)dims[axis];
        offset += index[axis] * strides[axis];
    }
    uint8_t *out = target;
    for (int64_t left = (int64_t)count; left;) {
        /* As many whole rows of the last two axes as there are, or else part of one. */
        matrix m = {1, (int64_t)pio_min(dims[last] - index[last], left), strides[last - 1], strides[last]};
        int axis = last;
        int64_t advance = m.columns;
        if (m.columns == dims[last]) {
            axis = last - 1;
            advance = dims[axis] - index[axis];
            m.rows = advance = advance * m.columns <= left ? advance : left / m.columns;
        }
        copy_matrix(source + offset, m, layout->width, out);
        out += m.rows * m.columns * layout->width;
        left -= m.rows * m.columns;
        for (; axis >= 0; axis--, advance = 1) {
            index[axis] += advance;
            offset += advance * strides[axis];
            if (index[axis] < dims[axis]) break;
            offset -= index[axis] * strides[axis];
            index[axis] = 0;
        }
    }
    switch (layout->swap_width) {
    case 2: reverse_parts(target, (size_t)(out - target), 2); break;
    case 4: reverse_parts(target, (size_t)(out - target), 4); break;
    case 8: reverse_parts(target, (size_t)(out - target), 8); break;
    }
}
