/* The members of a safetensors header. */
#include "harness.h"
#include "safetensors.h"

static const pio_label labels[PIO_TYPE_COUNT] = {[PIO_FLOAT32] = "F32", [PIO_INT64] = "I64", [PIO_E4M3] = "F8_E4M3"};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pio_member member;
    for (size_t position = 0;; position = member.value_end) {
        pio_member_kind kind = pio_next_member(data, size, position, labels, &member);
        if (kind == PIO_MEMBER_END || kind == PIO_MEMBER_BAD) return 0;
        assert(position < member.name && member.name + 2 <= member.name_end && member.name_end < member.value);
        assert(member.value <= member.value_end && member.value_end <= size);
        assert(data[member.name] == '"' && data[member.name_end - 1] == '"');
        if (kind != PIO_MEMBER_TENSOR) continue;
        int64_t bytes = (int64_t)pio_width(member.record.type);
        assert(bytes && member.record.rank <= PIO_MAX_RANK);
        for (int axis = 0; axis < member.record.rank; axis++)
            assert(member.record.dims[axis] >= 0 && !__builtin_mul_overflow(bytes, member.record.dims[axis], &bytes));
        assert((uint64_t)bytes == member.record.count * pio_width(member.record.type));
    }
}
